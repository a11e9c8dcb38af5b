"""Taking sessions to other machines and other readers.

Whatever leaves is prepared first, so that what a scan found can be shown before it is sent.
"""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum, auto
from pathlib import Path

from ..db.sessions import find_session
from ..db.tree import files_of, history, is_ancestor
from ..features.sharing import documents, pushes
from ..features.sharing.export import SessionExport
from ..features.sharing.gate import Gate
from ..features.sharing.gate.private_files import PrivateFiles
from ..features.sharing.outgoing import Outgoing
from ..features.sharing.remotes import Remote, cached_staging_repo, resolve_url, shown
from ..features.sharing.requests import Receive
from ..features.sharing.staging_repo import StagingRepo, is_bundle
from ..model.errors import NotFoundError, RefusedError
from ..model.records import Checkpoint, Folder, Kind, Session, short
from ..model.reports import Received, RemoteCopy
from ..objects.store import IDENTITY
from ..text import legible_name, plural, some
from ..workspace.usergit import ask
from .access import Access, OnProgress, access
from .project import Project


class Format(StrEnum):
    BUNDLE = auto()
    MARKDOWN = auto()
    PATCH = auto()

    @classmethod
    def of(cls, what: str, file: Path) -> "Format":
        if ".." in what or file.suffix.lower() in (".patch", ".mbox"):
            return cls.PATCH
        return cls.MARKDOWN if file.suffix.lower() in (".md", ".markdown") else cls.BUNDLE


def gate_of(here: Access, kept: Gate | None = None) -> Gate:
    return Gate.reusing(kept, here.reader, here.store, here.root, here.project, here.config)


def prepare_export(
    project: Project, what: str, file: Path, format: Format, progress: OnProgress
) -> Outgoing:
    """`what` is a session or, for patches, also a range `A..B` of checkpoints."""
    if str(file) == "-":
        raise RefusedError("An export goes to a file, not to standard output.", "Name the file.")
    here, file = access(project), file.absolute()
    if os.path.lexists(file):
        raise RefusedError(f"{legible_name(str(file))} already exists.", "Choose another name.")
    if not file.parent.is_dir():
        raise NotFoundError(f"There is no folder {legible_name(str(file.parent))}.")
    if format is Format.PATCH:
        return _patches(project, what, file)
    session = _own_session(here, what)
    gate = gate_of(here)
    if format is Format.MARKDOWN:
        return _markdown(here, session, gate, file)
    export = SessionExport(here.reader, here.store, gate, [session])
    export.inspect(progress)

    def send(redact: bool) -> bool:
        with _temporary_staging_repo() as staging_repo, _draft_of(file) as draft:
            staging_repo.bundle(
                staging_repo.commit(export.write(staging_repo.store, redact, {})), draft
            )
        return True

    return _outgoing(export, gate, str(file), send)


def import_bundle(project: Project, file: Path) -> Received:
    here = access(project)
    if file.is_dir() or not is_bundle(file):
        hint = "`turntree export` writes one."
        raise RefusedError(f"{legible_name(str(file))} is not a bundle.", hint)
    with _temporary_staging_repo() as staging_repo:
        commit = staging_repo.unbundle(file, here.config.sharing.max_mb)
        return here.call(Receive(staging_repo=str(staging_repo.store.path), commits=[commit]))


@contextmanager
def prepare_push(
    project: Project, remote: str | None, names: Sequence[str], space: str, progress: OnProgress
) -> Iterator[Outgoing]:
    """The named sessions, or all of the project's."""
    here = access(project)
    sessions = [_own_session(here, name) for name in names] or here.reader.where(
        Session, "project = ? ORDER BY rowid", here.project
    )
    if not sessions:
        raise RefusedError("Nothing is recorded here, so there is nothing to push.")
    with _connected(here, remote, space) as (url, far):
        gate = gate_of(here)
        export = SessionExport(here.reader, here.store, gate, sessions, far.objects())
        export.inspect(progress)

        def send(redact: bool) -> bool:
            sent = far.push(export.write(far.staging_repo.store, redact, far.pushed_before()))
            pushes.note_push(here.store.path, RemoteCopy(shown(url), far.ref), export.paths)
            return sent

        yield _outgoing(export, gate, shown(url), send)


def pull(project: Project, remote: str | None, space: str) -> Received:
    here = access(project)
    with _connected(here, remote, space) as (url, far):
        if not far.heads:
            raise NotFoundError(
                f"No sessions have been pushed to {shown(url)} in the space '{space}'."
            )
        return here.call(
            Receive(staging_repo=str(far.staging_repo.store.path), commits=far.others())
        )


def last_remote(project: Project) -> str:
    """What `push` and `pull` use if none is named, without its credentials. Empty if unknown."""
    here = access(project)
    return shown(_remembered(_staging_repo_path(here, here.root)) or "")


def remote_copies(here: Access, paths: Sequence[str]) -> tuple[RemoteCopy, ...]:
    """The refs on remotes that have these files or folders, as of the last push or pull."""
    copies = list(pushes.pushed(here.store.path, paths))
    for folder in here.reader.all(Folder, project=here.project):
        path = _staging_repo_path(here, folder.root)
        if path.exists() and (url := _remembered(path)):
            with cached_staging_repo(path) as staging_repo:
                copies += pushes.fetched(staging_repo, shown(url), paths)
    named = {(copy.url, Path(copy.ref).name) for copy in copies if "*" not in copy.ref}
    vague = {c for c in copies if "*" in c.ref and (c.url, Path(c.ref).name) in named}
    return tuple(copy for copy in dict.fromkeys(copies) if copy not in vague)


