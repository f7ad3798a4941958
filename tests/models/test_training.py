import pytest
import torch
from safetensors.torch import load_file

from radshear import pipeline
from radshear.catalogues.errors import InputError
from radshear.models import weight_files
from radshear.models.chain import Chain, shape_inputs
from radshear.models.errors import WeightsError
from radshear.models.loading import load_chain
from radshear.models.stamps import Stamps
from radshear.models.training import escnn_import, loop
from radshear.models.training.saving import start_from
from radshear.models.training.steerable import SteerableLayers

TINY = {"observations": 1, "layouts": ["meerkat-plus"], "architecture_head_fields": 2, "architecture_head_blocks": 1}
for name in weight_files.NETWORKS:
    TINY |= {f"{name}_blocks": 2, f"{name}_block_size": 16, f"{name}_batch_size": 8, f"{name}_passes": 1}


def test_interrupted_training_ends_with_the_same_weights(tmp_path, monkeypatch):
    pipeline.train(tmp_path / "whole", **TINY)
    train_block, calls = loop._train_block, []

    def interrupted(*args):
        calls.append(args)
        if len(calls) in (2, 7):
            raise KeyboardInterrupt
        return train_block(*args)

    monkeypatch.setattr(loop, "_train_block", interrupted)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            pipeline.train(tmp_path / "broken", **TINY)
    pipeline.train(tmp_path / "broken", **TINY)
    assert len(calls) == 8
    for name in weight_files.NETWORKS:
        torch.testing.assert_close(*(load_file(tmp_path / run / f"{name}.safetensors") for run in ("whole", "broken")))
    assert load_chain(tmp_path / "broken").architecture.head_fields == 2
    with pytest.raises(InputError, match="differs in seed"):
        pipeline.train(tmp_path / "broken", seed=5, **TINY)


def test_the_shipped_plain_layers_equal_their_escnn_form(chain, examples):
    steerable = Chain(chain.architecture, SteerableLayers())
    start_from(steerable, weight_files.SHIPPED)
    stamps = Stamps(*(part[:8] for part in examples.stamps))
    inputs = shape_inputs(stamps, *chain.reconstruct(stamps))
    torch.testing.assert_close(steerable.shape(*inputs), chain.shape(*inputs), atol=1e-5, rtol=0)


def test_training_without_escnn_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setattr(escnn_import, "find_spec", lambda name: None)
    with pytest.raises(InputError, match="pip install --no-deps escnn"):
        pipeline.train(tmp_path)


def test_a_folder_without_weights_is_named(tmp_path):
    with pytest.raises(WeightsError, match=r"deconvolver\.safetensors is missing"):
        load_chain(tmp_path)
