"""Exporting, pushing and pulling."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from turntree.core.model import short
from turntree.core.text import plural

from ..jobs import off_thread
from ..terminal import hand_over
from .base import Controller

if TYPE_CHECKING:
    from turntree.core.api.sharing import Outgoing

FINDINGS_SHOWN = 8


class Sharing(Controller):
    SCOPES = ("sharing",)

    why_not_export = Controller.needs_checkpoint

    async def action_export(self) -> None:
        session = self.screen.navigation.view.session or self.selected.session
        # Beside the project, where it will not be recorded as one of its files.
        file = self.project.root.parent / f"{self.project.root.name}-{short(session)}.bundle"
        await self.ask(
            "Export to a .bundle, .md or .patch file",
            lambda name: self.spawn(partial(self._prepare, session, name)),
            str(file),
            "The file to write",
        )

    async def _prepare(self, session: str, name: str) -> None:
        from turntree.core.api.sharing import Format, prepare_export

        from ..screens.dialogs import Confirm

        file = self.project.root / Path(name).expanduser()
        self.app.tell("Scanning for secrets...")
        outgoing = await off_thread(
            prepare_export, self.project, session, file, Format.of(session, file), lambda _: None
        )
        send = partial(self.spawn, partial(self._send, outgoing))
        await self.app.push_screen(Confirm("Export", _preview(outgoing), send))

    async def _send(self, outgoing: "Outgoing") -> None:
        await off_thread(outgoing.send, True)
        self.app.tell(f"Written to {outgoing.destination}.")

    async def action_push(self) -> None:
        await self._through_the_command("push")

    async def action_pull(self) -> None:
        await self._through_the_command("pull")

    async def _through_the_command(self, verb: str) -> None:
        """git may need the terminal, to ask for a passphrase."""

        def run(remote: str) -> None:
            command = [sys.executable, "-P", "-m", "turntree.cli", verb]
            with self.app.reporting():
                arguments = [*command, "--", remote] if remote else command
                if hand_over(self.app, arguments, self.project.root) == 0:
                    self.app.tell(f"The {verb} is done.")
            self.screen.live.refresh()

        await self.ask(f"{verb.capitalize()}: which git remote?", run, "", "Empty for the last one")


def _preview(outgoing: "Outgoing") -> str:
    lines = [outgoing.summary, f"To: {outgoing.destination}", ""]
    if not outgoing.findings:
        return "\n".join([*lines, "The scan found no secrets."])
    lines.append(f"{plural(len(outgoing.findings), 'possible secret')} will be masked:")
    lines += [f"  {f.kind}  {f.hint}  in {f.where}" for f in outgoing.findings[:FINDINGS_SHOWN]]
    if len(outgoing.findings) > FINDINGS_SHOWN:
        lines.append("  `turntree export --dry-run` lists the rest.")
    return "\n".join(lines)
