"""Which of a project's files hold a secret."""

from collections.abc import Iterator

from ....objects.diff import is_binary
from ....objects.store import ObjectStore
from ....workspace.databases import main_file
from . import secrets
from .escapes import View, as_utf8, views
from .false_positives import looks_random
from .index import ValueIndex
from .leaks import PRIVATE_VALUE, Leak, hint_of, source_of
from .paths import is_key_file, is_template
from .private_files import PrivateFiles
from .values import Kind, as_repeated

_Found = list[tuple[str, str]]
"""The kind and the hint of each finding."""


class FileScan:
    """`known` collects the secrets that patterns found anywhere, since a file can repeat one."""

    def __init__(self, store: ObjectStore, private: PrivateFiles, known: ValueIndex) -> None:
        self.secrets: set[object] = set()
        """The secrets that patterns have found in files."""
        self._store, self._private, self._known = store, private, known
        self._versions: dict[tuple[str, str], str] = {}
        self._scans: dict[tuple[str, bool], tuple[tuple[int, int], _Found]] = {}

    def holds_secret(self, path: str, blob: str, where: str) -> bool:
        self._versions.setdefault((path, blob), where)
        return bool(self._found_in(path, blob))

    def findings(self) -> list[Leak]:
        """The leaks in all the file versions passed to `holds_secret`."""
        leaks: dict[object, Leak] = {}
        for (path, blob), where in self._versions.items():
            for kind, hint in self._found_in(path, blob):
                leaks.setdefault((path, kind, hint), Leak(kind, hint, path + where, path))
        flagged = {leak.file or "" for leak in leaks.values()}
        databases = set(map(main_file, flagged))
        for (path, _), where in self._versions.items():
            if path not in flagged and main_file(path) in databases:
                leaks.setdefault(path, Leak("Part of the same database", "", path + where, path))
        return list(leaks.values())

    def _found_in(self, path: str, blob: str) -> _Found:
        if is_key_file(path):
            return [("Key file", "")]
        template, original = is_template(path), self._private.blobs.get(blob)
        if original and not (template or self._private.paths.is_tracked(path)):
            return [("Copy of a private file", original)]
        looked_for, found = self._scans.get((blob, template), (None, []))
        if not found and looked_for != self._looked_for():
            data = as_utf8(self._store.read_blob(blob))
            readings = [View(data)] if is_binary(data) else views(data, is_json=False)
            found = list(self._scan(readings, template, with_patterns=looked_for is None))
            self._scans[blob, template] = self._looked_for(), found
        return found

    def _looked_for(self) -> tuple[int, int]:
        return len(self._known), len(self._private.values)

    def _scan(
        self, readings: list[View], template: bool, with_patterns: bool
    ) -> Iterator[tuple[str, str]]:
        text, binary = readings[-1].text, is_binary(readings[0].text)
        seen: list[bytes] = []

        def is_new(secret: bytes) -> bool:
            whole = secret in readings[0].text or secret in text  # not only its start
            return whole and not any(secret in each for each in seen)

        least = Kind.SECRET if binary or template else Kind.DISTINCT
        for value, _ in self._private.find(readings, least):
            if is_new(value.text):
                seen.append(value.text)
                yield PRIVATE_VALUE, source_of(value)
        for kind, start, end in secrets.find(text) if with_patterns and not binary else ():
            secret = text[start:end]
            is_example = template and kind in secrets.PASSWORDS and not looks_random(secret)
            if is_new(secret) and not is_example:
                seen.append(secret)
                self.secrets.add(secret)
                self._known.add(*as_repeated(secret, kind))
                yield kind, hint_of(secret)
        for value, _ in self._known.find(readings):
            if is_new(value.text) and (looks_random(value.text) or not template):
                yield value.source, hint_of(value.text)
