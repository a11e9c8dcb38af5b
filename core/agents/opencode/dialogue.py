"""One turn of opencode, through `opencode run --format json`."""

import json
from dataclasses import replace
from typing import Any

from ...model.reports import Output, OutputKind
from ..command_line import LaunchContext
from ..driving import HeadlessDialogue, Turn, explain_status
from ..tools import subject_of
from .plugin import inline_settings, launch

PERMISSIONS = "OPENCODE_PERMISSION"


class OpencodeDialogue(HeadlessDialogue):
    def __init__(self, context: LaunchContext, turn: Turn) -> None:
        env = {**context.env, "PWD": str(context.cwd)}  # opencode trusts PWD over its cwd.
        if turn.allow:
            allowed = inline_settings(env, PERMISSIONS) | dict.fromkeys(turn.allow, "allow")
            env[PERMISSIONS] = json.dumps(allowed)
        resume = [f"--session={turn.resume}"] if turn.resume else []
        arguments = ["run", "--format=json", *resume]
        super().__init__(launch(replace(context, env=env), arguments), turn.prompt)
        self._tool_failed = False

    def read(self, event: dict[str, Any]) -> Output | list[Output] | None:
        match event:
            case {"type": "step_start", "sessionID": str(session)}:
                self.native_id, self.ending, self._tool_failed = session, None, False
            case {"type": "text", "part": {"id": str(part), "text": str(text)}}:
                self.text = text
                return Output(OutputKind.TEXT, text, part)
            case {"part": {"callID": str(call), "tool": str(tool), "state": {"input": dict()}}}:
                state = event["part"]["state"]
                failed = state.get("status") == "error"
                self._tool_failed |= failed
                said = str(state.get("error") or state.get("output") or "")
                return [
                    Output(OutputKind.CALL, subject_of(state["input"]), call, tool),
                    Output(OutputKind.RESULT, said, call, failed=failed),
                ]
            # opencode sends no end-of-turn event. A denied tool ends the turn too.
            case {"type": "step_finish", "part": {"reason": reason}}:
                if reason != "tool-calls" or self._tool_failed:
                    self.ending = event
            case {"type": "error", "error": {"name": name, "data": dict(about)}}:
                status = about.get("statusCode")
                detail = str(about.get("message") or name)
                self.error = explain_status(status if isinstance(status, int) else None, detail)
                self.ending = event
        return None
