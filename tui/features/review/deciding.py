"""Accepting and rejecting what is under the cursor, and taking that back."""

from collections.abc import Iterable
from functools import partial

from turntree.core.model.errors import TurntreeError
from turntree.core.model.review import Commits, Part, ReviewHunk
from turntree.core.text import plural

from ...base.threads import off_thread
from .decisions import Accept, Commit, Decision, History, Reject, Resolve
from .state import END, Position, RowKind, ShownFile
from .view import ReviewView


class Deciding:
    def __init__(self, view: ReviewView, history: History) -> None:
        self._view, self._state, self._queue = view, view.state, view.queue
        self._done, self._undone = history.done, history.undone
        self.decided = 0
        """How many hunks have been accepted or rejected here."""

    async def action_accept(self) -> None:
        await self._decide(Accept)

    async def action_reject(self) -> None:
        await self._decide(Reject)

    async def _decide(self, kind: type[Accept | Reject]) -> None:
        at = await self._view.position()
        if at.path is None:
            self._view.refuse("There is no hunk here.")
            return
        shown = self._state.files[at.path]
        if self._view.pane.selecting:
            await self._decide_lines(kind, shown)
            return
        hunks = shown.undecided if at.kind is RowKind.FILE else [at.hunk]
        if ids := [hunk.id for hunk in hunks if hunk and hunk in shown.undecided]:
            if self._refuse_unseen(filter(None, hunks)):
                return
            decision = kind([Part(id) for id in ids], [at.path], self._state.session, _start_of(at))
            if isinstance(decision, Reject):  # only a hunk's own header warns of that
                decision.uncertain = at.hunk is not None
            following = self._state.next_undecided(at.path, ids[-1]) or END
            await self._decide_hunks(decision, {at.path: set(ids)}, following)
        elif at.hunk or (shown.hunks and at.kind is RowKind.FILE):
            self._view.refuse("That is rejected already.")
        else:
            self._view.refuse("There is no hunk here.")

    def _is_unseen(self, hunk: ReviewHunk) -> bool:
        return self._view.arrivals.came_after(hunk, self._view.app.last_seen)

    def _refuse_unseen(self, hunks: Iterable[ReviewHunk]) -> bool:
        displaced = self._view.arrivals.cursor_displaced > self._view.app.last_seen
        if unseen := displaced or any(map(self._is_unseen, hunks)):
            self._view.refuse("This has just changed. Read it, and press the key again.")
        return unseen

    async def action_resolve(self) -> None:
        if comment := (await self._view.position()).comment:
            await self._queue.run(partial(self._store, Resolve(comment)))

    async def action_accept_all(self) -> None:
        at = await self._view.position()
        hunks = {
            path: seen
            for path, each in self._state.files.items()
            if (seen := {hunk.id for hunk in each.undecided if not self._is_unseen(hunk)})
        }
        parts = [Part(id) for ids in hunks.values() for id in sorted(ids)]
        if unseen := self._state.left - len(parts):
            self._view.refuse(f"Left {plural(unseen, 'hunk')} that had only just come.")
        if parts:
            decision = Accept(parts, hunks, self._state.session, _start_of(at))
            await self._decide_hunks(decision, hunks, END)
        elif not unseen:
            self._view.refuse("Nothing is left to accept.")

    async def _decide_hunks(
        self, decision: Decision, hunks: dict[str, set[str]], following: Position
    ) -> None:
        """Show the decision at once, and store it in the background."""
        self._state.mark(hunks, accepted=isinstance(decision, Accept))
        self.decided += decision.hunks
        self._queue.submit(partial(self._store, decision))
        await self._view.show(following)

    async def _decide_lines(self, kind: type[Accept | Reject], shown: ShownFile) -> None:
        """What is left of the hunks is known only once this is stored, so the next key waits."""
        selected, chosen = self._view.pane.selected(), dict[str, list[int]]()
        for at in selected:
            if at.hunk and at.change is not None and at.hunk in shown.undecided:
                chosen.setdefault(at.hunk.id, []).append(at.change)
        if not chosen:
            self._view.refuse("No changed line is selected.")
            return
        if self._refuse_unseen(hunk for hunk in shown.hunks if hunk.id in chosen):
            return
        sizes = {hunk.id: hunk.added + hunk.removed for hunk in shown.hunks}
        parts = [Part(id, () if len(at) == sizes[id] else tuple(at)) for id, at in chosen.items()]
        decision = kind(parts, [shown.path], self._state.session, selected[0])
        if isinstance(decision, Reject):
            decision.uncertain = True
        following = self._state.next_undecided(shown.path, parts[-1].hunk) or END
        if self._has_changes_after(shown, parts[-1]):
            following = self._view.pane.next_change() or following
        self._view.pane.toggle_selection()
        self.decided += decision.hunks
        self._view.return_to = following
        await self._queue.run(partial(self._store, decision))

    @staticmethod
    def _has_changes_after(shown: ShownFile, part: Part) -> bool:
        size = next(hunk.added + hunk.removed for hunk in shown.hunks if hunk.id == part.hunk)
        return bool(part.lines) and max(part.lines) + 1 < size

    async def _store(self, decision: Decision) -> None:
        try:
            await self._apply(decision)
        except Exception:
            self.decided -= decision.hunks
            self._queue.reload(look=True)  # which brings its hunks back
            raise
        self._done.append(decision)
        self._undone.clear()

    async def _apply(self, decision: Decision) -> None:
        for warning in await off_thread(decision.apply, self._view.project):
            self._view.app.tell(warning, warning=True)
        if decision.changes_files:
            self._queue.reload(look=True)

    def committed(self, commits: Commits) -> None:
        self._done.append(Commit(self._view.project, len(commits.commits)))
        self._undone.clear()
        self._queue.reload(look=True)

    def why_not_undo(self) -> str | None:
        return None if self._done or self._queue.storing else "Nothing has been decided here."

    def why_not_redo(self) -> str | None:
        return None if self._undone or self._queue.storing else "Nothing has been undone here."

    async def action_undo(self) -> None:
        await self._queue.run(self._undo)

    async def action_redo(self) -> None:
        await self._queue.run(self._redo)

    async def _undo(self) -> None:
        if not self._done:
            return
        decision = self._done.pop()
        try:
            await off_thread(decision.undo, self._view.project)
        except TurntreeError:
            # It may work once the agent stops. Otherwise it would block all those before it.
            if self._view.active:
                self._done.append(decision)
            raise
        self._undone.append(decision)
        self.decided = max(self.decided - decision.hunks, 0)  # it may be from an earlier visit
        self._view.return_to = decision.at
        self._queue.reload(look=decision.changes_files)
        self._view.app.tell(f"Undid {decision.words}.")

    async def _redo(self) -> None:
        if not self._undone:
            return
        decision = self._undone.pop()
        await self._apply(decision)
        self._done.append(decision)
        self.decided += decision.hunks
        self._view.app.tell(f"Redid {decision.words}.")


def _start_of(at: Position) -> Position:
    return Position(RowKind.HUNK, at.path, at.hunk, at.hunk.line) if at.hunk else at
