"""Running work in a scratch copy, which is cleaned up even if the app quits."""

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from turntree.core.model.errors import RefusedError

from ...base.threads import off_thread
from ..controller import Services

if TYPE_CHECKING:
    from turntree.core.model.scratch import Monitor

Result = TypeVar("Result")


async def run_in_scratch(monitor: "Monitor", work: Callable[[], Result]) -> Result | None:
    """Run `work` on a thread; None if stopped. Cancelling stops it, and exit waits for cleanup."""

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


async def test_command(services: Services) -> str:
    """The test command that was last run, or else a guess."""

    def guess() -> str:
        from turntree.core.api.scratch import likely_test_command

        return likely_test_command(services.project)

    return services.work.test_command or await off_thread(guess)
