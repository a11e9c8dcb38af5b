import pytest

from support.folders import Project


@pytest.fixture(params=["auto", "scan"], ids=["watcher", "scan"])
def project(request, root, sandbox):
    project = Project(root, sandbox / "data", watcher=request.param, max_file_mb=0.01)
    yield project
    project.workspace.close()
