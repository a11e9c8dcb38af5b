"""Automatic thinning leaves the way back from damage, and is not done for nothing."""

import random
import sqlite3
from contextlib import closing

import pytest

from support.recording import run, settled_log
from support.soundness import assert_sound
from support.traps import Traps
from support.waiting import wait_for
from turntree.core.api import Kind, Project, Scope, cleanup, timeline
from turntree.core.api.access import access
from turntree.core.api.usage import disk_usage
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.features.cleanup.retention import days_ago
from turntree.core.model.config import MEGABYTE
from turntree.core.protocol.client import stop_daemon

KB = 1024
OVER = "Over the disk budget"


def configure(home, budget_mb=2, quiet_seconds=3600, limit=20_000):
    home.create()
    home.config.write_text(
        f"[storage]\nbudget_mb = {budget_mb}\nquiet_seconds = {quiet_seconds}\n"
        f"[limits]\ncheckpoints_per_session = {limit}\n"
    )


def put(path, kb):
    """A file that neither compresses nor resembles another."""
    path.write_bytes(data := random.randbytes(kb * KB))
    return data


def generate(name, kb):
    return f"head -c {kb * KB} /dev/urandom > {name}"


def turn(agent, *commands):
    with agent.turn("; ".join(commands)):
        for command in commands:
            agent.bash(command)


def harmless_turns(agent, count=5):
    for number in range(count):
        turn(agent, f"echo {number} >> notes", f"echo {number} > new-{number}")


def file_at(project, checkpoint, name):
    project.restore(checkpoint.id, scope=Scope.FILES)
    return (project.root / name).read_bytes()


def before_step(project, command):
    [step] = [each for each in settled_log(project, Kind.STEP) if command in each.label]
    return project.load(step.parent)


def without_files(project):
    return [each for each in project.log() if each.snapshot is None]


@pytest.fixture(autouse=True)
def small_budget(home):
    configure(home)


def test_overwritten_media_can_be_restored_from_every_earlier_checkpoint(project, root, home):
    configure(home, budget_mb=20, quiet_seconds=0.2)
    media = put(root / "media", 12 * KB)
    with ScriptedAgent(root, home) as agent:
        harmless_turns(agent, 3)
        earlier = settled_log(project)
        turn(agent, generate("media", 12 * KB))

    def has_finished():
        return timeline.health(project).problems or disk_usage(project).thinned

    wait_for(has_finished, "the daemon to act")
    said = run("gc").stdout

    assert disk_usage(project).thinned == 0
    assert file_at(project, earlier[0], "media") == media
    assert OVER in said
    assert OVER in run("stats").stdout
    assert OVER in run("doctor", status=1).stdout


@pytest.mark.parametrize(
    "damage", [generate("media", 1200), "rm media; " + generate("other", 1200)], ids=["over", "rm"]
)
@pytest.mark.parametrize(
    "afterwards",
    [[], ["rm small"], [generate("large", 800)], [generate("media", 1200)], ["rm -f media"]],
    ids=["harmless", "tiny", "smaller", "overwritten-again", "deleted"],
)
def test_later_turns_do_not_take_the_way_back(project, agent, root, damage, afterwards):
    media, large = put(root / "media", 1200), put(root / "large", 800)
    put(root / "small", 1)
    turn(agent, "touch first", f": damage; {damage}")
    way_back = before_step(project, ": damage")
    for command in afterwards:
        turn(agent, command)
    harmless_turns(agent)

    cleanup.collect(project)

    assert file_at(project, way_back, "media") == media
    assert (root / "large").read_bytes() == large


def test_the_second_smaller_damage_has_a_way_back_too(project, agent, root):
    put(root / "media", 1200)
    turn(agent, generate("media", 1200))
    turn(agent, generate("made", 600))
    made = (root / "made").read_bytes()
    turn(agent, "rm made")
    way_back = before_step(project, "rm made")
    harmless_turns(agent)
    cleanup.collect(project)
    assert file_at(project, way_back, "made") == made


def test_a_file_made_and_destroyed_within_a_turn_is_not_folded_away(project, agent, root):
    put(root / "media", 1200)
    with agent.turn("make it and lose it"):
        agent.bash(generate("made", 1200))
        made = (root / "made").read_bytes()
        agent.bash("rm made")
        agent.bash("touch last")
    way_back = before_step(project, "rm made")
    harmless_turns(agent)
    cleanup.collect(project)
    assert file_at(project, way_back, "made") == made


def test_a_file_that_the_user_added_between_two_steps_can_be_reverted(project, agent, root):
    with agent.turn("work"):
        agent.bash("touch first")
        media = put(root / "media", 1200)
        agent.bash(generate("media", 1200))
        step = settled_log(project)[-1]
    turn(agent, "echo changed > first", "echo again > first")
    harmless_turns(agent)
    cleanup.collect(project)
    run("revert", step.id, "--yes")
    assert (root / "media").read_bytes() == media


