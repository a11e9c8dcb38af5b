"""The `api` method: `python sdk_worker.py OPTIONS [CLAUDE_ARGUMENT]...` runs a turn by the SDK.

It speaks the program's own `stream-json` protocol, so one dialogue serves both methods. As a
process of its own it has just the caller's environment, and spares the daemon a slow import.
"""

import asyncio
import json
import sys
import uuid
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Any

from claude_agent_sdk import (
    ClaudeAgentOptions,
    ClaudeSDKClient,
    ClaudeSDKError,
    PermissionResultAllow,
    PermissionResultDeny,
    ToolPermissionContext,
)
from claude_agent_sdk._internal.transport.subprocess_cli import SubprocessCLITransport

LONGEST_LINE = 256 * 1024 * 1024


def emit(event: dict[str, Any]) -> None:
    sys.stdout.write(json.dumps(event) + "\n")
    sys.stdout.flush()


class PassThroughTransport(SubprocessCLITransport):
    """Forwards raw events, because the SDK's own messages omit the cost of a single turn."""

    async def read_messages(self) -> AsyncIterator[dict[str, Any]]:
        async for event in super().read_messages():
            if not event.get("type", "").startswith("control_"):
                emit(event)
            yield event


class Worker:
    def __init__(self) -> None:
        self._asked: dict[str, asyncio.Future[dict[str, Any]]] = {}

    async def run(self, fields: dict[str, Any], arguments: list[str]) -> None:
        options = ClaudeAgentOptions(
            system_prompt={"type": "preset", "preset": "claude_code"},
            include_partial_messages=True,
            max_buffer_size=LONGEST_LINE,
            extra_args=as_flags(arguments),
            **fields,
        )
        transport = PassThroughTransport("", replace(options, permission_prompt_tool_name="stdio"))
        async with ClaudeSDKClient(replace(options, can_use_tool=self._ask), transport) as client:
            reading = asyncio.create_task(self._drain(client))
            serving = asyncio.create_task(self._read_requests(client))
            await asyncio.wait([reading, serving], return_when=asyncio.FIRST_COMPLETED)
            if serving.done():
                serving.result()
                await transport.end_input()
            await reading

    async def _drain(self, client: ClaudeSDKClient) -> None:
        async for _ in client.receive_messages():
            pass

    async def _read_requests(self, client: ClaudeSDKClient) -> None:
        lines = asyncio.StreamReader(LONGEST_LINE)
        protocol = asyncio.StreamReaderProtocol(lines)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, sys.stdin)
        async for line in lines:
            request = json.loads(line)
            if request["type"] == "user":
                await client.query(request["message"]["content"])
            elif request["type"] == "control_request":
                await client.interrupt()
            elif asked := self._asked.get(request["response"]["request_id"]):
                asked.set_result(request["response"]["response"])

    async def _ask(
        self, tool: str, arguments: dict[str, Any], context: ToolPermissionContext
    ) -> PermissionResultAllow | PermissionResultDeny:
        id = uuid.uuid4().hex
        request = {"tool_name": tool, "input": arguments, "agent_id": context.agent_id}
        self._asked[id] = asyncio.get_running_loop().create_future()
        request |= {"subtype": "can_use_tool", "tool_use_id": context.tool_use_id}
        emit({"type": "control_request", "request_id": id, "request": request})
        try:
            verdict = await self._asked[id]
        except asyncio.CancelledError:
            emit({"type": "control_cancel_request", "request_id": id})
            raise
        finally:
            del self._asked[id]
        if verdict["behavior"] == "allow":
            return PermissionResultAllow()
        return PermissionResultDeny(message=verdict["message"])


def as_flags(arguments: list[str]) -> dict[str, str | None]:
    """A command line as the SDK takes it. A flag's several values are joined by commas."""
    values: dict[str, list[str]] = {}
    current: list[str] = []
    for word in arguments:
        if word.startswith("--"):
            name, *value = word[2:].split("=", 1)
            current = values.setdefault(name, [])
            current += value
        else:
            current.append(word)
    return {name: ",".join(each) or None for name, each in values.items()}


if __name__ == "__main__":
    try:
        asyncio.run(Worker().run(json.loads(sys.argv[1]), sys.argv[2:]))
    except ClaudeSDKError as error:
        sys.exit(str(error))
