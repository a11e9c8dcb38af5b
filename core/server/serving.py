"""Opening the server's socket, and running it under uvicorn."""

import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from fastapi import FastAPI

from ..model.errors import RefusedError


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=1024)
    except (OSError, TypeError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise RefusedError(
            f"Cannot listen on {host}, port {port}: {cause.partition(' (')[0]}.",
            "Choose another with --host or --port.",
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, host: str, port: int, listening: Callable[[str], None]) -> None:
    """Serve until a signal arrives, and then finish the requests in progress."""
    with listen(host, port) as listener, suppress(KeyboardInterrupt):
        host, port = listener.getsockname()[:2]
        listening(f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}")
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=10)
        uvicorn.Server(config).run([listener])
