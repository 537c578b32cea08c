import pytest

from tests.support.served import Served
from tests.support.world import World


@pytest.fixture
def serving(tmp_path):
    """Serves a virtual cluster until the test ends."""
    started = []

    def start(*arguments, **options):
        started.append(Served(tmp_path, *arguments, **options))
        return started[-1]

    yield start
    for served in started:
        served.close()


@pytest.fixture
def world():
    return World()


@pytest.fixture
def served(serving, world):
    served = serving(world)
    world.settle()
    return served
