"""Detecting that the daemon's socket may have been deleted or moved."""

import asyncio
import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

POLL_SECONDS = 2


@contextmanager
def watch_for_removal(file: Path) -> Iterator[asyncio.Event]:
    """An event that is set when the file or its folder is removed or moved."""
    touched = asyncio.Event()
    with ExitStack() as stack:
        try:
            _watch(file, touched, stack)
        except OSError as error:
            logging.info("%s is polled: %s", file, error)
            stack.callback(asyncio.create_task(_poll(file, touched)).cancel)
        yield touched


async def _poll(file: Path, touched: asyncio.Event) -> None:
    def changed_at() -> int | None:
        with suppress(OSError):
            return file.stat().st_ctime_ns
        return None

    seen: int | None = 0
    while True:
        if seen != (seen := changed_at()):
            touched.set()
        await asyncio.sleep(POLL_SECONDS)


def _watch(file: Path, touched: asyncio.Event, stack: ExitStack) -> None:
    if sys.platform == "linux":
        from inotify_simple import INotify, flags

        inotify, loop = stack.enter_context(INotify(nonblocking=True)), asyncio.get_running_loop()
        inotify.add_watch(file, flags.ATTRIB | flags.MOVE_SELF)  # unlinking changes its link count
        inotify.add_watch(file.parent, flags.MOVE_SELF)

        def hear() -> None:
            inotify.read(timeout=0)
            touched.set()

        loop.add_reader(inotify, hear)
        stack.callback(loop.remove_reader, inotify)
    else:
        raise OSError("this system has no inotify")
