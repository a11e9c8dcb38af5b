"""One pane on its own, over a real store and database, with no daemon."""

import asyncio
import sqlite3
from contextlib import closing
from importlib.resources import files

from msgspec.structs import astuple

from turntree.core.api import Project
from turntree.core.db import rows, schema
from turntree.core.model import config
from turntree.core.model.home import Home
from turntree.core.model.records import Checkpoint, Conversation, Folder, Kind, Message
from turntree.core.objects.store import ObjectStore
from turntree.tui.base.app import BaseApp
from turntree.tui.shell.registry import GROUPS

from .contents import snapshot_of

WIDE, SMALL = (130, 44), (80, 24)


class Stage:
    """A project whose records are written by hand."""

    def __init__(self, root):
        self.home = Home.default()
        self.home.create()
        with closing(sqlite3.connect(self.home.database)) as database:
            database.executescript(schema.upgrade_script(0))
        self.store = ObjectStore.create(self.home.store("p"))
        self.insert(Folder(id="f", project="p", root=str(root)))
        self.insert(Conversation(id="talk", session="s", agent="claude", native_id="n"))
        self.project = Project(root)
        self.head = None
        self.said = self.taken = 0

    def insert(self, *records):
        names = ", ".join(f'"{name}"' for name in records[0].__struct_fields__)
        marks = ", ".join("?" * len(records[0].__struct_fields__))
        sql = f"INSERT INTO {rows.TABLES[type(records[0])]} ({names}) VALUES ({marks})"
        with closing(sqlite3.connect(self.home.database)) as database, database:
            database.executemany(sql, (rows.encode(astuple(record)) for record in records))

    def execute(self, sql, *parameters):
        with closing(sqlite3.connect(self.home.database)) as database, database:
            database.execute(sql, parameters)

    def snapshot(self, contents):
        return snapshot_of(self.store, contents)

    def say(self, *messages):
        """Each message is a role, its text, and optionally a dictionary of other fields."""
        records = []
        for role, text, *more in messages:
            self.said += 1
            place = {"id": f"m{self.said}", "start": self.said, "end": self.said + 1}
            records.append(
                Message(conversation="talk", role=role, text=text, **place, **dict(*more))
            )
        self.insert(*records)

    def checkpoint(self, contents=None, **fields):
        self.taken += 1
        usual = {
            "id": f"{self.taken:08d}cafe",
            "seq": self.taken,
            "project": "p",
            "folder": "f",
            "parent": self.head and self.head.id,
            "base": self.head and self.head.snapshot,
            "session": "s",
            "branch": "main",
            "kind": Kind.STEP,
            "label": "Edit",
            "created_at": "2026-01-05T09:00:00.000+00:00",
            "snapshot": self.snapshot(contents or {}),
            "conversation": "talk",
            "position": self.said + 1,
        }
        self.head = Checkpoint(**usual | fields)
        self.insert(self.head)
        return self.head


class Host(BaseApp):
    """Shows a widget or a screen, and then calls `start`."""

    CSS_PATH = str(files("turntree.styles") / "dialogs.tcss")
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]

    def __init__(self, shown, start=lambda: None, **settings):
        super().__init__(GROUPS, config.App(**settings))
        self.shown, self._begin = shown, start
        self.told = []

    async def on_mount(self):
        if hasattr(self.shown, "dismiss"):
            await self.push_screen(self.shown)
        else:
            await self.mount(self.shown)
            self.screen.set_focus(self.shown)
        self._begin()

    def notify(self, message, **options):
        self.told.append(message)


async def press(pilot, *keys):
    """Press keys, and wait until nothing is left to load."""
    await pilot.press(*keys)
    await pilot.pause()
    while any(not worker.is_finished for worker in pilot.app.workers):
        await asyncio.sleep(0.005)
        await pilot.pause()


def drive(app, steps, size=SMALL):
    async def run():
        async with app.run_test(size=size) as pilot:
            await press(pilot)
            await steps(pilot)

    asyncio.run(run())


def lines_of(pane):
    return [pane.render_line(y).text.rstrip() for y in range(pane.size.height)]


def text_of(pane):
    return "\n".join(lines_of(pane))


def under_cursor(pane):
    return " ".join(pane.row.strip.text.split())
