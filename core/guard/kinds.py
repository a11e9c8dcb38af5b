"""Which of the names that a checkpoint leaves out are guarded, and which are rebuildable."""

import os
from enum import Enum, auto

from ..workspace.access import TOO_LARGE
from ..workspace.coverage import HELD_OUT, Coverage
from ..workspace.ignore import Rules
from ..workspace.index import KnownFolder
from ..workspace.worktrees import worktree_at

# Not data, out, output, tmp, logs, results, models, bin, env or cache: those often hold work.
USUAL = """
node_modules bower_components jspm_packages .pnpm-store .npm **/.yarn/cache **/.yarn/unplugged
.next .nuxt .svelte-kit .astro .angular .docusaurus .expo .turbo .nx .parcel-cache .vite .swc
.sass-cache .nyc_output storybook-static
__pycache__ __pypackages__ .venv venv .tox .nox .eggs *.egg-info site-packages .pixi htmlcov
.mypy_cache .pytest_cache .ruff_cache .pytype .pyre .hypothesis .import_linter_cache
build _build .build dist target obj vendor .cache .ccache CMakeFiles cmake-build-* autom4te.cache
.gradle .kotlin .cxx .bloop .metals .cpcache .shadow-cljs .bundle deps .elixir_ls elm-stuff
Pods DerivedData **/Carthage/Build .dart_tool .pub-cache .stack-work dist-newstyle _opam
zig-cache .zig-cache zig-out nimcache .terraform .terragrunt-cache .direnv .jekyll-cache _site
**/bin/Debug **/bin/Release **/renv/library .godot buck-out
"""
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")
_PLACEHOLDERS = frozenset({".gitignore", ".gitkeep", ".keep"})


class Member(Enum):
    """What a name in a recorded folder is to the guard."""

    FILE = auto()
    FOLDER = auto()
    LARGE_FILE = auto()
    RECORDED_FOLDER = auto()
    """The recorded side lists it, and knows which of its names are ignored."""


class Kinds:
    def __init__(self, coverage: Coverage) -> None:
        self._coverage, own = coverage, coverage.settings.rebuildable
        rules = Rules(folding=coverage.folding)
        self._by_name = rules.extended("", (*(f"{name}/" for name in USUAL.split()), *own))
        self._unless_negated = rules.extended("", ("*/", *own))
        self._has_own_patterns = bool(own)

    def is_never_guarded(self, path: str, is_folder: bool) -> bool:
        if self._coverage.exclusion(path):
            return True
        if not is_folder:
            return self._has_own_patterns and self._by_name.match(path, False)
        folder = self._coverage.root / path
        return os.path.isfile(folder / ".git") and worktree_at(folder) is not None

    def is_rebuildable(self, folder: str) -> bool:
        """For an ignored folder."""
        if "/.git/" in f"/{folder}/":  # a branch may be called `build/x`
            return False
        if self._by_name.match(folder, True):
            return True
        marked = any(os.path.lexists(f"{self._coverage.root}/{folder}/{each}") for each in MARKERS)
        return marked and self._unless_negated.match(folder, True)

    def holds_only_rebuildable(self, known: KnownFolder) -> bool:
        """For a folder that the recorded side lists, such as one that ignores its own contents."""
        if not known.ignored or known.checkout or not known.scope:
            return False
        records_nothing = _PLACEHOLDERS.issuperset({*known.listing.entries, *known.unread})
        hidden = known.scope.ignored or (records_nothing and not known.children)
        return hidden and self.is_rebuildable(known.path)


def members_of(known: KnownFolder, with_ignored: bool) -> dict[str, Member]:
    ignored = known.ignored if with_ignored else {}
    members = {name: Member.FOLDER if each else Member.FILE for name, each in ignored.items()}
    for name, reason in known.listing.uncovered.items():
        if reason == HELD_OUT:
            members[name] = Member.FOLDER
        elif reason.startswith(TOO_LARGE):
            members[name] = Member.LARGE_FILE
            members |= {each: Member.FILE for each in known.side_files if each.startswith(name)}
    members.update(dict.fromkeys(known.children, Member.RECORDED_FOLDER))
    return members
