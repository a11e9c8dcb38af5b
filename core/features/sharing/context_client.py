"""Talking to the context server that the user's configuration names."""

import json
import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar
from urllib.parse import quote, urlencode

import httpx2
import msgspec

from ...model.config import MEGABYTE, Server
from ...model.context import ContextReply, RunContext
from ...model.errors import ConfigError, NotFoundError, TurntreeError
from ...model.records import short
from ...text import clip
from ..context.encoding import DAMAGE, decode
from .transport import client_for, proxy_for

if TYPE_CHECKING:
    from .gate.gate import Gate

Answer = TypeVar("Answer")

TIMEOUT_SECONDS = 5
LARGEST_ANSWER = 64 * MEGABYTE
REJECTIONS = (400, 403, 413, 422)

# A secret that was cut short no longer matches its pattern.
_CUT_WORD = re.compile(r"(?<!\S)\S+…\Z")
_ERRNO = re.compile(r"\[Errno -?\d+\] |\[SSL[^]]*\] | \(_ssl\.c:\d+\)")

logging.getLogger("httpx2").setLevel(logging.WARNING)  # or the daemon would log every post


class ServerError(TurntreeError):
    """The context server cannot be reached, or refused."""

    def __init__(self, message: str, hint: str | None = None, status: int | None = None) -> None:
        super().__init__(message, hint)
        self.status = status


class _Receipt(msgspec.Struct):
    success: bool


class ContextClient:
    def __init__(self, server: Server, env: Mapping[str, str]) -> None:
        """`env` has the proxy and certificate settings."""
        self._env = env
        self._url, self._token = (server.url or "").rstrip("/"), server.token

    def post(self, run: RunContext, gate: "Gate") -> None:
        """Send a run, with its secrets masked."""
        body = json.dumps(redacted(run, gate)).encode()
        if not self._ask(_Receipt, f"/{quote(run.deployed_id, '')}/context", body).success:
            raise ServerError(f"The context server at {self._url} did not take the run.")

    def context(self, deployment: str) -> ContextReply:
        return self._ask(ContextReply, f"/{quote(deployment, '')}/context")

    def runs(self, deployment: str) -> list[RunContext]:
        return self._ask(list[RunContext], f"/{quote(deployment, '')}/runs")

    def find(self, name: str) -> str:
        """The deployment with this id or prefix."""
        usable = name and name.isprintable()
        found = self._ask(list[str], f"?{urlencode({'prefix': name})}") if usable else []
        if name in found or len(found) == 1:
            return name if name in found else found[0]
        if found:
            examples = ", ".join(map(short, found[:4]))
            raise NotFoundError(f"'{name}' is ambiguous: {examples}.", "Give more of the id.")
        raise NotFoundError(
            f"There is no session '{name}', here or on the context server.",
            "A token sees only its own account's sessions.",
        )

    def _ask(self, kind: type[Answer], path: str, body: bytes | None = None) -> Answer:
        headers = {"Content-Type": "application/json"}
        if self._token:
            headers["Authorization"] = f"Bearer {self._token}"
        server, hint = f"The context server at {self._url}", "See [server] in the configuration."
        try:
            url = httpx2.URL(f"{self._url}/api/deployments{path}")
            if proxy := proxy_for(url, self._env):
                server += f", through the proxy {proxy.url},"
            method = "GET" if body is None else "POST"
            with (
                client_for(url, proxy, self._env) as client,
                client.stream(
                    method, url, content=body, headers=headers, timeout=TIMEOUT_SECONDS
                ) as response,
            ):
                answer = _read(response)
        except (httpx2.HTTPError, httpx2.InvalidURL, ConfigError, OSError, ValueError) as error:
            cause = _ERRNO.sub("", str(error)).rstrip(".") or type(error).__name__
            if "certificate" in cause:
                hint = "Name the authority that signed its certificate in SSL_CERT_FILE."
            raise ServerError(f"{server} cannot be reached: {cause}.", hint) from error
        if not response.is_success:
            cause = f"{server} answered {response.status_code}: {_error_message(response, answer)}"
            raise ServerError(cause, hint, response.status_code)
        try:
            return decode(kind, answer)
        except (*DAMAGE, RecursionError) as error:
            raise ServerError(f"{server} gave an answer that cannot be read.", hint) from error


def redacted(run: RunContext, gate: "Gate") -> Any:
    """The run as JSON values. A secret found in one of its texts is masked in all of them."""

    def without_cut_words(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: without_cut_words(item) for name, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(without_cut_words, value))
        is_cut = isinstance(value, str) and value.endswith("…")
        return _CUT_WORD.sub("…", value) if is_cut else value

    return without_cut_words(gate.json(msgspec.to_builtins(run)))


def _read(response: httpx2.Response) -> bytes:
    answer = bytearray()
    for piece in response.iter_bytes():
        answer += piece
        if len(answer) > LARGEST_ANSWER:
            break
    return bytes(answer)


def _error_message(response: httpx2.Response, answer: bytes) -> str:
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return clip(str(json.loads(answer)["message"]), 300)
    return f"{response.reason_phrase}."
