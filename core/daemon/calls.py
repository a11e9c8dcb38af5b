"""One client's connection, while its request or its hook is answered."""

import asyncio
import time
from pathlib import Path
from typing import Any

import msgspec

from ..model.errors import DaemonError
from ..model.reports import Progress
from ..protocol import wire
from ..protocol.requests import Request

PROGRESS_INTERVAL = 0.1


class SocketCall:
    def __init__(
        self,
        root: str | None,
        incoming: asyncio.StreamReader,
        outgoing: asyncio.StreamWriter,
        stopping: asyncio.Event,
    ) -> None:
        self.optional_root = None if root is None else Path(root)
        self._incoming, self._outgoing, self._stopping = incoming, outgoing, stopping
        self._loop = asyncio.get_running_loop()
        self._reported = time.monotonic()

    @property
    def root(self) -> Path:
        if self.optional_root is None:
            raise DaemonError("This request names no folder.")
        return self.optional_root

    def update(self, value: object) -> None:
        if not self._outgoing.is_closing():
            self._outgoing.write(wire.encode(update=value))

    def progress(self, progress: Progress) -> None:
        if time.monotonic() - self._reported >= PROGRESS_INTERVAL:
            self._reported = time.monotonic()
            self._loop.call_soon_threadsafe(self.update, progress)

    async def hung_up(self, *, or_stopping: bool = True) -> None:
        waits: list[asyncio.Future[Any]] = [asyncio.ensure_future(self._incoming.read())]
        if or_stopping:
            waits.append(asyncio.ensure_future(self._stopping.wait()))
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            await asyncio.gather(*waits, return_exceptions=True)


def decode_request(name: str, params: dict[str, Any]) -> Request[Any]:
    try:
        kind = {each.wire_name(): each for each in Request.__subclasses__()}[name]
        return msgspec.convert(params, kind)
    except (KeyError, msgspec.ValidationError) as error:
        raise DaemonError(
            f"The daemon does not understand this '{name}' request ({error}).",
            "If it is from another version of turntree, run `turntree daemon stop`.",
        ) from error
