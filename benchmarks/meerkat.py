"""Accuracy on a MeerKAT+ pointing with no options, for galaxies scaled to its beam."""

from measuring import parser, radshear_run

from radshear import pipeline
from radshear.pipeline.reporting.scores import format_scores


def main() -> None:
    given = parser(__doc__, 9006).parse_args()
    # Its beam is ten times SKA-Mid's, so fewer galaxies keep the crowding alike.
    sky = {"population": "compact", "field_size": 1.0, "size_scale": 8, "min_flux": 30e-6, "list_flux": 30e-6}
    files = pipeline.simulate(given.folder, layout="meerkat-plus", seed=given.seed, **sky)
    radshear_run(files.measurement_set, given.folder, "--sources", files.sources)
    print(format_scores(pipeline.evaluate(given.folder, files.truth)))


if __name__ == "__main__":
    main()
