import json
import os

import pytest

from support.contents import numbered
from support.recording import run, run_json, settled_log
from support.traps import Traps
from turntree.core.api import ConflictError, Extent, Kind, RefusedError, Resolution
from turntree.core.demo.agent import ScriptedAgent


def files(root):
    found = (path for path in root.rglob("*") if ".git" not in path.parts)
    return {
        str(path.relative_to(root)): path.read_bytes() if path.is_file() else None for path in found
    }


def last(project, kind=Kind.STEP):
    return settled_log(project, kind)[-1].id


def told(agent):
    printed = agent.begin("go on")
    agent.finish()
    return printed and json.loads(printed)["hookSpecificOutput"]["additionalContext"]


@pytest.fixture
def text(root):
    (root / "f").write_bytes(numbered(40))
    return root / "f"


def test_takes_out_a_step_keeps_the_rest_and_tells_the_agent_once(project, agent, root, text):
    with agent.turn("work"):
        agent.edit("f", "line 5\n", "bad\n")
        bad = last(project)
        agent.edit("f", "line 20\n", "good\n")
    text.write_bytes(text.read_bytes().replace(b"line 30\n", b"by hand \xff\n"))
    before = text.read_bytes()

    assert "no terminal" in run("revert", bad, status=1).stderr
    assert run_json("revert", bad, "--dry-run")["changes"][0]["path"] == "f"
    assert text.read_bytes() == before
    done = run_json("revert", bad[:8], "--yes")
    assert (done["kept"], done["resume"], done["conflicts"]) == ([], None, [])
    assert text.read_bytes() == before.replace(b"bad\n", b"line 5\n")
    assert "do not hold" in run("revert", bad, "--yes", status=1).stderr

    assert f'Revert step {bad[:8]} "Edit f". Files: f' in told(agent)
    assert not told(agent)
    project.undo()
    assert text.read_bytes() == before
    assert "Undo: Revert step" in told(agent)
    project.revert(bad)
    project.undo()
    assert not told(agent)
    project.revert(bad)
    project.restore(bad)
    assert "Changed: f" in (notice := told(agent)) and "Revert" not in notice


def test_a_prompt_that_is_yet_to_be_written_down_has_been_told(project, root, text, home, sandbox):
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent:
        with agent.turn("work"):
            agent.edit("f", "line 5\n", "bad\n")
        project.revert(last(project))
        with traps.armed("stall", ("checkpoint.flushed", 1)):
            assert told(agent)
            assert not told(agent)


def test_a_conflict_writes_nothing_until_it_is_decided(project, agent, root, text):
    with agent.turn("work"):
        agent.bash("sed -i 's/^line 5$/bad/; s/^line 30$/worse/' f; echo 1 > new")
        bad = last(project)
        agent.edit("f", "bad\n", "patched\n")
    before, log = files(root), settled_log(project)
    for flag in ("--yes", "--dry-run"):
        assert run_json("revert", bad, flag, status=1)["conflicts"] == ["f"]
    assert (files(root), settled_log(project)) == (before, log)

    marked = f"<<<<<<< mine\npatched\n||||||| base\nbad\n=======\nline 5\n>>>>>>> revert {bad[:8]}"
    for side, line in [("mine", "patched"), ("theirs", "line 5"), ("markers", marked)]:
        run("revert", bad, "--on-conflict", side, "--yes")
        assert files(root) == {"f": numbered(40, _5=line)}
        project.undo()
        assert files(root) == before


def test_a_turn_of_every_kind_of_change_comes_out_exactly(project, agent, root, text):
    setup = "mkdir empty dir; echo 1 > dir/a; echo 2 > plain; echo 3 > gone; printf '\\0' > bin"
    os.system(f"{setup}; echo S=1 > .env; echo .env > .gitignore; chmod 600 gone")
    before = files(root)
    with agent.turn("wreck it"):
        agent.bash("mv f moved; rm gone .env; rm -r dir; echo 4 > dir; printf '\\0x' > bin")
        agent.bash("rm plain; mkdir -p plain/deep; echo 5 > plain/deep/x; echo 6 > empty/x")
        agent.bash("echo more >> moved; chmod +x moved; ln -s nowhere link; mkdir hollow")
    (root / "later").write_text("mine")
    project.revert(last(project, Kind.TURN))
    assert files(root) == before | {"later": b"mine"}
    assert [(root / name).stat().st_mode & 0o777 for name in ("f", "gone")] == [0o644, 0o600]


def test_follows_a_file_that_was_renamed_since(project, agent, root, text):
    with agent.turn("work"):
        agent.edit("f", "line 5\n", "bad\n")
        bad = last(project)
        agent.bash("mv f g; echo end >> g")
    project.revert(bad, ["g"])
    assert files(root) == {"g": numbered(40) + b"end\n"}


def test_leaves_another_sessions_changes_and_the_users(project, agent, root, home, text):
    with ScriptedAgent(root, home) as other:
        with agent.turn("first"), other.turn("meanwhile"):
            agent.edit("f", "line 5\n", "a1\n")
            other.edit("f", "line 15\n", "b\n")
            other.write("theirs", "b")
            text.write_bytes(text.read_bytes().replace(b"line 25\n", b"user\n"))
            agent.edit("f", "line 35\n", "a2\n")
        turn = last(project, Kind.TURN)
        with agent.turn("second"):
            agent.write("ours", "a")
        rest = {"f": numbered(40, _15="b", _25="user"), "theirs": b"b"}
        project.revert(turn)
        assert files(root) == rest | {"ours": b"a"}
        project.undo()
        run("revert", project.load(turn).session, "--session", "--yes")
        assert files(root) == rest
        assert "Revert session" in told(other)


