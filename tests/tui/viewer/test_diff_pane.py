import os
import subprocess
import sys
import threading
from contextlib import nullcontext

import pytest

from support.contents import numbered
from support.viewing import Host, drive, lines_of, press, text_of, under_cursor
from turntree.core.api import files
from turntree.core.objects import diff
from turntree.tui.features.viewer.diff import DiffPane
from turntree.tui.widgets.diff.words import changed_words

OLD = {"a.txt": numbered(90), "b.txt": numbered(90, _1="b"), "from": "moved\n"}
NEW = {
    "a.txt": numbered(90, _10="ten", _50="line  50", _80="eighty"),
    "b.txt": numbered(90, _1="b", _45="Needle"),
    "to": "moved\n",
}


@pytest.fixture
def showing(stage):
    def make(old=OLD, new=NEW, **options):
        pane = DiffPane(stage.project, **options)
        snapshots = stage.snapshot(old), stage.snapshot(new)
        return pane, Host(pane, lambda: pane.show(*snapshots))

    return make


def test_jumps_by_hunk_and_file_with_the_name_kept_in_sight(showing):
    pane, app = showing()

    async def steps(pilot):
        await press(pilot, "]", "]")
        assert "line 47" in under_cursor(pane)
        assert "a.txt" in lines_of(pane)[0]
        await press(pilot, ")")
        assert "b.txt" in under_cursor(pane)
        await press(pilot, "[")
        assert "line 77" in under_cursor(pane)
        await press(pilot, "g", "j", "j", "enter")
        assert under_cursor(pane) == "▾ M b.txt +1 -1"

    drive(app, steps)


def test_options_and_resizing_keep_the_place(showing):
    pane, app = showing()

    async def steps(pilot):
        await press(pilot, "]", "]", "]", "j", "j", "j", "j")
        assert under_cursor(pane) == "80 - line 80"
        await press(pilot, "}", "w", "|")
        await pilot.resize_terminal(60, 20)
        await press(pilot)
        assert under_cursor(pane) == "80 - line 80 │80 + eighty"
        assert "line 86" in text_of(pane)
        await press(pilot, "g")
        assert "ignoring whitespace · context 6" in text_of(pane)
        assert "1/2" in text_of(pane)

    drive(app, steps)


def test_search_wraps_round_and_reaches_into_folded_files(showing):
    pane, app = showing()

    async def steps(pilot):
        await press(pilot, "z", "G", "/", *"needle", "enter")
        assert under_cursor(pane) == "45 + Needle"
        pane.search("line 79")
        await press(pilot)
        assert under_cursor(pane) == "79 79 line 79"
        pane.search("NEEDLE[")
        await press(pilot)
        assert app.told == ["No match for 'NEEDLE['."]

    drive(app, steps)


def test_ticks_give_the_hunks_that_apply(showing):
    pane, app = showing(selectable=True)

    async def steps(pilot):
        assert pane.selection() is None
        await pilot.press("]", "]", "space", ")", "space")
        assert pane.selection() == (["from", "to"], {"a.txt": [0, 2]})
        kept = diff.apply_hunks(OLD["a.txt"], NEW["a.txt"], [0, 2])
        assert kept == numbered(90, _10="ten", _80="eighty")
        await press(pilot, "}", "a")
        assert (pane.selection(), pane.options.context) == (None, 3)
        await press(pilot, "a")
        assert pane.selection() == ([], {})

    drive(app, steps)


def test_the_mouse_ticks_a_file(showing):
    pane, app = showing(selectable=True)

    async def steps(pilot):
        await pilot.click(pane, offset=(4, 1))
        await press(pilot)
        assert pane.selection() == (["b.txt", "from", "to"], {})

    drive(app, steps)


def test_a_long_diff_reads_only_what_is_near_the_screen(showing, monkeypatch):
    pane, app = showing({}, {f"d{n // 50}/f{n:03}": f"text {n}\n" for n in range(500)})
    read, texts = set(), diff.texts
    monkeypatch.setattr(diff, "texts", lambda *args: read.add(args[2]) or texts(*args))

    async def steps(pilot):
        assert "500 files" in text_of(pane)
        await press(pilot, "G")
        assert "text 499" in text_of(pane)
        for _ in range(4):
            pane.scroll_by(pages=-1)
            await press(pilot)
        assert sum("text" in line for line in lines_of(pane)) >= 7
        assert 0 < len(read) < 100

    drive(app, steps)


