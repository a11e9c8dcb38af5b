"""When agents were started through turntree in a folder, so that `doctor` knows what to expect."""

from datetime import datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from ...agents.files import write_private
from ...model.home import Home

KEPT = 50


class Started(Struct, frozen=True):
    agent: str
    at: datetime
    until: datetime | None = None
    """When it exited, or a prompt was recorded. None if neither has been seen."""


def launches_in(home: Home, folder: str) -> list[Started]:
    try:
        return msgspec.json.decode(_file(home, folder).read_bytes(), type=list[Started])
    except (FileNotFoundError, msgspec.DecodeError):
        return []


def save_launch(home: Home, folder: str, launch: Started) -> None:
    others = [each for each in launches_in(home, folder) if each.at != launch.at]
    write_private(_file(home, folder), msgspec.json.encode([*others, launch][-KEPT:]))


def _file(home: Home, folder: str) -> Path:
    return home.folder_state(folder) / "launches.json"
