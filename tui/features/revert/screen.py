"""The preview of a revert or a pick: choose a step, turn or session, and resolve conflicts."""

from collections.abc import Sequence
from functools import partial, partialmethod

from msgspec.structs import replace

from turntree.core.api import browsing
from turntree.core.api.history import transfer
from turntree.core.api.restoring import Choices, with_choices
from turntree.core.model.records import Checkpoint, short
from turntree.core.model.reports import Extent, Resolution, Restoration, Transfer
from turntree.core.text import legible_name, plural

from ...base.app import app_of, glyphs, ink
from ...widgets.lines import Line, Part
from ..controller import Services
from ..restore.preview import Plan, PreviewScreen

EXTENTS = {Extent.STEP: "this step", Extent.TURN: "whole turn", Extent.SESSION: "whole session"}
LISTED_CONFLICTS = 2


class TransferScreen(PreviewScreen):
    SCOPES = ("transfer", *PreviewScreen.SCOPES)

    def __init__(self, services: Services, request: Transfer) -> None:
        self._target = browsing.find(services.project, Checkpoint, request.target)
        self._request = request
        super().__init__(services, f"{request.kind.capitalize()} {_name(request)}")

    def plan_for(self, choices: Choices) -> Plan:
        return partial(transfer, self.services.project, with_choices(self._request, choices))

    def _undecided(self) -> str | None:
        conflicts = set(self.preview.conflicts if self.preview else ())
        if ticked := self.diff.selection():
            conflicts &= {*ticked[0], *ticked[1]}
        if self._request.resolution or not conflicts:
            return None
        keys = ", ".join(app_of(self).keymap.key(f"transfer.{each}") for each in Resolution)
        return f"Decide the conflicts first ({keys}), or untick those files."

    def _nothing_chosen(self) -> str | None:
        preview, key = self.preview, app_of(self).keymap.key
        if not (preview and self.changes_nothing(preview)):
            return None
        if not self.why_not_uncertain():
            return f"All of it may be yours. {key('transfer.uncertain')} ticks it."
        if self.git.is_offered:
            return f"Nothing is ticked. {key('git.include')} takes back what it did in git."
        if self.guarded.differing:
            return f"Nothing is ticked. {key('tick.tick_differing')} ticks the files that differ."
        return "Nothing is ticked." if self.guarded.returning else "None of it can be taken back."

    def why_not_yet(self) -> str | None:
        return self._undecided() or self._nothing_chosen() or super().why_not_yet()

    def _effects(self, preview: Restoration) -> list[Part]:
        if self.diff.selection() is not None:
            return [(f"{self._request.kind}s only what is ticked", ink(self).warning)]
        if self._undecided():
            return [("both sides are shown below", ink(self).muted)]
        return super()._effects(preview)

    def _notes(self, preview: Restoration) -> dict[str, str]:
        doubted = dict.fromkeys(
            preview.uncertain if self._request.uncertain else (), "may be yours"
        )
        return doubted | dict.fromkeys(preview.conflicts, "conflict")

    def options(self) -> Sequence[Line]:
        extent = self._request.extent
        lines = [] if self.why_not_step() else [self.option_row("transfer", EXTENTS, extent)]
        if not self.why_not_uncertain():
            lines.append(self._uncertain_row())
        causes = self.preview.causes if self.preview else {}
        if not causes:
            return lines
        style = ink(self).muted if self._request.resolution else ink(self).error
        words = [f"{legible_name(path)}: {cause}" for path, cause in causes.items()]
        if len(words) > LISTED_CONFLICTS + 1:
            words[LISTED_CONFLICTS:] = [plural(len(words) - LISTED_CONFLICTS, "more file")]
        lines += [([(f" {glyphs(self).failed} Conflict in {each}", style)], ()) for each in words]
        sides = {
            Resolution.MINE: "keep what is here",
            Resolution.THEIRS: f"let the {self._request.kind} win",
            Resolution.MARKERS: "write markers",
        }
        return [*lines, self.option_row("transfer", sides, self._request.resolution)]

    def _uncertain_row(self) -> Line:
        style, glyph, key = ink(self), glyphs(self), app_of(self).keymap.key("transfer.uncertain")
        box = glyph.ticked if self._request.uncertain else glyph.unticked
        return [(f" {key} ", style.key), (f" {box} also what may be yours", style.warning)], ()

    def _choose(self, **choices: Extent | Resolution | bool | None) -> None:
        request = replace(self._request, **choices)
        if request != self._request:
            if request.extent is not self._request.extent:
                self.git.included = None  # it now stands for other changes
            self._request = request
            self.load()

    def why_not_step(self) -> str | None:
        is_fixed = self._request.shown or self._request.extent not in EXTENTS
        return "Only what the diff showed can be chosen here." if is_fixed else None

    why_not_session = why_not_step

    def why_not_turn(self) -> str | None:
        in_turn = self._target and self._target.run
        return self.why_not_step() or (
            None if in_turn else "This checkpoint is not part of a turn."
        )

    action_step = partialmethod(_choose, extent=Extent.STEP, resolution=None)
    action_turn = partialmethod(_choose, extent=Extent.TURN, resolution=None)
    action_session = partialmethod(_choose, extent=Extent.SESSION, resolution=None)

    def why_not_uncertain(self) -> str | None:
        if self._request.kind != "revert":
            return "A pick brings in all of the work."
        offered = self._request.uncertain or (self.preview and self.preview.uncertain)
        return None if offered else "No change here may be yours."

    def action_uncertain(self) -> None:
        self._choose(uncertain=not self._request.uncertain)

    def why_not_mine(self) -> str | None:
        return "There is no conflict." if self.preview and not self.preview.conflicts else None

    why_not_theirs = why_not_markers = why_not_mine

    action_mine = partialmethod(_choose, resolution=Resolution.MINE)
    action_theirs = partialmethod(_choose, resolution=Resolution.THEIRS)
    action_markers = partialmethod(_choose, resolution=Resolution.MARKERS)


def _name(request: Transfer) -> str:
    if request.shown and request.paths:
        return f"{'a hunk of ' * bool(request.shown.edits)}{legible_name(request.paths[0])}"
    if request.shown:
        return request.shown.title
    return "..".join(short(id) for id in (request.since, request.target) if id)