def test_a_small_file_of_the_users_outlasts_larger_rebuilds(project, agent, root):
    draft = put(root / "draft", 2)
    turn(agent, generate("build", 300))
    turn(agent, "rm draft")
    way_back = before_step(project, "rm draft")
    for _ in range(10):
        turn(agent, generate("build", 300))
    assert cleanup.collect(project).bytes_after <= 2 * MEGABYTE
    assert file_at(project, way_back, "draft") == draft


@pytest.mark.parametrize("name", ["assets/media", "clip"])
def test_a_file_stays_the_users_when_an_agent_moves_it(project, agent, root, name):
    media = put(root / "media", 1200)
    turn(agent, f"mkdir assets; mv media {name}")
    turn(agent, f"{generate(name, 1200)} # first")
    way_back = before_step(project, "first")
    turn(agent, generate(name, 1200))
    turn(agent, generate(name, 1200))
    cleanup.collect(project)
    assert file_at(project, way_back, name) == media


def test_a_move_does_not_pass_for_the_latest_damage(project, agent, root):
    turn(agent, generate("made", 1200), generate("other", 1500))
    made = (root / "made").read_bytes()
    turn(agent, "rm made")
    way_back = before_step(project, "rm made")
    turn(agent, "mv other moved", "echo more >> moved")
    cleanup.collect(project)
    assert file_at(project, way_back, "made") == made


def test_damage_that_a_manual_checkpoint_records(project, agent, root):
    media = put(root / "media", 1200)
    turn(agent, "touch first")
    way_back = settled_log(project)[-1]
    put(root / "media", 1200)
    project.checkpoint()
    harmless_turns(agent)
    cleanup.collect(project)
    assert file_at(project, way_back, "media") == media


def test_damage_under_watch(project, root):
    media = put(root / "media", 1200)
    for command in (generate("media", 1200), *(f"touch {number}" for number in range(4))):
        run("watch", "--", "sh", "-c", command)
    cleanup.collect(project)
    assert file_at(project, project.log()[0], "media") == media


def test_each_fork_keeps_its_own_way_back(project, agent, root, home, sandbox):
    turn(agent, "touch first")
    run("fork", "@", "--to", sandbox / "fork")
    fork = Project(sandbox / "fork")
    turn(agent, generate("ours", 1100))
    ours = (root / "ours").read_bytes()
    turn(agent, ": here; rm ours")
    with ScriptedAgent(fork.root, home) as other:
        turn(other, generate("theirs", 1500))
        theirs = (fork.root / "theirs").read_bytes()
        turn(other, ": there; rm theirs")
        here, there = before_step(project, ": here"), before_step(fork, ": there")
        harmless_turns(other)
    cleanup.collect(fork)
    assert file_at(project, here, "ours") == ours
    assert file_at(fork, there, "theirs") == theirs


@pytest.mark.parametrize("kb", [3000, 1950], ids=["over", "nearly-full"])
def test_history_stays_where_the_current_files_fill_the_budget(project, agent, root, kb):
    put(root / "media", kb)
    harmless_turns(agent)
    done = cleanup.collect(project)
    assert disk_usage(project).thinned == 0
    assert bool(timeline.health(project).problems) == (done.bytes_after > done.budget_bytes)


def test_history_is_bounded_where_the_current_files_fill_the_budget(project, agent, root):
    put(root / "media", 3000)
    for _ in range(12):
        turn(agent, generate("build", 150))
    done = cleanup.collect(project)
    assert done.bytes_after < (3000 + 5 * 150) * KB
    assert all(each.snapshot for each in project.log()[-9:])


def test_only_the_checkpoints_that_hold_the_space_are_thinned(project, agent, root, home):
    configure(home, budget_mb=100)
    harmless_turns(agent, 3)
    small = [each.snapshot for each in settled_log(project)]
    for _ in range(8):
        turn(agent, generate("build", 400))
    configure(home)

    done = cleanup.collect(project)

    assert done.bytes_after <= done.budget_bytes
    assert not timeline.health(project).problems
    assert [each.snapshot for each in project.log()[: len(small)]] == small
    assert without_files(project)
    assert all(each.snapshot for each in project.log()[-6:])
    assert_sound(home)


@pytest.mark.parametrize(("kb", "steps"), [(600, 1), (450, 3)])
def test_the_budget_holds_while_a_file_of_the_users_is_rebuilt(project, agent, root, kb, steps):
    original = put(root / "build", kb)
    for _ in range(6):
        turn(agent, *[generate("build", kb)] * steps)
        assert project.settle()
        assert cleanup.collect(project).bytes_after <= 2 * MEGABYTE
    assert file_at(project, project.log()[0], "build") == original


