"""One turn of Codex, through `codex exec --json`."""

from typing import Any

from ...model.errors import AgentError
from ...model.reports import Output, OutputKind
from ..command_line import LaunchContext
from ..driving import HeadlessDialogue, Turn
from ..tools import subject_of
from .hooks import PATCH_TOOL
from .launch import launch
from .permissions import configured_sandbox
from .rollouts import codex_home

SANDBOXES = ("workspace-write", "danger-full-access")
TOOLS = {"command_execution": "exec_command", "file_change": PATCH_TOOL}


class CodexDialogue(HeadlessDialogue):
    def __init__(self, context: LaunchContext, turn: Turn) -> None:
        if not set(turn.allow) <= set(SANDBOXES):
            raise AgentError(
                "Codex gives permission by sandbox, not by tool.",
                f"Allow {' or '.join(SANDBOXES)}.",
            )
        sandbox = [f"--sandbox={name}" for name in turn.allow[-1:]]
        if turn.resume and not sandbox:
            sandbox = [configured_sandbox(codex_home(context.env), context.cwd)]
        resume = ["resume", turn.resume] if turn.resume else []
        arguments = ["exec", "--json", "--skip-git-repo-check", "-C", str(context.cwd), *sandbox]
        # Checking trust would block the daemon, which detects hooks that never run anyway.
        command = launch(context, [*arguments, *resume, "-"], check_trust=False)
        super().__init__(command, turn.prompt)
        self._announced: set[str] = set()

    def read(self, event: dict[str, Any]) -> Output | list[Output] | None:
        match event:
            case {"type": "thread.started", "thread_id": str(thread)}:
                self.native_id = thread
            case {"type": "turn.completed"}:
                self.ending = event
            case {"type": "turn.failed", "error": {"message": str(cause)}}:
                self.ending, self.error = event, cause
            case {"type": "error", "message": str(said)} | {"item": {"message": str(said)}}:
                return Output(OutputKind.NOTICE, said)
            case {"item": {"type": "agent_message", "id": str(item), "text": str(text)}}:
                self.text = text
                return Output(OutputKind.TEXT, text, item)
            case {"item": {"type": "reasoning", "id": str(item), "text": str(text)}}:
                return Output(OutputKind.THINKING, text, item)
            case {"item": {"type": str(kind), "id": str(item), "status": status}}:
                return self._tool(item, TOOLS.get(kind, kind), status, event["item"])
        return None

    def _tool(self, call: str, tool: str, status: object, item: dict[str, Any]) -> list[Output]:
        outputs = []
        if call not in self._announced:
            self._announced.add(call)
            match item:
                case {"changes": [{"path": path}, *_]}:
                    item = item | {"path": path}
            name = str(item.get("tool") or tool)
            outputs.append(Output(OutputKind.CALL, subject_of(item), call, name))
        if status != "in_progress":
            said = str(item.get("aggregated_output") or "")
            outputs.append(Output(OutputKind.RESULT, said, call, failed=status != "completed"))
        return outputs
