import json
from collections.abc import Callable, Sequence
from pathlib import Path

from ...model.agents import TITLES
from ...model.config import Agent, load_config
from ...model.home import Home
from ..base import (
    Adapter,
    Environment,
    Fork,
    HookEvent,
    PastPrompt,
    Purpose,
    SavedTranscript,
    SettingsEdit,
    TranscriptParser,
)
from ..command_line import Launch
from ..driving import Dialogue, Turn
from . import hooks, plugin, sessions
from .dialogue import OpencodeDialogue
from .fork import write_fork
from .journal import JournalParser


class Opencode(Adapter):
    name = "opencode"
    title = TITLES[name]
    package = "opencode-ai"
    oldest = "1.14.34"
    install_folders = (".opencode/bin",)
    server_commands = ("serve", "web", "acp")
    prompt_commands = ("run",)
    starts_turns_while_working = True
    purposes = {
        Purpose.READ: ("read",),
        Purpose.WRITE: ("write",),
        Purpose.EDIT: ("edit", "multiedit", "patch", "apply_patch"),
        Purpose.COMMAND: ("bash",),
        Purpose.SEARCH: ("glob", "grep", "websearch", "codesearch"),
        Purpose.DECISION: ("todowrite",),
    }

    def data_folders(self, env: Environment) -> list[Path]:
        return [plugin.data_folder(env), plugin.config_folder(env)]

    def launch(
        self, program: Path, arguments: Sequence[str], env: Environment, cwd: Path, hook: str
    ) -> Launch:
        return plugin.launch(program, arguments, env, hook)

    def drive(self, program: Path, turn: Turn, env: Environment, cwd: Path, hook: str) -> Dialogue:
        return OpencodeDialogue(program, turn, env, cwd, hook)

    def stop_reply(self, event: HookEvent, reason: str) -> bytes | None:
        return json.dumps({"stop": reason}).encode()

    def hook_settings(self, hook: str) -> str:
        return plugin.source(hook)

    def plan_setup(self, env: Environment, hook: str | None) -> SettingsEdit:
        return plugin.plan(env, hook)

    def installed_hook(self, env: Environment) -> str | None:
        return plugin.installed(env)

    def parse_hook(self, payload: bytes) -> HookEvent | None:
        return hooks.parse_hook(payload)

    def parser(self, side_file: str | None, read: Callable[[str], bytes]) -> TranscriptParser:
        return JournalParser(side_file and side_file.removesuffix(".jsonl"))

    def side_files(self, transcript: Path) -> dict[str, Path]:
        return {path.name: path for path in sorted(transcript.with_suffix("").glob("*.jsonl"))}

    def listed_prompts(self, program: Path, env: Environment, root: Path) -> list[PastPrompt]:
        return sessions.first_prompts(program, env, root)

    def fork(self, saved: SavedTranscript, directory: Path, env: Environment) -> Fork:
        configured = load_config(Home.default()).agents.get(self.name, Agent()).program
        native_id, path = write_fork(self.find(env, configured), saved, directory, env)
        return Fork(native_id, path, self.resume_arguments(native_id))

    def resume_arguments(self, native_id: str) -> tuple[str, ...]:
        return ("--session", native_id)


ADAPTER = Opencode()
