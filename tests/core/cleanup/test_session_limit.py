import asyncio

import pytest

from support.recording import settled_log
from support.soundness import assert_sound
from turntree.core.api import Kind, timeline
from turntree.core.db.connection import WriteConnection
from turntree.core.demo.agent import ScriptedAgent
from turntree.core.engine.engine import Engine
from turntree.core.features.cleanup.packing import Packer
from turntree.core.features.cleanup.thinning import thin_session
from turntree.core.protocol.client import stop_daemon


@pytest.fixture
def thin(project, root, home):
    """Three turns of three steps, and a way to thin them in an engine of the test's own."""
    with ScriptedAgent(root, home) as agent:
        for turn in range(3):
            with agent.turn(f"turn {turn}"):
                for step in range(3):
                    agent.write(f"{turn}-{step}", "text\n")
    session = settled_log(project)[0].session

    async def work(keep):
        await (database := WriteConnection(home.database)).open()
        engine = Engine(home, database)
        try:
            return await thin_session(Packer(engine), session, keep)
        finally:
            await engine.close()

    def run(keep):
        stop_daemon(home)
        taken = asyncio.run(work(keep))
        assert_sound(home)
        return taken

    return run


def test_the_oldest_steps_go_first_and_then_whole_turns(project, thin):
    assert thin(15) == 0
    assert thin(14) == 1
    assert thin(13) == 1
    assert project.log()[1].label == "2 thinned steps, then Write 0-2"
    assert thin(6) == 7
    assert [each.kind for each in project.log()] == [Kind.PROMPT, Kind.TURN] * 3
    assert thin(5) == 2
    assert [each.label for each in project.log()] == ["turn 1", "turn 1", "turn 2", "turn 2"]
    assert project.session(project.log()[0].session).files_changed == 9


def test_pins_and_tips_outlast_the_limit(project, thin):
    pinned = project.log()[2]
    timeline.pin_checkpoint(project, pinned.id, True)
    tip = project.current()
    thin(0)
    assert [each.id for each in project.log()] == [pinned.id, tip.id]
    assert project.load(pinned.id).base == pinned.base
    assert "thinned" in project.load(pinned.id).gap
