"""A hook returns before its checkpoint is written. A Python program must not see the difference."""

import sqlite3
from contextlib import closing
from unittest import mock

import pytest

from turntree.core.api import Kind
from turntree.core.api.access import without_waiting
from turntree.core.protocol.client import Client


@pytest.fixture
def database(project, agent, home):
    """Locked since a first turn, so that the daemon has yet to write down a second."""
    with agent.turn("first"):
        agent.write("f", "a\n")
    assert project.settle()
    with closing(sqlite3.connect(home.database, isolation_level=None, timeout=60)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        with agent.turn("second"):
            agent.write("f", "a\nb\n")
        yield connection


@pytest.fixture
def behind(database):
    """The daemon stays behind until somebody waits for it."""
    ask = Client.ask

    def let_it_write(*arguments, **options):
        database.rollback()
        return ask(*arguments, **options)

    with mock.patch.object(Client, "ask", let_it_write):
        yield


CALLS = {
    "blame": (lambda p: [line.prompt for line in p.blame("f")], ["first", "second"]),
    "branches": (lambda p: p.load(p.branches()[0].tip).label, "second"),
    "current": (lambda p: p.current().label, "second"),
    "diff": (lambda p: p.diff("@").modified, ()),
    "load": (lambda p: p.load("main").label, "second"),
    "log": (lambda p: [c.label for c in p.log() if c.kind is Kind.TURN], ["first", "second"]),
    "revert": (lambda p: p.revert("@") and (p.root / "f").read_text(), "a\n"),
    "sessions": (lambda p: p.sessions()[0].turns, 2),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_call_sees_every_hook_that_has_returned(project, behind, name):
    call, expected = CALLS[name]
    assert call(project) == expected


def test_the_app_reads_without_waiting(project, behind):
    assert without_waiting(project).current().label == "first"
    assert project.current().label == "second"


def test_a_daemon_that_stays_behind_is_warned_of(project, database, monkeypatch):
    monkeypatch.setattr("turntree.core.features.access.SETTLE_SECONDS", 0.05)
    with pytest.warns(RuntimeWarning, match="latest checkpoints may be missing"):
        assert project.current().label == "first"