def test_the_latest_turns_stay_while_they_fit_in_the_budget(project, agent, root):
    put(root / "media", 1500)
    for _ in range(6):
        turn(agent, generate("build", 110))
    done = cleanup.collect(project)
    assert without_files(project) and done.bytes_after <= done.budget_bytes
    assert all(each.snapshot for each in project.log()[-9:])


def test_a_preview_counts_what_gc_then_thins(project, agent, home):
    configure(home, budget_mb=100)
    for _ in range(6):
        turn(agent, generate("build", 400), generate("build", 400))
    cleanup.collect(project)
    configure(home)
    preview, done = cleanup.collect(project, dry_run=True), cleanup.collect(project)
    assert preview.steps_folded == done.steps_folded > 0
    assert preview.files_dropped == done.files_dropped > 0


def test_versions_that_pack_as_deltas_are_not_thinned(project, root, home, sandbox):
    put(root / "media", 2200)
    with Traps(home, sandbox) as traps, ScriptedAgent(root, home) as agent:
        # They are written during a repack, and so are still loose after it.
        with traps.armed("stall", ("repack.packed", 1)):
            turn(agent, "true")
            wait_for(lambda: traps.sprung(("repack.packed", 1)), "a repack")
            for number in range(8):
                turn(agent, f"printf edit | dd of=media bs=1 seek={number}000 conv=notrunc")
        cleanup.collect(project)
        assert disk_usage(project).thinned == 0


def test_earlier_damage_is_let_go_after_safety_days(project, agent, root, home):
    put(root / "media", 1200)
    turn(agent, generate("media", 1200))
    turn(agent, "echo one > small", "echo two > small")
    assert cleanup.collect(project).bytes_after > 2 * MEGABYTE
    stop_daemon(home)
    with closing(sqlite3.connect(home.database)) as database, database:
        database.execute("UPDATE checkpoints SET created_at = ?", [days_ago(15)])

    assert cleanup.collect(project).bytes_after <= 2 * MEGABYTE

    assert file_at(project, before_step(project, "echo two"), "small") == b"one\n"


def test_older_than_gives_up_the_way_back_when_asked(project, agent, root):
    put(root / "media", 1200)
    turn(agent, generate("media", 1200))
    harmless_turns(agent, 1)
    assert cleanup.collect(project).bytes_after > 2 * MEGABYTE
    assert cleanup.collect(project, older_than=0).bytes_after <= 2 * MEGABYTE
    assert not timeline.health(project).problems


def test_a_store_that_stays_over_budget_is_not_repacked_again(project, root, home, sandbox):
    put(root / "media", 30 * KB)
    with ScriptedAgent(root, home) as agent:
        turn(agent, "touch first")
    cleanup.collect(project)
    stop_daemon(home)
    configure(home, quiet_seconds=0.1)
    packs = sorted(access(project).store.path.glob("objects/pack/*"))

    with Traps(home, sandbox) as traps, traps.armed(None, None):
        assert OVER in timeline.health(project).problems[0]
        for number in (1, 2, 3):
            put(root / f"new-{number}", 250)
            project.checkpoint()
            wait_for(lambda: traps.sprung(("gc.finished", number)), "a quiet moment")  # noqa: B023
        assert not traps.sprung(("repack.started", 1))

    assert sorted(access(project).store.path.glob("objects/pack/*")) == packs


def test_a_lowered_budget_is_met_in_a_quiet_moment(project, agent, home):
    configure(home, budget_mb=100)
    for _ in range(8):
        turn(agent, generate("build", 400))
    cleanup.collect(project)
    configure(home, quiet_seconds=0.1)
    turn(agent, "touch last")
    wait_for(lambda: access(project).store.size() <= 2 * MEGABYTE, "thinning")


@pytest.mark.parametrize("made_in_the_turn", [False, True])
def test_the_session_limit_leaves_the_way_back(project, root, home, made_in_the_turn):
    configure(home, budget_mb=100, limit=20)
    with ScriptedAgent(root, home) as agent:
        if not made_in_the_turn:
            put(root / "work", 20)
        with agent.turn("lose it"):
            agent.bash(generate("work", 20) if made_in_the_turn else "touch first")
            work = (root / "work").read_bytes()
            agent.bash("rm work")
        way_back = before_step(project, "rm work")
        harmless_turns(agent, 15)
    wait_for(lambda: len(settled_log(project)) <= 20, "thinning")

    latest_turn = [each.kind for each in project.log()[-4:]]
    assert file_at(project, way_back, "work") == work
    assert latest_turn == [Kind.PROMPT, Kind.STEP, Kind.STEP, Kind.TURN]
    assert_sound(home)
