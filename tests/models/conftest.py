import pytest
import torch

from radshear.models.loading import load_chain
from radshear.models.training.draw import Scenes
from radshear.pipeline.simulation.bank import build_bank


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """As on a worker. torch's threads wait for each other very slowly when a core is busy."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def bank():
    """Optimal and Briggs weights, for which a stamp holds most of a galaxy's signal."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("radshear.pipeline.simulation.bank.SCHEMES", ("optimal", "briggs"))
        return build_bank(["ska-mid"], 3, 128, seed=7)


@pytest.fixture(scope="session")
def examples(bank):
    torch.manual_seed(7)
    return Scenes(bank, 64).draw(768)


@pytest.fixture(scope="session")
def chain():
    return load_chain(device=torch.device("cpu"))
