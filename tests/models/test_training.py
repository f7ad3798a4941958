import json

import pytest
import torch
from safetensors.torch import load_file, save_file

from radshear import pipeline
from radshear.catalogues.errors import InputError
from radshear.models import stamps, weight_files
from radshear.models.architecture import Architecture
from radshear.models.chain import Chain
from radshear.models.errors import WeightsError
from radshear.models.loading import load_chain
from radshear.models.training import escnn_import, loop
from radshear.models.training.objectives import STAGES
from radshear.models.training.saving import start_from
from radshear.models.training.steerable import SteerableLayers
from radshear.models.transformer import WindowAttention
from radshear.pipeline.config import resolve

TINY = {"observations": 1, "layouts": ["meerkat-plus"], "architecture_head_fields": 2, "architecture_head_blocks": 1}
for name in STAGES:
    TINY |= {
        f"{name}_blocks": 1 + (name in weight_files.NETWORKS),
        f"{name}_block_size": 16,
        f"{name}_batch_size": 8,
        f"{name}_passes": 1,
        f"{name}_rounds": 1 + (name == "refiner"),
    }


def test_interrupted_training_ends_with_the_same_weights(tmp_path, monkeypatch):
    pipeline.train(tmp_path / "whole", **TINY)
    train_block, calls = loop.Training.train_block, []

    def interrupted(*args):
        calls.append(args)
        if len(calls) in (3, 11):
            raise KeyboardInterrupt
        return train_block(*args)

    monkeypatch.setattr(loop.Training, "train_block", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            pipeline.train(tmp_path / "broken", **TINY)
    pipeline.train(tmp_path / "broken", **TINY)
    assert len(calls) == 13
    assert not (tmp_path / "broken" / "refiner.blocks").exists()
    for name in weight_files.NETWORKS:
        torch.testing.assert_close(*(load_file(tmp_path / run / f"{name}.safetensors") for run in ("whole", "broken")))
    assert load_chain(tmp_path / "broken").architecture.head_fields == 2
    with pytest.raises(InputError, match="differs in seed"):
        pipeline.train(tmp_path / "broken", seed=5, **TINY)


def test_the_shipped_plain_layers_equal_their_escnn_form(chain, examples):
    steerable = Chain(chain.architecture, SteerableLayers())
    start_from(steerable, weight_files.SHIPPED)
    some = examples.stamps.take(slice(8))
    inputs = some, *chain.shape.inputs(some, *chain.reconstruct(some))
    torch.testing.assert_close(steerable.eval().shape(*inputs), chain.shape(*inputs), atol=1e-5, rtol=0)


def test_training_without_escnn_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(escnn_import, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install --no-deps escnn"):
        pipeline.train(tmp_path)


def test_a_folder_without_weights_is_named(tmp_path):
    with pytest.raises(WeightsError, match=r"deconvolver\.safetensors is missing"):
        load_chain(tmp_path)


def test_the_paper_s_recipe_trains_tunes_and_measures(tmp_path, images):
    """With its widths cut down. `benchmarks/published.py` runs the published ones."""
    recipe = resolve(None, ("preset",), {"preset": "paper"}).train
    assert (recipe.architecture.iterations, recipe.strengths, recipe.beta) == (30, (3.11, 3.70, 0.38), 1e-4)
    sizes = {"denoiser_widths": (2, 2, 2, 2), "denoiser_blocks": 1, "iterations": 2, "deblender_widths": (4,) * 6}
    sizes |= {"shape_fields": (1, 1, 1), "psf_fields": 1, "deblender_dense": 8}
    options = TINY | {f"architecture_{name}": value for name, value in sizes.items()} | {"deconvolver_blocks": 0}
    denoiser = Chain(recipe.architecture.model_copy(update=sizes)).deconvolver.denoiser.state_dict()
    save_file(denoiser, tmp_path / "drunet.safetensors")
    options |= {
        "preset": "paper",
        "patches": 4,
        "patch_size": 0.12,
        "denoiser_start": str(tmp_path / "drunet.safetensors"),
    }
    chain = load_chain(pipeline.train(tmp_path / "paper", **options))
    assert (tmp_path / "paper" / "train.log").read_text().count("on the validation patches") == 5
    assert 0 < (chain.deconvolver.denoiser.m_head.weight - denoiser["m_head.weight"]).abs().max() < 1e-3
    assert chain.deconvolver.log_sigma.exp().tolist() == pytest.approx([3.70, 0.38])
    dirty, place = torch.randn(1, 128, 128) + 30 * images[0][64:192, 64:192], torch.full((1, 2), 64.0)
    mirrored = [torch.nn.functional.pad(image[1:, 1:].flip(-1), (1, 0, 1, 0)) for image in images]
    shapes = []
    for facet, position, beams in ((dirty, place, images), (dirty.flip(-1), place - torch.tensor([1, 0]), mirrored)):
        seen = stamps.whiten(facet, stamps.beams_of(torch.stack(beams)[None], 128), position)
        shapes.append(chain.measure(seen, *chain.reconstruct(seen))[0][0])
    # An untrained network claims to know nothing, so removing the prior magnifies its rounding errors twentyfold.
    assert shapes[0].tolist() == pytest.approx((shapes[1] * torch.tensor([1, -1])).tolist(), abs=0.01)


def test_tuning_finds_no_worse_values_and_a_recipe_that_keeps_them(tmp_path):
    (tmp_path / "small.toml").write_text('[train]\nlayouts = ["meerkat-plus"]\n')
    pipeline.tune(tmp_path / "out", tmp_path / "small.toml", trials=4, stamps=4)
    result = pipeline.tune(tmp_path / "out", tmp_path / "small.toml", trials=12, stamps=4)
    assert result == json.loads((tmp_path / "out" / "tuned.json").read_text())
    assert result["psnr"] >= result["first_psnr"] > 20
    assert sum(result["importance"].values()) == pytest.approx(1)
    recipe = resolve(tmp_path / "out" / "tuned.toml", (), {}).train
    assert recipe.strengths == tuple(result["values"].values()) and recipe.deconvolver.blocks == 0 < recipe.shape.blocks


@pytest.mark.parametrize("kind", ["mha", "cnn", "cat"])
def test_each_deblender_learns(examples, kind):
    torch.manual_seed(0)
    deblender = Chain(Architecture(deblender=kind, deblender_widths=(4, 8, 8, 8, 8))).deblender
    optimiser, losses = torch.optim.Adam(deblender.parameters(), 3e-3), []
    for _ in range(10):
        losses.append((deblender.predict(examples.blended[:2])[0] - examples.isolated[:2].asinh()).square().mean())
        optimiser.zero_grad()
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < 0.8 * losses[0]


def test_shifted_windows_do_not_see_round_the_stamp_s_edge():
    torch.manual_seed(0)
    projected = torch.randn(1, 32, 32, 12, requires_grad=True)
    WindowAttention(2, 32, shifted=True)(projected)[0, 0, 0].sum().backward()
    rows, columns = projected.grad[0].abs().sum(2).nonzero().T
    assert (rows.unique().tolist(), columns.unique().tolist()) == ([0, 1], list(range(8)))


def test_a_file_that_is_no_denoiser_is_named(tmp_path):
    (tmp_path / "junk.pth").write_text("junk")
    with pytest.raises(WeightsError, match=r"junk\.pth did not give a DRUNet"):
        pipeline.train(tmp_path / "out", **TINY, denoiser_start=str(tmp_path / "junk.pth"))