def test_a_change_made_elsewhere_while_a_tool_ran_is_not_the_steps(project, agent, root):
    def write():
        (root / "own").write_text("1")
        (root / "users").write_text("2")
        return ""

    with agent.turn("work"):
        agent.use("Write", {"file_path": str(root / "own")}, write)
    assert [kept.path for kept in project.revert(last(project)).kept] == ["users"]
    assert files(root) == {"users": b"2"}


def test_one_file_or_one_hunk(project, agent, root, text):
    with agent.turn("work"):
        agent.bash("sed -i 's/^line 5$/a/; s/^line 20$/b/; s/^line 35$/c/' f; echo 1 > new")
    step = last(project)
    for arguments, complaint in [
        (["nothing"], "did not change 'nothing'"),
        (["--hunk", 1], "one file"),
        (["new", "--hunk", 1], "no hunks"),
        (["f", "--hunk", 4], "it has 3 hunks"),
        (["../f"], "outside the project"),
    ]:
        assert complaint in run("revert", step, *arguments, "--yes", status=1).stderr
    run("revert", step, "f", "--hunk", 1, "--hunk", 3, "--yes")
    assert files(root) == {"f": numbered(40, _20="b"), "new": b"1\n"}
    project.revert(step, ["new"])
    assert files(root) == {"f": numbered(40, _20="b")}


def test_later_work_in_the_way_is_a_conflict(project, agent, root):
    cases = {
        "made": ("echo 1 > made", "echo 2 >> made", "would be deleted"),
        "a": ("echo 1 >> a", "rm a", "not here"),
        "b": ("printf '\\0a' > b", "printf '\\0b' > b", "binary"),
        "c2": ("mv c c2", "echo other > c", "is taken"),
        "d": ("rm d", "mkdir d; echo 1 > d/x", "a folder with files"),
        "e": ("rm e", "echo e > .gitignore; echo new > e", "not recorded"),
        "f/x": ("mv f/x moved; rmdir f", "echo 1 > f", "not a folder"),
    }
    os.system("mkdir f; for name in a b c d e f/x; do echo was $name > $name; done")
    steps, later, _ = zip(*cases.values(), strict=True)
    start = files(root)
    with agent.turn("work"):
        agent.bash("; ".join(steps))
    os.system("; ".join(later))
    before, target = files(root), last(project)
    with pytest.raises(ConflictError) as refusal:
        project.revert(target)
    assert set(refusal.value.conflicts) == cases.keys()
    assert all(cases[path][2] in cause for path, cause in refusal.value.causes.items())
    project.revert(target, resolution=Resolution.MINE)
    assert files(root) == before
    project.revert(target, resolution=Resolution.THEIRS)
    assert files(root) == start | {".gitignore": b"e\n"}
    project.undo()
    assert files(root) == before


def test_a_file_that_a_step_only_stopped_ignoring_stays(project, agent, root):
    os.system("echo notes > .gitignore; echo precious > notes")
    with agent.turn("work"):
        agent.bash("rm .gitignore; git init -q clone; echo 1 > clone/a")
    done = project.revert(last(project))
    assert files(root) == {
        ".gitignore": b"notes\n",
        "notes": b"precious\n",
        "clone": None,
        "clone/a": b"1\n",
    }
    assert "notes" in [kept.path for kept in done.kept]


def test_refuses_what_changed_nothing_and_a_folder_at_work(project, agent):
    with agent.turn("work"):
        agent.write("a", "1")
        with pytest.raises(RefusedError, match="middle of a turn"):
            project.revert(last(project))
    with agent.turn("talk"):
        pass
    with pytest.raises(RefusedError, match="History starts"):
        project.revert(project.log()[0].id)
    with pytest.raises(RefusedError, match="nothing to revert"):
        project.revert(last(project, Kind.TURN))


def test_picks_from_another_branch(project, agent, root, text):
    start = project.checkpoint().checkpoint.id
    with agent.turn("one way"):
        agent.edit("f", "line 5\n", "five\n")
        step = last(project)
        agent.write("d/new", "1")
    with agent.turn("more"):
        agent.bash("rm d/new; echo 2 > extra")
    first, second = (turn.id for turn in settled_log(project, Kind.TURN))
    project.restore(start)
    text.write_bytes(numbered(40, _30="here"))
    both = numbered(40, _5="five", _30="here")

    assert run_json("pick", step, "--yes")["safety"]
    assert files(root) == {"f": both}
    assert "already hold" in run("pick", step, "--yes", status=1).stderr
    project.pick(first)
    assert files(root) == {"f": both, "d": None, "d/new": b"1"}
    project.undo()
    assert files(root) == {"f": both}
    project.pick(second, extent=Extent.SESSION)
    assert files(root) == {"f": both, "d": None, "extra": b"2\n"}


def test_picks_from_a_fork(project, root, home, sandbox, text):
    run("fork", project.checkpoint().checkpoint.id, "--to", sandbox / "fork")
    with ScriptedAgent(sandbox / "fork", home) as forked, forked.turn("another way"):
        forked.edit("f", "line 5\n", "five\n")
    text.write_bytes(numbered(40, _30="here"))
    project.pick(last(project, Kind.TURN))
    assert files(root) == {"f": numbered(40, _5="five", _30="here")}
