"""The `paper` preset at its published sizes: one training step of each stage, and then a run on one galaxy."""

from astropy.table import Table
from measuring import parser

from radshear import pipeline
from radshear.models.loading import load_chain

STAGES = ("denoiser", "deblender", "autoencoder", "pretraining", "shape")


def main() -> None:
    given = parser(__doc__, 9141).parse_args()
    step = {"blocks": 1, "block_size": 2, "passes": 1, "batch_size": 2}
    options = {f"{stage}_{name}": value for stage in STAGES for name, value in step.items()}
    weights = pipeline.train(given.folder / "weights", preset="paper", patches=4, patch_size=0.1, **options)
    for name, network in load_chain(weights).named_children():
        print(f"{name}: {sum(parameter.numel() for parameter in network.parameters()) / 1e6:.1f} M parameters")
    files = pipeline.simulate(given.folder, field_size=0.03, seed=given.seed)
    Table.read(files.sources)[:1].write(given.folder / "one.fits", overwrite=True)
    inputs = files.measurement_set, given.folder / "run", given.folder / "one.fits"
    print(
        pipeline.run(*inputs, preset="paper", weights=weights, response=False, workers=1)[
            "id", "e1", "e2", "fit_e1", "flags"
        ]
    )


if __name__ == "__main__":
    main()
