"""Updating the index of a project's folders from the disk, without reading its files.

A scan visits only the marked paths and the folders above them, or with `deep`, everything. It
leaves the `SnapshotWriter` files to read (`unread`) and folders to store (their `node` is None).
"""

import os
import stat
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from ..model.errors import RefusedError
from ..objects.snapshots import join
from ..text import legible_name
from . import access
from .access import stamp
from .clean_files import CleanFiles
from .coverage import HELD_OUT, Coverage, ancestors
from .databases import SIDE_SUFFIXES, is_database_on_disk, main_file
from .ignore import IGNORE_FILE, Rules, parse_patterns
from .index import KnownFolder, Scope, SnapshotWriter, Unread
from .names import EXACT
from .stat_helper import STAMP_FIELDS
from .usergit import Checkout
from .watcher import Watcher

MAX_DEPTH = 200
_MAX_IGNORE_FILE = 100 << 20  # Git's own limit.

_Items = dict[str, os.DirEntry[str]]


class Scanner:
    def __init__(self, coverage: Coverage, watcher: Watcher, writer: SnapshotWriter) -> None:
        self._root, self._coverage = coverage.root, coverage
        self._watcher, self._writer = watcher, writer
        self._checkouts = {"": Checkout(self._root)}
        self.top = KnownFolder("", checkout=self._checkouts[""])
        self.unread = 0
        """How many files the last scan found that have to be read."""
        self.deep_scans = 0
        self.visited: set[str] = set()
        """The folders whose names may have changed, for the guard to take."""
        self._marks: dict[str, dict[str, bool]] = {}
        self._clean: CleanFiles | None = None

    def mark(self, paths: Iterable[str], written: bool = False) -> None:
        """Queue paths for the next scan. With `written`, reread them even if stat is unchanged."""
        for path in paths:
            folder, _, name = path.rpartition("/")
            names = self._marks.setdefault(folder, {})
            names[name] = written or names.get(name, False)
            while folder:
                folder, _, name = folder.rpartition("/")
                names = self._marks.setdefault(folder, {})
                if name in names:
                    break
                names[name] = False

    def mark_git_changes(self) -> None:
        """Queue the paths that git has started or stopped tracking or excluding."""
        for top, checkout in self._checkouts.items():
            if (moved := checkout.refresh()) is not None and self.top.scope:
                self.mark(join(top, path) for path in [".git", *moved])

    def scan(self, deep: bool, clean: CleanFiles | None = None) -> None:
        """Give `clean` to a first scan, which then looks only at the files it cannot take."""
        self.unread = 0
        self.deep_scans += deep
        self._walk(deep, clean)
        if clean:
            self.mark(clean.take(), written=True)
            self._walk(False, None)
        self._check_count(self.top.files)

    def find(self, path: str) -> KnownFolder:
        """The innermost known folder at or above a path."""
        folder = self.top
        for name in filter(None, path.split("/")):
            if name not in folder.children:
                break
            folder = folder.children[name]
        return folder

    def is_ignored(self, path: str) -> bool:
        """Whether ignore rules exclude this path, which need not exist."""
        above = list(ancestors(path))
        folder = self.find(path.rpartition("/")[0])
        scope = folder.scope
        excluded = any(map(self._coverage.exclusion, (path, *above)))
        if not scope or folder.linked_worktree or excluded:
            return False
        if scope.checkout.tracks(_within(scope.top, path)):
            return False
        unknown = [step for step in above if len(step) > len(folder.path)]
        hidden = scope.ignored
        for step in reversed(unknown):
            hidden = hidden or self._hides(scope, step)
            if hidden and not self._coverage.may_keep_below(step):
                return True
        ignored = hidden or scope.rules.match(path, False)
        return ignored and not self._coverage.keep.has_file(path, hidden)

    def tracks_below(self, folder: str) -> bool:
        scope = self.find(folder).scope
        return bool(scope and scope.checkout.tracks_below(_within(scope.top, folder)))

    def ignored_paths(self) -> Iterator[tuple[str, bool]]:
        """Each outermost ignored path, and whether it is a folder."""
        for folder in self.top.descend():
            if folder.scope and not folder.scope.ignored:
                for name, is_folder in folder.ignored.items():
                    yield join(folder.path, name), is_folder

    def _walk(self, deep: bool, clean: CleanFiles | None) -> None:
        self._clean = clean
        if deep or self._marks:
            outermost = Scope(Rules(), self._checkouts[""], "")
            self.visited.add("")
            try:
                with access.opened(self._root, "") as descriptor:
                    self._visit(self.top, descriptor, outermost, deep)
            except FileNotFoundError:
                if os.path.exists(self._root):
                    raise
                self._clear(self.top)
        self._marks = {}

    def _visit(self, folder: KnownFolder, descriptor: int, outer: Scope, deep: bool) -> None:
        marks = self._marks.get(folder.path, {})
        self.visited.add(folder.path)
        status = os.fstat(descriptor)
        if folder.mode != stat.S_IMODE(status.st_mode):
            folder.mode, folder.node = stat.S_IMODE(status.st_mode), None
        items = None
        if deep or folder.scope is None:
            self._watcher.watch(folder.path, descriptor, status)
            items = _items(descriptor)
        # Whether a `.git` or a `.gitignore` counts depends on whether the folder is ignored.
        recheck = outer.ignored or folder.scope is None or folder.scope.ignored
        names = marks if items is None else items
        folds = self._coverage.folding != EXACT
        recheck = recheck and (items is None or folds)  # a listing shows whether they are there
        if recheck or folder.checkout or ".git" in names:
            recheck = self._find_checkout(folder, descriptor, outer) or recheck
        if folder.linked_worktree:
            self._clear(folder)
            return
        may_have_rules = folder.patterns or self._coverage.folding.case  # as in `.GitIgnore`
        if recheck or IGNORE_FILE in names or ((items is not None or folds) and may_have_rules):
            self._read_patterns(folder, descriptor, outer)
        scope = self._scope(folder, outer)
        same_scope = scope == folder.scope
        if not same_scope:
            folder.scope, folder.node = None, None
        if items is not None or not same_scope:
            check = self._names_to_check(folder, items or _items(descriptor), same_scope)
            if self._clean and not scope.top:
                check = self._clean.claim(folder, check)
            for name in check:
                self._look(folder, descriptor, scope, name, marks.get(name, False), deep=True)
        else:
            # Such a disk finds a name under any spelling, so only a listing shows that it is gone.
            listed = set(os.listdir(descriptor)) if folds else None
            for name, written in (dict.fromkeys(folder.side_files, False) | marks).items():
                if listed is None or name in listed:
                    self._look(folder, descriptor, scope, name, written, deep=written)
                else:
                    self._forget(folder, name)
                    folder.side_files.discard(name)
        folder.scope = scope
        if folder.node is None:
            listing = folder.listing
            folder.files = len(listing.entries) - len(listing.folders) + len(folder.unread)
            folder.files += sum(child.files for child in folder.children.values())

    def _names_to_check(
        self, folder: KnownFolder, items: _Items, same_scope: bool
    ) -> Collection[str]:
        """Drop deleted names, and return those to check: all of them, if the scope changed."""
        marks = self._marks.get(folder.path, {})
        listing, ignored = folder.listing, folder.ignored
        for known in (listing.entries, listing.uncovered, ignored, folder.children, folder.unread):
            if not known.keys() <= items.keys():
                for name in known.keys() - items.keys():
                    self._forget(folder, name)
        folder.side_files &= items.keys()
        again = folder.side_files | (marks.keys() & items.keys())
        return _maybe_changed(folder, items) | again if same_scope else items

    def _look(
        self, folder: KnownFolder, parent: int, scope: Scope, name: str, written: bool, deep: bool
    ) -> None:
        if name.lower() == ".git":
            return
        try:
            status = os.lstat(name, dir_fd=parent)
            if stat.S_ISDIR(status.st_mode):
                self._look_at_folder(folder, parent, scope, name, deep)
            else:
                self._look_at_file(folder, parent, scope, name, status, written)
        except OSError as error:
            self._forget(folder, name)
            folder.side_files.discard(name)
            if error.errno not in access.GONE:
                _leave_out(folder, name, access.unreadable(error))

    def _look_at_file(
        self,
        folder: KnownFolder,
        parent: int,
        scope: Scope,
        name: str,
        status: os.stat_result,
        written: bool,
    ) -> None:
        path = rule_path = join(folder.path, name)
        if name.endswith(SIDE_SUFFIXES) and (main := main_file(name)) != name:
            folder.side_files.add(name)
            if is_database_on_disk(parent, main):
                rule_path = join(folder.path, main)
        tracked = scope.checkout.tracks(_within(scope.top, rule_path))
        private = not tracked and (scope.ignored or scope.rules.match(rule_path, False))
        if private and not self._keeps(scope, rule_path):
            self._forget(folder, name)
            folder.ignored[name] = False
            return
        unchanged = not written and folder.stamps.get(name) == stamp(status)
        if unchanged and folder.listing.entries[name].private == private:
            return
        self._forget(folder, name)
        if reason := self._coverage.exclusion(path) or self._coverage.exclusion(rule_path):
            _leave_out(folder, name, reason)
            return
        in_git = tracked and status.st_mtime_ns <= scope.checkout.index_written
        folder.unread[name], folder.node = Unread(private, in_git, status.st_size), None
        self.unread += 1
        self._check_count(self.unread)

    def _look_at_folder(
        self, folder: KnownFolder, parent: int, scope: Scope, name: str, deep: bool
    ) -> None:
        path = join(folder.path, name)
        if folder.scope and name in folder.children:  # the scope has not changed
            ignored = name in folder.ignored
        else:
            ignored = scope.ignored or scope.rules.match(path, True)
        held_out = not ignored and self._coverage.is_held_out(path)
        hidden = ignored or held_out
        wanted = not hidden or self._may_hold_covered(scope, path)
        reason = HELD_OUT if held_out else None
        if wanted and (exclusion := self._coverage.exclusion(path)):
            wanted, reason = False, exclusion
        elif wanted and path.count("/") >= MAX_DEPTH:
            wanted, reason = False, f"more than {MAX_DEPTH} folders deep"
        was_held_out = folder.listing.uncovered.get(name) == HELD_OUT
        if not wanted or name not in folder.children or held_out != was_held_out:
            self._forget(folder, name)
        if reason:
            _leave_out(folder, name, reason)
        if ignored:
            folder.ignored[name] = True
        else:
            folder.ignored.pop(name, None)
        if not wanted:
            return
        child = folder.children.get(name) or folder.children.setdefault(name, KnownFolder(path))
        inner = os.open(name, access.OPEN_FOLDER, dir_fd=parent)
        try:
            self._visit(child, inner, scope._replace(ignored=True) if hidden else scope, deep)
        finally:
            os.close(inner)
            if child.node is None:
                folder.node = None

    def _keeps(self, scope: Scope, ignored_file: str) -> bool:
        on_keep_list = self._coverage.keep.has_file(ignored_file, scope.ignored)
        return on_keep_list or self._coverage.is_adopted(ignored_file)

    def _hides(self, scope: Scope, folder: str) -> bool:
        return self._coverage.is_held_out(folder) or scope.rules.match(folder, True)

    def _may_hold_covered(self, scope: Scope, folder: str) -> bool:
        inner = _within(scope.top, folder)
        return (
            self._coverage.is_above_adopted(folder)
            or self._coverage.may_keep_below(folder)
            or scope.checkout.tracks_below(inner)
            or scope.checkout.tracks(inner)
        )

    def _find_checkout(self, folder: KnownFolder, descriptor: int, outer: Scope) -> bool:
        """Update `folder.checkout`. True if a `.git` has appeared, gone or changed kind."""
        if not folder.path:
            return False
        before = folder.checkout, folder.linked_worktree
        submodule = outer.ignored and outer.checkout.tracks(_within(outer.top, folder.path))
        if (submodule or not outer.ignored) and access.status_of(descriptor, ".git"):
            if folder.checkout is None:
                folder.checkout = self._checkouts[folder.path] = Checkout(self._root / folder.path)
                folder.checkout.refresh()
        else:
            folder.checkout = None
            self._checkouts.pop(folder.path, None)
        folder.linked_worktree = bool(folder.checkout and folder.checkout.linked_worktree)
        folder.listing.repository = folder.checkout is not None
        return before != (folder.checkout, folder.linked_worktree)

    def _read_patterns(self, folder: KnownFolder, descriptor: int, outer: Scope) -> None:
        folder.patterns = ()
        if folder.checkout or not outer.ignored:
            # Like git, treat an ignore file that is a symlink or unreadable as empty.
            with suppress(PermissionError, FileNotFoundError, access.UnreadableError):
                status = os.lstat(IGNORE_FILE, dir_fd=descriptor)
                if stat.S_ISREG(status.st_mode):
                    text = access.read_file(descriptor, IGNORE_FILE, status, _MAX_IGNORE_FILE)
                    folder.patterns = parse_patterns(text)

    def _scope(self, folder: KnownFolder, scope: Scope) -> Scope:
        folder.listing.excludes = folder.checkout.excludes if folder.checkout else ()
        folder.listing.folding = folder.checkout.folding if folder.checkout else EXACT
        if folder.checkout:
            rules = Rules(folding=folder.checkout.folding)
            rules = rules.extended(folder.path, folder.checkout.excludes)
            scope = Scope(rules, folder.checkout, folder.path)
        if folder.patterns:
            return scope._replace(rules=scope.rules.extended(folder.path, folder.patterns))
        return scope

    def _forget(self, folder: KnownFolder, name: str) -> None:
        listing, child = folder.listing, folder.children.get(name)
        if child or name in listing.entries or name in listing.uncovered or name in folder.unread:
            if child:
                self._writer.remembered.update(child.stamped_blobs())
                for gone in child.descend():
                    self._watcher.forget(gone.path)
                    self._checkouts.pop(gone.path, None)
                    self._writer.skipped.pop(gone.path, None)
            folder.drop(name)
            listing.folders.pop(name, None)
            folder.children.pop(name, None)
            folder.node = None
        folder.ignored.pop(name, None)

    def _clear(self, folder: KnownFolder) -> None:
        listing = folder.listing
        for name in {*listing.entries, *listing.uncovered, *folder.children, *folder.unread}:
            self._forget(folder, name)
        folder.ignored.clear()
        folder.side_files.clear()
        folder.scope, folder.node, folder.patterns, folder.files = None, None, (), 0
        listing.excludes, listing.folding = (), EXACT

    def _check_count(self, files: int) -> None:
        if files > self._coverage.settings.max_files:
            raise RefusedError(
                f"{legible_name(str(self._root))} has more than "
                f"{self._coverage.settings.max_files:,} files to record.",
                "Ignore some in .gitignore, or raise recording.max_files in the configuration.",
            )


def _items(descriptor: int) -> _Items:
    with os.scandir(descriptor) as found:
        return {item.name: item for item in found}


def _maybe_changed(folder: KnownFolder, items: _Items) -> set[str]:
    """The names that may have changed since the last scan. A full scan's hot spot."""
    stamps, ignored = folder.stamps, folder.ignored
    try:
        changed = [
            name
            for name, known in stamps.items()
            if hash(STAMP_FIELDS(items[name].stat(follow_symlinks=False))) != known
        ]
        others = [
            name
            for name in items.keys() - stamps.keys()
            if ignored.get(name) is not items[name].is_dir(follow_symlinks=False)
        ]
    except OSError:
        return set(items)  # `_look` will hit the same error and handle it.
    return {*changed, *others, *folder.children}


def _within(top: str, path: str) -> str:
    return path[len(top) + 1 :] if top else path


def _leave_out(folder: KnownFolder, name: str, reason: str) -> None:
    if folder.listing.uncovered.get(name) != reason:
        folder.listing.uncovered[name], folder.node = reason, None
