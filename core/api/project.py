"""A project's timeline: reading it, adding checkpoints, and restoring them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import replace

from ..db import sessions
from ..db.activity import open_agents
from ..db.branches import branches_of
from ..db.checkpoints import checkpoints_of
from ..db.conversations import messages_at
from ..features.access import AnyPath, Paths
from ..features.record.client import open_folder, snapshot_of
from ..features.record.requests import SaveState, TakeCheckpoint
from ..features.restore.requests import Restore, Reverse
from ..model.blame import BlamedLine
from ..model.checking import checked
from ..model.errors import RefusedError
from ..model.events import EVENT_TYPES, AnyEvent, Event
from ..model.home import Home
from ..model.open_agents import OpenAgent
from ..model.records import Branch, Checkpoint, Message
from ..model.reports import (
    CheckpointResult,
    Comparison,
    Diff,
    Extent,
    OnProgress,
    Resolution,
    Restoration,
    Scope,
    SessionSummary,
    State,
    StorageFigures,
)
from ..model.review import Comment, Commits
from ..model.waiting import Sent
from ..protocol.client import Client
from ..protocol.requests import Status, Subscribe
from .access import price_calls
from .driving import Driving
from .reviewing import Reviewing


class Subscription:
    """Events as they happen. Iterating blocks; `close` ends it, from any thread."""

    def __init__(self, client: Client, types: tuple[str, ...]) -> None:
        for each in types:
            if each not in EVENT_TYPES:  # an unknown type would block for ever
                hint = f"The types are: {', '.join(EVENT_TYPES)}."
                raise RefusedError(f"There is no event of the type {each!r}.", hint)
        client.call(Status())
        self._types = types
        self._exchange = client.open(Subscribe())
        self._updates = iter(self._exchange)
        next(self._updates, None)  # the daemon confirms that no later event will be missed

    def __iter__(self) -> Iterator[Event]:
        events = (msgspec.convert(update, AnyEvent) for update in self._updates)
        return (event for event in events if not self._types or event.type in self._types)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._exchange.close()


@checked
class Project(Driving, Reviewing):
    """The project that holds `directory`. Safe to share between threads.

    Wherever a checkpoint is named, a unique prefix of its id will do, as will a branch's name
    for its tip, and `@` for the current position. Every call sees the work of all hooks that
    have returned, or gives a `RuntimeWarning` if the daemon is too busy.
    """

    def __init__(self, directory: str | Path = ".", *, home: str | Path | None = None) -> None:
        chosen = Home(Path(home).expanduser().resolve()) if home else Home.default()
        self._access = open_folder(Path(directory).expanduser(), chosen)

    @property
    def root(self) -> Path:
        return self._access.root

    def settle(self) -> bool:
        """Wait until pending checkpoints are readable. Returns False on a timeout."""
        return self._access.settle()

    def subscribe(self, *types: str) -> Subscription:
        """Events from every project, as they happen: those of these types, or else all."""
        return Subscription(self._access.client, types)

    def sessions(self, *, everywhere: bool = False) -> list[SessionSummary]:
        """The project's sessions, or with `everywhere` all: waiting ones, then the latest."""
        price_calls(self)
        return sessions.summaries(self._access.reader, None if everywhere else self._access.project)

    def open_agents(self) -> list[OpenAgent]:
        """The sessions of every project that are not closed, the longest wait first."""
        self._access.catch_up()
        return open_agents(self._access.reader)

    def session(self, id: str) -> SessionSummary:
        price_calls(self)
        reader = self._access.reader
        return sessions.summary(reader, sessions.find_session(reader, id).id)

    def log(self, session: str | None = None) -> list[Checkpoint]:
        """The project's checkpoints, or one session's, oldest first."""
        if session is not None:
            return checkpoints_of(self._access.reader, "session", self._access.session(session).id)
        self._access.catch_up()
        return checkpoints_of(self._access.reader, "project", self._access.project)

    def branches(self) -> list[Branch]:
        self._access.catch_up()
        return branches_of(self._access.reader, self._access.project)

    def current(self) -> Checkpoint | None:
        """The checkpoint that the next one will follow."""
        return self._access.current()

    def load(self, id: str) -> Checkpoint:
        return self._access.find(id)

    def messages(self, id: str, *, last: int | None = None) -> list[Message]:
        """The conversation as it stood at a checkpoint."""
        return messages_at(self._access.reader, self.load(id), last)

    def diff(self, old: str, new: str | None = None) -> Diff:
        """What changed from one checkpoint to another, or to the files as they are now."""
        from ..objects.diff import summarise  # pygit2 is slow to import
        from ..workspace.ignored_files import changes_between

        before, after = snapshot_of(self._access, old), snapshot_of(self._access, new)
        return summarise(changes_between(self._access.store, before, after))

    def compare(self, old: str, new: str) -> Comparison:
        """The files, messages and state keys that differ between two checkpoints."""
        from ..features.record.states import key_changes

        before, after = ({each.id: each for each in self.messages(id)} for id in (old, new))
        return Comparison(
            files=self.diff(old, new),
            messages_added=tuple(each for each in after.values() if each.id not in before),
            messages_removed=tuple(each for each in before.values() if each.id not in after),
            state=key_changes(self.state(old).state, self.state(new).state),
        )

    def state(self, id: str) -> State:
        """The state and metadata that a checkpoint was given. Each is None if it was given none."""
        from ..features.record.states import load_state

        return load_state(self._access.reader, self.load(id))

    def storage(self) -> StorageFigures:
        """The checkpoints' size in bytes as plain copies, and as stored."""
        from ..features.history.sizes import storage_figures

        access = self._access
        access.catch_up()
        if not access.project:
            return StorageFigures(0, 0, 1.0)
        return storage_figures(access.reader, access.store, access.project)

    def checkpoint(
        self,
        label: str = "",
        *,
        state: Any = None,
        metadata: Any = None,
        parent: str | None = None,
        branch: str | None = None,
        progress: OnProgress | None = None,
    ) -> CheckpointResult:
        """Take a checkpoint of the files now, with any JSON `state` and `metadata`.

        It follows `parent`, or the tip of `branch` if that exists, or else the current checkpoint.
        """
        if all(given is None for given in (state, metadata, parent, branch)):
            return self._access.call(TakeCheckpoint(label), progress)
        from ..features.record.states import state_json

        saved = state_json(state, metadata)
        follows = None if parent is None else self.load(parent).id
        request = SaveState(label=label, state=saved, parent=follows, branch=branch)
        return self._access.call(request, progress)

    def restore(
        self,
        id: str,
        paths: Paths = (),
        *,
        scope: Scope = Scope.BOTH,
        guarded: bool = False,
        git: bool = False,
        dry_run: bool = False,
        force: bool = False,
        progress: OnProgress | None = None,
    ) -> Restoration:
        """Restore a checkpoint, after saving the current state.

        With `paths`, only those files are restored, and the conversation is unchanged. `force`
        restores even while an agent is running in the folder. `guarded` also overwrites the
        guarded files that differ, and `git` puts back HEAD, branches, tags, stashes and the index.
        """
        target, chosen = self.load(id).id, self._access.relatives(paths, or_outside=True)
        env = dict(os.environ)
        request = Restore(target, chosen, scope, dry_run, force, env, guarded=guarded, git=git)
        return self._access.call(request, progress)

    def back(
        self,
        n: int = 1,
        *,
        session: str | None = None,
        guarded: bool = False,
        git: bool = False,
        dry_run: bool = False,
        force: bool = False,
        progress: OnProgress | None = None,
    ) -> Restoration:
        """Restore to just before the nth last prompt, or the nth last of one session."""
        from .back import before_prompt

        target = before_prompt(self, n, session).id
        return self.restore(
            target, guarded=guarded, git=git, dry_run=dry_run, force=force, progress=progress
        )

    def revert(
        self,
        id: str,
        paths: Paths = (),
        *,
        extent: Extent | None = None,
        resolution: Resolution | None = None,
        uncertain: bool = False,
        guarded: bool = False,
        git: bool = False,
        dry_run: bool = False,
        force: bool = False,
    ) -> Restoration:
        """Revert a step, a turn, a session or the range `"FROM..TO"`, keeping all later changes.

        Without a `resolution`, a conflict raises `ConflictError`; a dry run only lists it.
        Changes that may be the user's stay, unless `uncertain` is set. `guarded` and `git` are as
        for `restore`, for this work alone.
        """
        from . import history

        request = replace(
            history.work_named(self, "revert", id, extent),
            paths=self._access.relatives(paths, or_outside=True),
            resolution=resolution,
            uncertain=uncertain,
            guarded=guarded,
            git=git,
        )
        return history.transfer(self, request, dry_run, force)

    def pick(
        self,
        id: str,
        paths: Paths = (),
        *,
        extent: Extent | None = None,
        resolution: Resolution | None = None,
        dry_run: bool = False,
        force: bool = False,
    ) -> Restoration:
        """Apply changes from another branch or fork. The arguments are those of `revert`."""
        from . import history

        work = history.work_named(self, "pick", id, extent)
        chosen = self._access.relatives(paths, or_outside=True)
        request = replace(work, paths=chosen, resolution=resolution)
        return history.transfer(self, request, dry_run, force)

    def blame(
        self, path: AnyPath, *, at: str | None = None, ignore_whitespace: bool = False
    ) -> list[BlamedLine]:
        """Who wrote each line of a file, as it is now or at a checkpoint."""
        from . import history

        return history.blame(self, path, None if at is None else self.load(at), ignore_whitespace)

    def comment(
        self, path: AnyPath, text: str, *, line: int | None = None, last_line: int | None = None
    ) -> Comment:
        """Comment on a line, on the lines up to `last_line`, or on the whole file."""
        from . import comments

        return comments.add(self, path, line, last_line, text, look=True)

    def comments(self) -> tuple[Comment, ...]:
        """The folder's comments, placed in the files as they are now."""
        from . import comments

        return comments.read(self)

    def edit_comment(self, id: str, text: str) -> Comment:
        """Change a comment's text. One that was sent becomes unsent."""
        from . import comments

        return comments.edit(self, id, text, look=True)

    def resolve_comments(self, ids: str | Iterable[str] | None = None) -> list[str]:
        """Delete these comments, or else all that have been sent. Returns their ids."""
        from . import comments

        ids = [each.id for each in self.comments() if each.sent] if ids is None else ids
        return comments.resolve(self, ids)

    def send_comments(
        self,
        *,
        session: str | None = None,
        method: str = "cli",
        allow: Sequence[str] = (),
        timeout: float | None = None,
    ) -> Sent:
        """Like `tell`, with one prompt that holds all the unsent comments."""
        from . import comments

        return comments.send(self, session, method=method, allow=allow, timeout=timeout)

    def commit(
        self,
        session: str | None = None,
        *,
        accepted: bool = False,
        by_turn: bool = False,
        with_mine: bool = False,
        message: str | None = None,
        dry_run: bool = False,
        force: bool = False,
    ) -> Commits:
        """Commit agents' changes, and nothing else, with the user's own git.

        A failing hook raises `CommitError`, which has its `output`, and leaves git as it was.
        """
        from .commit import commit

        return commit(
            self,
            session,
            accepted=accepted,
            by_turn=by_turn,
            with_mine=with_mine,
            message=message,
            dry_run=dry_run,
            force=force,
        )

    def undo(self, *, dry_run: bool = False, force: bool = False) -> Restoration:
        """Undo turntree's last change to this folder."""
        return self._access.call(Reverse("undo", dry_run, force, dict(os.environ)))

    def redo(self, *, dry_run: bool = False, force: bool = False) -> Restoration:
        """Reverse the last undo."""
        return self._access.call(Reverse("redo", dry_run, force, dict(os.environ)))
