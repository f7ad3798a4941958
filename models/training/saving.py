"""A chain in training, to and from a folder of weights."""

from importlib.metadata import version
from pathlib import Path

import torch
from safetensors.torch import load_file, save

from radshear.models import weight_files
from radshear.models.chain import Chain
from radshear.models.errors import WeightsError
from radshear.models.loading import STEERABLE
from radshear.models.shape import ShapeNetwork
from radshear.models.training.files import replacing
from radshear.models.training.recipe import Recipe
from radshear.models.training.steerable import export


def save_network(chain: Chain, name: str, folder: Path, recipe: Recipe) -> None:
    """Write one network. The shape network is written as plain layers, beside its escnn parameters."""
    if name == "shape":
        state = export(chain.shape) | {STEERABLE + key: value for key, value in chain.shape.named_parameters()}
        state["psf_range"] = chain.psf_range
    else:
        state = chain.get_submodule(name).state_dict()
    metadata = {
        "format_version": str(weight_files.FORMAT_VERSION),
        "radshear_version": version("radshear"),
        "architecture": chain.architecture.model_dump_json(),
        "recipe": recipe.model_dump_json(
            exclude={"start", "architecture", "denoiser_start", "shape_start", "catalogue", "stores"}
        ),
    }
    with replacing(weight_files.file_of(folder, name)) as draft:
        draft.write_bytes(
            save({key: value.detach().cpu().contiguous().clone() for key, value in state.items()}, metadata)
        )


def start_denoiser(chain: Chain, source: str) -> None:
    """Load DRUNet's weights from a .safetensors or .pth file, or fetch deepinv's own if `source` is "deepinv"."""
    from deepinv.models import DRUNet

    try:
        if source == "deepinv":
            state = DRUNet(1, 1, pretrained="download").state_dict()
        else:
            state = load_file(source) if source.endswith(".safetensors") else torch.load(source, "cpu")
        chain.deconvolver.denoiser.load_state_dict(state)
    except Exception as error:  # each reader has its own
        raise WeightsError(
            f"--denoiser-start {source} did not give a DRUNet of the sizes in [train.architecture] "
            f"({' '.join(str(error).split())[:200]}). Give such a file; deepinv's needs --preset paper."
        ) from None


def start_from(chain: Chain, folder: Path, networks: tuple[str, ...] = weight_files.NETWORKS) -> None:
    """Load some of the networks in `folder` into a chain with steerable layers. A refiner or a leak may be new."""
    weight_files.read_architecture(folder)
    for name in networks:
        state = load_file(weight_files.file_of(folder, name))
        try:
            if name == "shape":
                _load_steerable(chain.shape, state, folder)
            else:
                chain.get_submodule(name).load_state_dict(state)
        except (RuntimeError, KeyError):
            raise WeightsError(
                f"The {name} in {folder} does not have the sizes in [train.architecture]. Match them."
            ) from None


@torch.no_grad()
def _load_steerable(network: ShapeNetwork, state: dict[str, torch.Tensor], folder: Path) -> None:
    for key, parameter in network.named_parameters():
        if STEERABLE + key in state or not key.startswith(("refiner", "leak")):
            parameter.copy_(state[STEERABLE + key].view_as(parameter))
    if not all(
        torch.allclose(value.cpu(), state.get(key, value.cpu()), atol=1e-4) for key, value in export(network).items()
    ):
        raise WeightsError(f"This escnn has another basis than the one that trained {folder}. Use escnn 1.0.11.")