def test_a_slow_diff_never_replaces_a_later_one(stage, monkeypatch):
    slow, quick = stage.snapshot({"slow": "1"}), stage.snapshot({"quick": "2"})
    entered, release, file_changes = threading.Event(), threading.Event(), files.file_changes

    def held(project, old, new):
        if new == slow:
            entered.set()
            release.wait()
        return file_changes(project, old, new)

    monkeypatch.setattr(files, "file_changes", held)
    pane = DiffPane(stage.project)

    async def steps(pilot):
        pane.show(None, slow)
        while not (entered.is_set() and "Loading" in text_of(pane)):
            await pilot.pause()
        pane.show(None, quick)
        await press(pilot)
        release.set()
        await press(pilot)
        assert list(pane.source.files) == ["quick"]

    drive(Host(pane), steps)


def test_damage_is_a_message_and_the_rest_still_shows(stage, showing):
    pane, app = showing({}, {"lost": "gone\n", "sound": "here\n"})
    os.unlink(stage.store.loose_file(stage.store.write_blob(b"gone\n")))

    async def steps(pilot):
        assert "missing from the store" in text_of(pane)
        assert "+ here" in text_of(pane)
        pane.show(None, "0" * 40)
        await press(pilot)
        assert "turntree doctor" in text_of(pane)

    drive(app, steps)


def test_survives_any_size(stage, unusual):
    pane = DiffPane(stage.project)
    app = Host(pane, lambda: pane.show(*unusual))

    async def steps(pilot):
        await press(pilot, "|")
        for size in [(1, 1), (5, 2), (14, 4), (80, 24)]:
            await pilot.resize_terminal(*size)
            await press(pilot, "G", "pageup")
        await press(pilot, "g")
        assert "10 files" in text_of(pane)
        assert app.told == []

    drive(app, steps)


@pytest.mark.parametrize("still_there", [True, False])
def test_the_editor_gets_that_version(showing, root, sandbox, monkeypatch, still_there):
    editor = sandbox / "bin" / "nano"
    editor.write_text(f'#!/bin/sh\necho "$1 $2" > {sandbox}/asked; cat "$2" > {sandbox}/seen\n')
    editor.chmod(0o755)
    monkeypatch.setenv("EDITOR", "nano")
    (root / "a.txt").write_bytes(NEW["a.txt"] if still_there else b"later")
    _, app = showing()
    app.suspend = nullcontext

    async def steps(pilot):
        await press(pilot, "]", "e")
        monkeypatch.setenv("EDITOR", "no-such-editor")
        await press(pilot, "e")

    drive(app, steps)
    line, path = (sandbox / "asked").read_text().split()
    assert (line, path == str(root / "a.txt")) == ("+7", still_there)
    assert (sandbox / "seen").read_bytes() == NEW["a.txt"]
    assert "There is no editor 'no-such-editor'" in app.told[0]


def test_changed_words_come_from_the_most_alike_line():
    assert changed_words("x = add(1, 3)", ["import os", "x = add(1, 2)"]) == [(11, 12)]
    assert changed_words("x = add(1, 3)", ["import os"]) == []


def test_importing_the_panes_leaves_pygit2_for_later():
    code = (
        "import sys, turntree.tui.features.viewer.diff;"
        "import turntree.tui.features.viewer.conversation;"
        "sys.exit('pygit2' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_late_loading_notice_does_not_replace_what_has_loaded(showing, monkeypatch):
    pane, app = showing()
    monkeypatch.setattr("turntree.tui.widgets.pager.pager.STALE_SECONDS", 1e-6)

    async def keep_the_pane_busy():
        source = pane.source
        pane.load(lambda: source)
        await pane.ready()

    async def steps(pilot):
        pane.call_later(keep_the_pane_busy)
        await press(pilot)
        assert "a.txt" in text_of(pane)

    drive(app, steps)
