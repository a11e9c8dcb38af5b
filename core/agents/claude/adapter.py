from collections.abc import Callable, Sequence
from pathlib import Path

from ...model import Method
from ..base import (
    Environment,
    Fork,
    HookEvent,
    Launch,
    Provenance,
    Purpose,
    SavedTranscript,
    TranscriptParser,
)
from ..driving import Dialogue, Turn
from ..hook_settings import SettingsFileAdapter
from ..registry import TITLES
from . import folders, hooks, replies
from .dialogue import ClaudeDialogue, sdk_python
from .fork import write_fork
from .launch import keep_out, launch
from .transcript import ClaudeParser


class ClaudeCode(SettingsFileAdapter):
    name = "claude"
    title = TITLES[name]
    package = "@anthropic-ai/claude-code"
    install_folders = (".claude/local",)
    obeys_hooks = True
    settings = hooks.SETTINGS
    purposes = {
        Purpose.READ: ("Read", "NotebookRead"),
        Purpose.WRITE: ("Write",),
        Purpose.EDIT: ("Edit", "MultiEdit", "NotebookEdit"),
        Purpose.COMMAND: ("Bash", "PowerShell"),
        Purpose.SEARCH: ("Glob", "Grep", "WebSearch"),
        Purpose.DECISION: ("TodoWrite", "TaskCreate", "ExitPlanMode"),
    }

    def data_folders(self, env: Environment) -> list[Path]:
        return [folders.config_folder(env)]

    def launch(
        self, program: Path, arguments: Sequence[str], env: Environment, cwd: Path, hook: str
    ) -> Launch:
        return launch(program, arguments, env, cwd, hook)

    def keep_out(self, launch: Launch, folders: Sequence[Path]) -> Launch:
        return keep_out(launch, folders)

    def find_for(self, method: Method, env: Environment, configured: str | None) -> Path:
        return sdk_python() if method is Method.API else self.find(env, configured)

    def drive(self, program: Path, turn: Turn, env: Environment, cwd: Path, hook: str) -> Dialogue:
        return ClaudeDialogue(program, turn, env, cwd, hook)

    def stop_reply(self, event: HookEvent, reason: str) -> bytes | None:
        return replies.stop_reply(event, reason)

    def steer_reply(self, event: HookEvent, text: str) -> bytes | None:
        return replies.steer_reply(event, text)

    def settings_file(self, env: Environment) -> Path:
        return folders.settings_file(env)

    def setup_notes(self, env: Environment) -> tuple[str, ...]:
        path = self.settings_file(env)
        note = f"disableAllHooks is set in {path}, so nothing is recorded until it is removed."
        return (note,) if self.settings.load(path).get("disableAllHooks") else ()

    def parse_hook(self, payload: bytes) -> HookEvent | None:
        return hooks.parse_hook(payload)

    def parser(self, side_file: str | None, read: Callable[[str], bytes]) -> TranscriptParser:
        return ClaudeParser(side_file, read)

    def side_files(self, transcript: Path) -> dict[str, Path]:
        return folders.side_files(transcript)

    def past_transcripts(self, env: Environment) -> list[Path]:
        return sorted(folders.config_folder(env).glob("projects/*/*.jsonl"))

    def provenance(self, transcript: Path) -> Provenance | None:
        return folders.provenance(transcript)

    def fork(self, saved: SavedTranscript, directory: Path, env: Environment) -> Fork:
        path = write_fork(saved, directory, env)
        return Fork(path.stem, path, self.resume_arguments(path.stem))

    def resume_arguments(self, native_id: str) -> tuple[str, ...]:
        return ("--resume", native_id)


ADAPTER = ClaudeCode()
