"""Work in a scratch copy, which must clear up after itself even if the app quits."""

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from turntree.core.model.errors import RefusedError

from ..jobs import off_thread

if TYPE_CHECKING:
    from turntree.core.model.scratch import Monitor

Result = TypeVar("Result")


async def run_errand(monitor: "Monitor", work: Callable[[], Result]) -> Result | None:
    """None if it was stopped. Being cancelled stops it, and Python waits for that as it exits."""

    def guarded() -> Result:
        over = threading.Event()
        threading.Thread(target=over.wait, daemon=False).start()
        try:
            return work()
        finally:
            over.set()

    try:
        return await off_thread(guarded)
    except asyncio.CancelledError:
        monitor.stop.set()
        raise
    except RefusedError:
        if monitor.stop.is_set():
            return None
        raise
