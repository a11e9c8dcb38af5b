"""The preview of a restore: choose files, conversation or both, and tick files or hunks."""

from collections.abc import Sequence
from functools import partial, partialmethod

from turntree.core.api.restoring import Choices, restore_ticked
from turntree.core.model.records import Checkpoint, Kind, short
from turntree.core.model.reports import Restoration, Scope

from ...widgets.lines import Line
from ..controller import Services
from .preview import Plan, PreviewScreen

SCOPES = {
    Scope.BOTH: "files and conversation",
    Scope.FILES: "files only",
    Scope.CONVERSATION: "conversation only",
}


class RestoreScreen(PreviewScreen):
    def __init__(self, services: Services, target: Checkpoint) -> None:
        super().__init__(services, f"Restore {short(target.id)}")
        self._target = target
        self._scope = Scope.BOTH if target.snapshot else Scope.CONVERSATION

    def plan_for(self, choices: Choices) -> Plan:
        project, id = self.services.project, self._target.id
        return partial(restore_ticked, project, id, self._scope, choices)

    def subject(self, preview: Restoration) -> str:
        when = "before" if self._target.kind is Kind.PROMPT else "after"
        return f"Go back to just {when}: {self._target.label[:400] or short(self._target.id)}"

    def options(self) -> Sequence[Line]:
        return [self.option_row("restore", SCOPES, self._scope)]

    def _choose(self, scope: Scope) -> None:
        if scope is not self._scope:
            self._scope = scope
            if scope is Scope.CONVERSATION:
                self.git.included = None
            self.load()

    def why_not_files(self) -> str | None:
        return None if self._target.snapshot else "Only the conversation is known here."

    why_not_both = why_not_files

    def why_not_conversation(self) -> str | None:
        return None if self._target.conversation else "This checkpoint has no conversation."

    action_both = partialmethod(_choose, Scope.BOTH)
    action_files = partialmethod(_choose, Scope.FILES)
    action_conversation = partialmethod(_choose, Scope.CONVERSATION)
