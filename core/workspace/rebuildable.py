"""Which ignored folders hold dependencies, build output or caches. They are never walked."""

import os
from pathlib import Path

from .ignore import Rules
from .names import Folding

# Not data, out, output, tmp, logs, results, models, bin, env or cache: those often hold work.
USUAL = """
node_modules bower_components jspm_packages .pnpm-store .npm **/.yarn/cache **/.yarn/unplugged
.next .nuxt .svelte-kit .astro .angular .docusaurus .expo .turbo .nx .parcel-cache .vite .swc
.sass-cache .nyc_output storybook-static
__pycache__ __pypackages__ .venv venv .tox .nox .eggs *.egg-info site-packages .pixi htmlcov
.mypy_cache .pytest_cache .ruff_cache .pytype .pyre .hypothesis .import_linter_cache
build _build .build dist .cache .ccache CMakeFiles cmake-build-* autom4te.cache
.gradle .kotlin .cxx .bloop .metals .cpcache .shadow-cljs .bundle .elixir_ls elm-stuff
Pods DerivedData **/Carthage/Build .dart_tool .pub-cache .stack-work dist-newstyle _opam
zig-cache .zig-cache zig-out nimcache .terraform .terragrunt-cache .direnv .jekyll-cache _site
**/bin/Debug **/bin/Release **/renv/library .godot buck-out
"""
BESIDE_SOURCE = "target obj vendor deps"
"""Inside an ignored folder these may well be data, as in `data/target`."""
MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg")


class Rebuildable:
    def __init__(self, root: Path, own: tuple[str, ...], folding: Folding) -> None:
        self._root, self._has_own_patterns, rules = root, bool(own), Rules(folding=folding)
        self._by_name, self._beside_source = (
            rules.extended("", (*(f"{name}/" for name in names.split()), *own))
            for names in (USUAL, f"{USUAL} {BESIDE_SOURCE}")
        )
        self._unless_negated = rules.extended("", ("*/", *own))

    def has_file(self, path: str) -> bool:
        return self._has_own_patterns and self._by_name.match(path, False)

    def has_folder(self, folder: str, among_data: bool = False) -> bool:
        """For an ignored folder. `among_data` says that the one above it is guarded."""
        if "/.git/" in f"/{folder}/":  # a branch may be called `build/x`
            return False
        if (self._by_name if among_data else self._beside_source).match(folder, True):
            return True
        marked = any(os.path.lexists(f"{self._root}/{folder}/{each}") for each in MARKERS)
        return marked and self._unless_negated.match(folder, True)
