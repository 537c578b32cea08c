import pytest

from tests.support.simulate import Simulator


@pytest.fixture
def simulator(tmp_path):
    return Simulator(tmp_path)
