"""A revert takes out only what is certainly the agent's, and only in this folder."""

import subprocess

import pytest

from support.contents import numbered
from support.recording import run, run_json, settled_log

SERVER = [{"id": "server", "type": "shell", "status": "running"}]


def names(root):
    return {str(path.relative_to(root)) for path in root.rglob("*")}


@pytest.fixture
def session(project, agent, root):
    """Between two turns, while the agent's server runs, the user adds a file and edits one."""
    (root / "both").write_bytes(numbered(30))
    agent.begin("serve")
    agent.bash("touch made; sed -i 1d both")
    agent.finish(background_tasks=SERVER)
    (root / "notes").mkdir()
    (root / "notes/mine").write_text("mine\n")
    (root / "both").write_text((root / "both").read_text() + "my line\n")
    with agent.turn("more"):
        agent.write("later", "1")
    return settled_log(project)[0].session


def test_what_may_be_the_users_stays_and_is_named(root, session):
    preview = run("revert", session, "--session", "--dry-run").stdout
    assert "notes/mine  the change may be yours" in preview
    done = run_json("revert", session, "--session", "--yes")
    assert done["uncertain"] == [each["path"] for each in done["kept"]] == ["both", "notes/mine"]
    assert names(root) == {"both", "notes", "notes/mine"}
    assert (root / "both").read_bytes() == numbered(30) + b"my line\n"


def test_it_goes_too_when_asked(root, session):
    done = run_json("revert", session, "--session", "--uncertain", "--yes")
    assert (done["uncertain"], done["kept"]) == (["both", "notes/mine"], [])
    assert names(root) == {"both"} and (root / "both").read_bytes() == numbered(30)


def test_naming_a_file_takes_it_but_naming_its_folder_does_not(root, session):
    for flags in ([], ["--yes"]):
        refused = run("revert", session, "--session", "notes", *flags, status=1).stderr
        assert "notes/mine may be yours" in refused and "--uncertain" in refused
    run("revert", session, "--session", "notes/mine", "both", "--yes")
    assert names(root) == {"both", "made", "later"}
    assert (root / "both").read_bytes() == numbered(30) + b"my line\n"


@pytest.mark.parametrize("extent", ["--turn", "--session"])
def test_work_in_another_project_stays_and_is_named(project, agent, root, sandbox, extent):
    other = sandbox / "other"
    subprocess.run(["git", "init", "-q", other], check=True)
    with agent.turn("both"):
        agent.write("here", "1")
        agent.write(str(other / "there"), "1")
    last = settled_log(project)[-1]
    done = run_json("revert", last.id if extent == "--turn" else last.session, extent, "--yes")
    assert done["elsewhere"] == [str(other)] and str(other) in done["warnings"][0]
    assert names(root) == set() and (other / "there").exists()

    target = run_json("log", cwd=other)[-1]["id"]
    run("revert", target, extent, "--yes", cwd=other)
    assert not (other / "there").exists()
