import pytest
import torch

from radshear.models.architecture import Architecture
from radshear.models.loading import load_chain
from radshear.models.training.draw import Scenes
from radshear.pipeline.simulation.bank import bank_of, paper_beams
from radshear.pipeline.simulation.layout import read_layout


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """As on a worker. torch's threads wait for each other very slowly when a core is busy."""
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def observations():
    layout = read_layout("ska-mid")
    return [paper_beams(layout, dec, (-3, 3), scheme) for dec, scheme in ((-30, "optimal"), (-50, "briggs"))]


@pytest.fixture(scope="session")
def images(observations):
    """A PSF and its noise's autocovariance."""
    return [torch.from_numpy(image / image.max()) for image in observations[0]]


@pytest.fixture(scope="session")
def bank(observations):
    return bank_of(observations, 64)


@pytest.fixture(scope="session")
def examples(bank):
    torch.manual_seed(7)
    return Scenes(bank, Architecture()).draw(768, crowded_share=0.1)


@pytest.fixture(scope="session")
def chain():
    return load_chain(device=torch.device("cpu"))