def keep_masking(here: Access, paths: Sequence[str]) -> None:
    """Call it before these are purged, for their values in conversations to stay private."""
    private = PrivateFiles(here.reader, here.store, here.root, here.project, here.config)
    private.note_before_purging(tuple(paths))


def _outgoing(
    export: SessionExport, gate: Gate, destination: str, send: Callable[[bool], bool]
) -> Outgoing:
    count = sum(len(records.checkpoints) for records in export.sessions)
    summary = (
        f"{plural(len(export.sessions), 'session')} with {plural(count, 'checkpoint')}: "
        "files, conversations and run context"
    )
    ids = tuple(records.session.id for records in export.sessions)
    return Outgoing.of(gate, summary, destination, ids, send)


def _markdown(here: Access, session: Session, gate: Gate, file: Path) -> Outgoing:
    # An agent may still be writing, and only what was scanned may leave.
    plain, masked = (documents.markdown(here.reader, session, gate, each) for each in (False, True))
    return Outgoing.of(
        gate,
        f"Session {short(session.id)} as Markdown",
        str(file),
        (session.id,),
        lambda redact: _create(file, (masked if redact else plain).encode()),
    )


def _patches(project: Project, what: str, file: Path) -> Outgoing:
    here = access(project)
    start, tip = _range(project, what)
    identity = (ask(here.root, "var", "GIT_AUTHOR_IDENT") or b"").decode(errors="replace")
    author = identity[: identity.rfind(">") + 1] or IDENTITY
    checkpoints, gate = history(here.reader, tip, start), gate_of(here)
    span = f"from {short(start.id)} to {short(tip.id)}"

    def mails(redact: bool) -> list[bytes]:
        arguments = here.reader, here.store, files_of(start), checkpoints, author, gate, redact
        if series := list(documents.patches(*arguments)):
            return series
        if names := {*gate.withheld, *(leak.file for leak in gate.findings() if leak.file)}:
            raise RefusedError(f"All that changed {span} stays behind: {some(sorted(names))}.")
        raise RefusedError(f"No file changed {span}.")

    summary = f"{plural(len(mails(False)), 'patch', 'patches')} {span}"
    return Outgoing.of(
        gate,
        summary,
        str(file),
        (tip.session,),
        lambda redact: _create(file, b"".join(mails(redact))),
    )


def _range(project: Project, what: str) -> tuple[Checkpoint, Checkpoint]:
    reader = access(project).reader
    first, dots, last = what.partition("..")
    if dots:
        start, tip = project.load(first), project.load(last or "@")
        if not is_ancestor(reader, start, tip):
            raise RefusedError(f"{short(tip.id)} does not descend from {short(start.id)}.")
        return start, tip
    own = project.log(_own_session(access(project), what).id)
    if not own:
        raise RefusedError(f"Session {what} has no checkpoints.")
    tip = next((each for each in reversed(own) if each.kind is not Kind.SAFETY), own[-1])
    return next(each for each in own if is_ancestor(reader, each, tip)), tip


def _own_session(here: Access, name: str) -> Session:
    session = find_session(here.reader, name)
    if session.project != here.project:
        raise RefusedError(
            f"Session {short(session.id)} belongs to another project.", "Run this in its folder."
        )
    return session


@contextmanager
def _connected(here: Access, remote: str | None, space: str) -> Iterator[tuple[str, Remote]]:
    """A folder remembers the remote that it last used, and never guesses one."""
    path = _staging_repo_path(here, here.root)
    url = _remembered(path)
    if remote is not None:
        url = resolve_url(here.root, remote)
    if url is None:
        raise RefusedError("No remote is known yet.", "Name one: a URL, a path, or `origin`.")
    here.home.create()
    with cached_staging_repo(path) as staging_repo:
        far = Remote(staging_repo, url, space, here.project)
        if here.project not in far.heads:
            pushes.forget_pushes(here.home.store(here.project), RemoteCopy(shown(url), far.ref))
        yield url, far
    path.with_suffix(".remote").write_bytes(os.fsencode(url))


def _staging_repo_path(here: Access, root: Path | str) -> Path:
    return here.home.staging_repos / f"{hashlib.sha256(os.fsencode(root)).hexdigest()[:16]}.git"


def _remembered(staging_repo: Path) -> str | None:
    memory = staging_repo.with_suffix(".remote")
    return os.fsdecode(memory.read_bytes()) if memory.exists() else None


@contextmanager
def _temporary_staging_repo() -> Iterator[StagingRepo]:
    with tempfile.TemporaryDirectory(prefix="turntree-staging-") as scratch:
        yield StagingRepo(Path(scratch, "staging.git"))


@contextmanager
def _draft_of(file: Path) -> Iterator[Path]:
    """The file appears whole or not at all, and readable by its owner alone."""
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".turntree-") as scratch:
        draft = Path(scratch, "draft")
        yield draft
        draft.chmod(0o600)
        if os.path.lexists(file):
            raise RefusedError(f"{legible_name(str(file))} has appeared in the meantime.")
        draft.rename(file)


def _create(file: Path, data: bytes) -> bool:
    with _draft_of(file) as draft:
        draft.write_bytes(data)
    return True
