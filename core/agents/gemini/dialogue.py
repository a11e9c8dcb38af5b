"""One turn of Gemini CLI, through `--output-format stream-json`."""

from typing import Any

from ...model.reports import Output, OutputKind
from ..command_line import LaunchContext
from ..driving import HeadlessDialogue, Turn
from ..tools import subject_of
from .launch import launch


class GeminiDialogue(HeadlessDialogue):
    def __init__(self, context: LaunchContext, turn: Turn) -> None:
        resume = [f"--resume={turn.resume}"] if turn.resume else []
        allow = [f"--allowed-tools={tool}" for tool in turn.allow]
        arguments = ["--output-format=stream-json", *resume, *allow]
        super().__init__(launch(context, arguments), turn.prompt)
        self._last_call = ""

    def read(self, event: dict[str, Any]) -> Output | None:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.native_id = session
            case {"type": "message", "role": "assistant", "content": str(text)}:
                self.text += text
                return Output(OutputKind.TEXT, text, f"after {self._last_call}")
            case {"tool_id": str(call), "tool_name": str(tool), "parameters": dict(arguments)}:
                self._last_call, self.text = call, ""
                return Output(OutputKind.CALL, subject_of(arguments), call, tool)
            case {"type": "tool_result", "tool_id": str(call), "status": status}:
                said = _cause(event) or str(event.get("output") or "")
                return Output(OutputKind.RESULT, said, call, failed=status != "success")
            case {"type": "error", "message": str(said)}:
                return Output(OutputKind.NOTICE, said)
            case {"type": "result", "status": status}:
                self.ending = event
                if status != "success":
                    self.error = _cause(event) or "The turn failed."
        return None


def _cause(event: dict[str, Any]) -> str | None:
    match event:
        case {"error": {"message": str(cause)}}:
            return cause
    return None
