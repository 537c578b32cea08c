import pytest

from tests.support.chart import Helm


@pytest.fixture(scope="session")
def render(install, tmp_path_factory):
    return Helm(install, tmp_path_factory.mktemp("helm")).render


@pytest.fixture
def helm(install, tmp_path, cluster):
    return Helm(install, tmp_path, cluster.kubeconfig)
