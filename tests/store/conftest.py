import uuid

import fsspec
import pytest


@pytest.fixture
def url():
    """A place without locks or renames."""
    root = f"/{uuid.uuid4().hex}"
    yield f"memory:/{root}/state"
    memory = fsspec.filesystem("memory")
    if memory.exists(root):
        memory.rm(root, recursive=True)


@pytest.fixture(params=["folder", "url"])
def place(request, tmp_path, url):
    return url if request.param == "url" else str(tmp_path / "state")
