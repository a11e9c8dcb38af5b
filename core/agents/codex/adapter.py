import json
from collections.abc import Callable, Sequence
from pathlib import Path

from ...model.agents import TITLES
from ..base import (
    Environment,
    Fork,
    HookEvent,
    Moment,
    Provenance,
    Purpose,
    SavedTranscript,
    TranscriptParser,
)
from ..command_line import Launch
from ..driving import Dialogue, Turn
from ..hook_settings import SettingsFileAdapter
from ..records import Unread, denial
from . import hooks, rollouts, subagents, trust
from .dialogue import CodexDialogue
from .launch import launch
from .transcript import CodexParser, SubagentParser


class Codex(SettingsFileAdapter):
    name = "codex"
    title = TITLES[name]
    package = "@openai/codex"
    oldest = "0.129.0"
    settings = hooks.SETTINGS
    purposes = {
        Purpose.READ: ("read_file", "view_image"),
        Purpose.EDIT: ("apply_patch",),
        Purpose.COMMAND: ("exec_command", "shell", "shell_command", "local_shell_call"),
        Purpose.SEARCH: ("grep_files", "web_search", "web_search_call"),
        Purpose.DECISION: ("update_plan",),
    }
    asks_for_trust = True
    server_commands = ("app-server", "mcp-server")
    prompt_commands = ("exec",)
    resets_terminal = False

    def data_folders(self, env: Environment) -> list[Path]:
        return [rollouts.codex_home(env)]

    def launch(
        self, program: Path, arguments: Sequence[str], env: Environment, cwd: Path, hook: str
    ) -> Launch:
        return launch(program, arguments, env, hook)

    def drive(self, program: Path, turn: Turn, env: Environment, cwd: Path, hook: str) -> Dialogue:
        return CodexDialogue(program, turn, env, cwd, hook)

    def stop_reply(self, event: HookEvent, reason: str) -> bytes | None:
        # No hook of Codex's can end a turn, and it runs the tool if one tries.
        return json.dumps(denial(reason)).encode() if event.moment is Moment.BEFORE_TOOL else None

    def settings_file(self, env: Environment) -> Path:
        return rollouts.hooks_file(env)

    def distrusts_hooks(self, program: Path, env: Environment) -> bool:
        return trust.distrusted(program, env)

    def trust_hooks(self, program: Path, env: Environment) -> None:
        trust.grant(program, env)

    def parse_hook(self, payload: bytes) -> HookEvent | None:
        return hooks.parse_hook(payload)

    def parser(self, side_file: str | None, read: Callable[[str], bytes]) -> TranscriptParser:
        if side_file is None:
            return CodexParser(read)
        call = subagents.starting_call(side_file)
        return SubagentParser(call) if call else Unread()

    def side_files(self, transcript: Path) -> dict[str, Path]:
        return rollouts.ancestors(transcript) | subagents.rollouts_under(transcript)

    def past_transcripts(self, env: Environment) -> list[Path]:
        return rollouts.every_rollout(rollouts.codex_home(env))

    def provenance(self, transcript: Path) -> Provenance | None:
        return rollouts.provenance(transcript)

    def fork(self, saved: SavedTranscript, directory: Path, env: Environment) -> Fork:
        native_id, path = rollouts.write_fork(saved, directory, env)
        # Left to itself, Codex would go back to the folder of the last recorded turn.
        return Fork(native_id, path, ("-C", str(directory), *self.resume_arguments(native_id)))

    def resume_arguments(self, native_id: str) -> tuple[str, ...]:
        return ("resume", native_id)


ADAPTER = Codex()
