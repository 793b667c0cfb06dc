import pytest

from tests.hubs.making import Hub


@pytest.fixture
def hub(tmp_path):
    return Hub(tmp_path / "hub")


@pytest.fixture(scope="session")
def usual(tmp_path_factory):
    """The latest round of a hub that has nothing awkward."""
    return Hub(tmp_path_factory.mktemp("usual")).save().run()
