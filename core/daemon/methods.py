"""The requests that the daemon answers. A module of `handlers` declares each with `@method`."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from ..model.errors import DaemonError
from ..model.reports import Progress
from ..protocol import wire

if TYPE_CHECKING:
    from .services import Daemon
    from .station import Station

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])

PROGRESS_INTERVAL = 0.1

_HANDLERS: dict[str, Callable[..., Awaitable[Any]]] = {}


class Call:
    """One client's request. It is carried through even if the client goes away."""

    def __init__(
        self,
        daemon: "Daemon",
        root: str | None,
        incoming: asyncio.StreamReader,
        outgoing: asyncio.StreamWriter,
    ) -> None:
        self.daemon = daemon
        self.optional_root = None if root is None else Path(root)
        self._incoming = incoming
        self._outgoing = outgoing
        self._loop = asyncio.get_running_loop()
        self._reported = time.monotonic()

    @property
    def root(self) -> Path:
        if self.optional_root is None:
            raise DaemonError("This request names no folder.")
        return self.optional_root

    async def station(self) -> "Station":
        return await self.daemon.stations.at(self.root)

    def update(self, value: Any) -> None:
        if not self._outgoing.is_closing():
            self._outgoing.write(wire.encode(update=value))

    def progress(self, progress: Progress) -> None:
        """Report from any thread, as often as is convenient."""
        if time.monotonic() - self._reported >= PROGRESS_INTERVAL:
            self._reported = time.monotonic()
            self._loop.call_soon_threadsafe(self.update, progress)

    async def hung_up(self) -> None:
        """Wait until the client has gone, or the daemon is stopping."""
        waits = [
            asyncio.ensure_future(self._incoming.read()),
            asyncio.ensure_future(self.daemon.stopping.wait()),
        ]
        await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        for wait in waits:
            wait.cancel()
        await asyncio.gather(*waits, return_exceptions=True)


def method(handler: Handler) -> Handler:
    """Serve `handler(call, **params)` under its name. Its annotations validate the parameters."""
    _HANDLERS[handler.__name__] = handler
    return handler


async def dispatch(call: Call, name: str, params: dict[str, Any]) -> Any:
    try:
        handler = _HANDLERS[name]
        signature = inspect.signature(handler)
        signature.bind(call, **params)
        arguments = {
            key: msgspec.convert(value, signature.parameters[key].annotation)
            for key, value in params.items()
        }
    except (KeyError, TypeError, msgspec.ValidationError) as error:
        raise DaemonError(
            f"The daemon does not understand this '{name}' request ({error}).",
            "If it is from another version of turntree, run `turntree daemon stop`.",
        ) from error
    result = await handler(call, **arguments)
    return None if isinstance(result, bool) and name not in ("settle", "pause") else result
