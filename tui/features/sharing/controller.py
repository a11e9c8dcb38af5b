"""Exporting and importing, pushing and pulling."""

import json
from functools import partial, partialmethod
from typing import TYPE_CHECKING

import msgspec

from turntree.core.api import Kind, browsing
from turntree.core.api.browsing import View
from turntree.core.model.records import short
from turntree.core.model.reports import Received

from ...base import formats
from ...base.app import background
from ..controller import Controller

if TYPE_CHECKING:
    from turntree.core.api.sharing import Outgoing

FORMATS = """\
The name's ending chooses what is written:
  .bundle  files and conversations, to carry on elsewhere
  .md      the conversation, to read
  .patch   {}, for `git am`"""


class SharingController(Controller):
    SCOPES = ("sharing",)

    why_not_export = Controller.needs_checkpoint

    async def action_export(self) -> None:
        from ...widgets.forms import Field, Form

        session = self.selection.view.session or self.selected.session
        mark, span = self.timeline.mark, None
        if mark and mark.id != self.selected.id:
            ends = sorted((mark, self.selected), key=lambda each: each.seq)
            span = "..".join(short(each.id) for each in ends)

        label = FORMATS.format(f"the steps of {span}" if span else "its steps")
        # Beside the project, where it will not be recorded as one of its files.
        file = f"../{self.project.root.name}-{short(session)}.{'patch' if span else 'bundle'}"
        heading, export = f"Export session {short(session)}", partial(self._prepare, session, span)
        await self.app.push_screen(Form(heading, export, Field(label, file)))

    @background()
    async def _prepare(self, session: str, span: str | None, name: str) -> None:
        from turntree.core.api.sharing import Format, prepare_export

        from .screen import OutgoingScreen

        file = self.typed_path(name)
        format = Format.of(session, file)
        what = span if span and format is Format.PATCH else session
        prepare = partial(prepare_export, self.project, what, file, format)
        outgoing = await self.work.during("Scanning for secrets", prepare)
        await self.app.push_screen(OutgoingScreen(outgoing, partial(self._send, outgoing)))

    @background()
    async def _send(self, outgoing: "Outgoing", redact: bool) -> None:
        await self.work.during("Exporting", lambda _: outgoing.send(redact))
        place = formats.place(outgoing.destination)
        self.app.tell(f"Written to {place}.{outgoing.outcome(redact)}")

    async def action_import_bundle(self) -> None:
        from ...widgets.forms import Field, Form

        label = "A bundle that was exported elsewhere. No file of the project is changed."
        field = Field(label, hint="Such as: ~/session.bundle")
        await self.app.push_screen(Form("Import a bundle", self._receive, field))

    @background()
    async def _receive(self, name: str) -> None:
        from turntree.core.api.sharing import import_bundle

        receive = partial(import_bundle, self.project, self.typed_path(name))
        self._show(await self.work.during("Importing", lambda _: receive()))

    def _show(self, received: Received) -> None:
        if not received.checkpoints:
            self.app.tell(received.words)
            return
        key = self.app.keymap.key("history.restore")
        self.app.tell(f"{received.words}\n{key} brings the files and conversation of any.")
        session = received.sessions[-1]
        self.selection.following = False
        latest = browsing.latest_checkpoint(self.project, session, but=Kind.SAFETY)
        self.selection.show(View(session), latest)
        self.signals.refresh.emit()

    def why_not_push(self) -> str | None:
        return None if self.timeline.listing.project else "Nothing has been recorded yet."

    async def _ask_for_remote(self, verb: str, heading: str) -> None:
        from turntree.core.api.sharing import last_remote

        from ...widgets.forms import Field, Form

        last = last_remote(self.project)

        def exchange(remote: str, space: str, sessions: str = "") -> None:
            options = [f"--space={space}"] * bool(space)
            options += (f"--session={name}" for name in sessions.replace(",", " ").split())
            self._exchange(verb, *options, "--", *[remote] * (remote != last))

        label = "A git remote: a name, a URL or a path. Its branches are not touched."
        fields = [
            Field(label, last, "Such as: origin"),
            Field("A space keeps projects apart that share one remote.", hint="default"),
        ]
        if verb == "push":
            fields.append(Field("Only these sessions, by their ids.", hint="All of them"))
        await self.app.push_screen(Form(heading, exchange, *fields))

    action_push = partialmethod(_ask_for_remote, "push", "Push this project's sessions")
    action_pull = partialmethod(_ask_for_remote, "pull", "Pull other machines' sessions")

    def _exchange(self, verb: str, *arguments: str) -> None:
        """Run push or pull in the terminal, since git may ask for a passphrase."""
        note = f"\nturntree {verb}"
        done = self.work.run_turntree(verb, "--json", *arguments, note=note, capture=True)
        if done.returncode:
            return
        report = json.loads(done.stdout)
        if verb == "pull":
            self._show(msgspec.convert(report, Received))
        else:
            where = formats.place(report["to"])
            self.app.tell(f"Pushed to {where}." if report["sent"] else f"{where} is up to date.")
