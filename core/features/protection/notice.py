"""The notice at launch: what is not protected, said once until there is something new."""

import asyncio
import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ...disk import replace_file
from ...engine.engine import Engine
from ...engine.folder_worker import FolderWorker
from ...model.guarded import Protection
from ...model.protection import rebuildable_words, warning_lines
from .measuring import let_copying_finish, measure

COPYING_SECONDS = 0.1
MOST_WARNINGS = 2
_COPYING, _REBUILDABLE = "copying", "rebuildable "


class Notice(NamedTuple):
    lines: list[str]
    note_as_told: Callable[[], None]


async def take_notice(engine: Engine, worker: FolderWorker) -> list[str]:
    """The lines to show now, if any. Call it after a look."""
    notice = await prepare_notice(engine, worker)
    await asyncio.to_thread(notice.note_as_told)
    return notice.lines


async def prepare_notice(engine: Engine, worker: FolderWorker) -> Notice:
    file = engine.home.folder_state(worker.id) / "told.json"
    told = _read(file)
    if _COPYING not in told:
        await let_copying_finish(worker, COPYING_SECONDS)
    if (protection := await measure(engine, worker)) is None:
        return Notice([], lambda: None)
    # These two come and go in ordinary work, so they are never news again.
    subjects = _subjects(protection) | {s for s in told if s.startswith((_COPYING, _REBUILDABLE))}

    def note_as_told() -> None:
        try:
            if subjects != told:
                replace_file(file, json.dumps(sorted(subjects)).encode(), durable=False)
        except OSError as error:
            logging.warning("The notice of unprotected files will be shown again: %s", error)

    news = subjects - told
    lines = _warning(replace(protection, waiting=protection.waiting * (_COPYING in news)), news)
    if any(each.startswith(_REBUILDABLE) for each in news):
        lines.append(rebuildable_words(protection, most=4))
    return Notice(lines, note_as_told)


def _warning(protection: Protection, news: set[str]) -> list[str]:
    if all(each.startswith(_REBUILDABLE) for each in news):
        return []
    newest_first = sorted(protection.at_risk, key=lambda u: f"{u.path}: {u.reason}" not in news)
    lines = list(warning_lines(replace(protection, unprotected=tuple(newest_first))))
    more = len(lines) - MOST_WARNINGS
    ending = [f"`turntree status` has {more} more."] if more > 0 else []
    return [" ".join(lines[:MOST_WARNINGS] + ending)]


def _subjects(protection: Protection) -> set[str]:
    subjects = {f"{each.path}: {each.reason}" for each in protection.at_risk}
    subjects |= {_REBUILDABLE + Path(each.path).name for each in protection.rebuildable}
    return subjects.union(protection.problems, [_COPYING] * bool(protection.waiting))


def _read(file: Path) -> set[str]:
    try:
        return set(map(str, json.loads(file.read_bytes())))
    except (OSError, ValueError, TypeError):
        return set()  # the notice is shown again
