"""Timing, and the "work / figure / target / met" rows that every benchmark prints."""

import os
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from .isolation import clean_environment, link_tools

CACHE = Path(os.environ.get("TURNTREE_BENCH_CACHE", Path(tempfile.gettempdir(), "turntree-bench")))
"""For inputs that are slow to build. Delete it to build them again."""


@contextmanager
def sandbox(within=None):
    """A scratch folder, with this process's environment replaced as it is for a test."""
    original = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=within) as folder:
        base = Path(folder).resolve()
        environment = clean_environment(base, link_tools(base / "tools"))
        os.environ.clear()
        os.environ.update(environment)
        try:
            yield base
        finally:
            os.environ.clear()
            os.environ.update(original)


def timed(work):
    """How many seconds one call takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def medians(*samplers, rounds=15):
    """Each sampler's median result. They take turns, so that other load falls on all alike.

    The first round only warms up.
    """
    samples = [[sample() for sample in samplers] for _ in range(rounds + 1)][1:]
    return [median(column) for column in zip(*samples, strict=True)]


def duration(seconds):
    return f"{seconds * 1000:.1f} ms" if seconds < 1 else f"{seconds:.2f} s"


def heading(title):
    print(f"\n{title} ({os.cpu_count()} cores, load {os.getloadavg()[0]:.1f})")
    _print("work", "figure", "target", "met")


def row(work, figure, target="", met=None):
    """With no `met`, the row is only for information."""
    _print(work, figure, target, {True: "met", False: "MISSED", None: ""}[met])


def at_most(work, ours, baseline, times, show=duration):
    """A row for a cost that may be up to `times` the baseline's."""
    figure = f"{show(ours)} / {show(baseline)} = {ours / baseline:.2f}x"
    row(work, figure, f"at most {times:g}x", ours <= baseline * times)


def faster(work, ours, baseline, times):
    """A row for a time that must be `times` shorter than the baseline's."""
    figure = f"{duration(ours)} / {duration(baseline)} = {baseline / ours:.1f}x faster"
    row(work, figure, f"{times:g}x faster", ours * times <= baseline)


def _print(work, figure, target, verdict):
    print(f"{work:<54} {figure:>36}   {target:<14} {verdict}".rstrip(), flush=True)


def run_rows(title, rows):
    """Run the rows that the command line names, or else all, each in a sandbox of its own."""
    known, names = {each.__name__: each for each in rows}, sys.argv[1:]
    if not known.keys() >= set(names):
        raise SystemExit(f"The rows are: {' '.join(known)}")
    heading(title)
    CACHE.mkdir(parents=True, exist_ok=True)
    for name in names or known:
        with sandbox(within=CACHE):  # hard links need the project's file system
            known[name]()
