"""A first snapshot that takes blobs from git's index is the one that reading every file gives."""

import os
import time
from itertools import count

import psutil
import pytest

from support.folders import Project, picture, shell
from support.waiting import wait_for
from turntree.core.model.config import Recording
from turntree.core.model.errors import RefusedError
from turntree.core.workspace import access, clean_files, stat_pool
from turntree.core.workspace.folder import Workspace
from turntree.core.workspace.git_index import plain_entries

PLAIN = {f"src/{number}.c": f"int n = {number};\n" for number in range(8)}
UPPER = "git config filter.up.clean 'tr a-z A-Z'; git config filter.up.smudge 'tr A-Z a-z'"
LFS = """
pointer='printf "version https://git-lfs.github.com/spec/v1\\noid sha256:%064d\\nsize 128\\n" 0'
git config filter.lfs.clean "cat >/dev/null; $pointer"
"""
SAME_STAT = "cp -p b.txt ../was; echo other > b.txt; touch -r ../was b.txt"
# git looks again at a file that is of the same second as its index, which would hide a mistake.
BACKDATE = "find . -name .git -prune -o -type f -exec touch -t 200101010000 {} +"
CHECK_OUT = "rm *.txt; git checkout -q .; touch -t 200202020000 *.txt; git status"
numbers = count()


@pytest.fixture
def repository(root, monkeypatch):
    monkeypatch.setattr(clean_files, "LEAST_INDEX_SIZE", 0)
    shell("git init -q -b main", root)
    (root / "src").mkdir()
    for path, text in PLAIN.items():
        (root / path).write_text(text)
    # The first of each extension is read as a sample, and this one converts to itself.
    shell("echo 1 > a.txt; echo words > b.txt", root)
    return root


def settle(root):
    """Wait until the files are old, and have git write its index after that."""
    files = [root / path for path in picture(root)]
    wait_for(lambda: all(access.settled(os.lstat(file)) for file in files), "the files to settle")
    began = time.time_ns()
    wait_for(lambda: time.time_ns() > began + 20_000_000, "the disk's clock to follow")
    shell("git update-index -q --unmerged --refresh --force-write-index || true", root)


def commit(root, before="", after=""):
    shell(f"{before}\n{BACKDATE}; git add -A; git commit -qm one; git repack -qad\n{after}", root)
    settle(root)


def first_snapshot(root, purged=(), **settings):
    """The snapshot's files, and the names that were read for it."""

    def capture(least):
        project = Project(root, root.parent / f"data-{next(numbers)}", **settings)
        project.workspace.close()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(clean_files, "LEAST_INDEX_SIZE", least)
            patch.setattr(access, "read_file", lambda *a: read.add(a[1]) or read_file(*a))
            recording = Recording(**settings)
            project.workspace = Workspace(root, project.store, recording, project.state, (), purged)
            taken = project.workspace.capture()
        project.workspace.close()
        project.store.hold("checkpoints/first", taken.snapshot, "test")
        return taken, project.files(taken.snapshot)

    read, read_file = set(), access.read_file
    expected = capture(least=2**62)
    read.clear()
    before = picture(root / ".git", skip=())
    assert capture(least=0) == expected
    assert picture(root / ".git", skip=()) == before
    return expected[1], read


def took_plain_files(read):
    return read.isdisjoint(f"{number}.c" for number in range(1, 8))


ATTRIBUTE_FILES = {
    "top": "file=.gitattributes",
    "info": "mkdir -p .git/info; file=.git/info/attributes",
    "global": "mkdir -p ~/.config/git; file=~/.config/git/attributes",
    "configured": "file=~/chosen; git config core.attributesFile $file",
}
CRLF = "printf 'one\\r\\ntwo\\r\\n' > b.txt"
ID = f"echo '$Id: {'0' * 40} $' > b.txt; git add b.txt"
EXPAND = "git update-index --no-assume-unchanged b.txt; " + CHECK_OUT
CONVERSIONS = {
    "text": (CRLF, "text", ""),
    "eol": ("", "text eol=crlf", CHECK_OUT),
    "ident": ("echo '$Id$' > b.txt", "ident", CHECK_OUT),
    "utf-16": ("echo é | iconv -t UTF-16LE >b.txt", "working-tree-encoding=UTF-16LE", ""),
    "lfs": (f"{LFS}\nseq 1000 > b.txt", "filter=lfs", ""),
    "lfs of a pointer's size": (f"{LFS}\nprintf %0128d 7 > b.txt", "filter=lfs", ""),
}


@pytest.mark.parametrize("source", ATTRIBUTE_FILES)
@pytest.mark.parametrize("conversion", CONVERSIONS)
@pytest.mark.parametrize(
    "since",
    [":", "rm $file; git update-index --remove .gitattributes"],
    ids=["in force", "removed"],
)
def test_a_converted_file_is_read(repository, conversion, source, since):
    before, attribute, after = CONVERSIONS[conversion]
    named = f"{ATTRIBUTE_FILES[source]}; {before or ':'}\necho 'b.txt {attribute}' > $file"
    commit(repository, named, after)
    shell(f"{ATTRIBUTE_FILES[source]}; {since}", repository)
    files, read = first_snapshot(repository)
    assert files["b.txt"] != os.fsencode(shell("git cat-file blob :b.txt", repository))
    assert took_plain_files(read)


@pytest.mark.parametrize("source", ATTRIBUTE_FILES)
@pytest.mark.parametrize(
    ("before", "attribute", "after"),
    [
        (UPPER, "filter=up", "git config --remove-section filter.up"),
        ("echo words | iconv -t IBM1047 > b.txt", "working-tree-encoding=IBM1047", ""),
        (f"{ID}; git commit -qm id; git update-index --assume-unchanged b.txt", "ident", EXPAND),
    ],
    ids=["filter", "encoding", "ident"],
)
def test_an_attribute_that_keeps_the_size(repository, source, before, attribute, after):
    named = f"{ATTRIBUTE_FILES[source]}; {before}\necho 'b.txt {attribute}' > $file"
    commit(repository, named, after)
    files, read = first_snapshot(repository)
    blob = os.fsencode(shell("git cat-file blob :b.txt", repository))
    assert files["b.txt"] != blob
    assert len(files["b.txt"]) == len(blob)
    assert took_plain_files(read)


@pytest.mark.parametrize(
    ("pattern", "after"),
    [("b.txt", ""), ("*.md", "git config --remove-section filter.up")],
    ids=["still configured", "found by a sample"],
)
def test_a_filter_that_keeps_the_size_and_is_no_longer_named(repository, pattern, after):
    named = f"echo words > c.md; {UPPER}; echo '{pattern} filter=up' > .gitattributes"
    commit(repository, named)
    shell(f"git rm -q .gitattributes; {after}", repository)
    files, _ = first_snapshot(repository)
    assert files["b.txt"] == files["c.md"] == b"words\n"


@pytest.mark.parametrize("since", ["", "git config core.autocrlf false"])
@pytest.mark.parametrize(
    ("mode", "before", "after"),
    [("input", CRLF, ""), ("true", "", CHECK_OUT)],
    ids=["add", "checkout"],
)
def test_autocrlf(repository, mode, before, after, since):
    commit(repository, f"git config core.autocrlf {mode}; {before}", after)
    shell(since, repository)
    files, read = first_snapshot(repository)
    assert files["b.txt"].endswith(b"\r\n")
    assert took_plain_files(read)


@pytest.mark.parametrize(
    "blind",
    [
        "",
        "git update-index --assume-unchanged b.txt",
        "git update-index --skip-worktree b.txt",
        "git config core.trustctime false",
        "git config core.checkStat minimal",
        "git config core.ignoreStat true",
        "git update-index --index-version 4",
    ],
)
def test_a_change_that_keeps_the_size_and_mtime(repository, blind):
    commit(repository)
    shell(f"{blind}\n{SAME_STAT}", repository)
    settle(repository)
    files, read = first_snapshot(repository)
    assert files["b.txt"] == b"other\n"
    assert took_plain_files(read)


def test_a_restore_saves_the_bytes_of_a_file_whose_filter_left_no_trace(repository, sandbox):
    named = f"{UPPER}; echo 'b.txt filter=up' > .git/info/attributes"
    commit(repository, named, "rm .git/info/attributes; git config --remove-section filter.up")
    project = Project(repository, sandbox / "data")
    applied = project.restore(project.snap(), overrides={"b.txt": None})
    assert not (repository / "b.txt").exists()
    project.undo(applied)
    assert (repository / "b.txt").read_text() == "words\n"
    project.workspace.close()


def test_a_file_as_new_as_the_index_is_read(repository):
    commit(repository)
    newest = os.lstat(repository / "b.txt").st_ctime_ns
    os.utime(repository / ".git/index", ns=(newest, newest))
    assert "b.txt" in first_snapshot(repository)[1]


CONFLICT = """git checkout -qb other; echo left > b.txt; git commit -qam left
git checkout -q main; echo right > b.txt; git commit -qam right; git merge other || true"""
SUBMODULE = """git init -q ../inner; cd ../inner; echo in > b.txt; git add .; git commit -qm in
cd -; git -c protocol.file.allow=always submodule -q add ../inner inner"""
ODD_NAMES = "mkdir 'd é'; echo 1 > 'd é/\"x\ny'; echo 2 > $'\\xff'; echo 3 > ':(attr:x)'"
LONG_NAMES = "long=$(printf %0200d 1); mkdir $long; echo 1 > $long/$long; echo 2 > $long.x"
STATES = {
    "clean": ("", ""),
    "intent to add": ("touch empty", "echo new > new.txt; git add -N new.txt"),
    "staged and loose": ("", "echo staged > b.txt; git add b.txt"),
    "deleted": ("", "rm b.txt"),
    "now a folder": ("", "rm b.txt; mkdir b.txt; echo in > b.txt/in"),
    "now a link": ("", "ln -sf a.txt b.txt"),
    "modes": ("git config core.fileMode false; chmod 755 a.txt", "chmod 700 b.txt"),
    "links": ("ln -s a.txt link; ln b.txt twin", ""),
    "links as files": ("ln -s a.txt link", "git config core.symlinks 0; rm link; git checkout ."),
    "conflict": ("", CONFLICT),
    "submodule": (SUBMODULE, "echo ed > inner/b.txt"),
    "nested repository": ("mkdir n; echo 1 > n/b.txt", "git init -q n; echo b.txt > n/.gitignore"),
    "tracked and ignored": ("", "printf 'b.txt\\nsrc\\n' > .gitignore; echo no > src/new"),
    "private": ("echo .env > .gitignore; echo key > .env; ln b.txt ../b", "ln -f ../b .env"),
    "database": ("echo main > x.db; echo log > x.db-wal", ""),
    "other version control": ("echo 1 > .fslckout", ""),
    "too large": ("seq 10000 > b.txt", ""),
    "odd names": (ODD_NAMES, ""),
    "version 4": (f"{ODD_NAMES}; {LONG_NAMES}", "git update-index --index-version 4"),
    "sparse": ("mkdir out; echo 1 > out/x", "git sparse-checkout set --sparse-index src"),
}


@pytest.mark.parametrize("state", STATES)
def test_other_files_are_still_taken(repository, state):
    commit(repository, *STATES[state])
    assert took_plain_files(first_snapshot(repository, max_file_mb=0.01)[1])


def test_helpers_check_the_files_and_then_end(repository, monkeypatch):
    monkeypatch.setattr(stat_pool, "LEAST_FILES", 0)
    monkeypatch.setattr(clean_files, "_FILES_PER_BATCH", 2)
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    commit(repository, "chmod 664 src/*; mkdir d; echo 1 > d/e", f"{SAME_STAT}; rm d/e; mkdir d/e")
    before = set(psutil.Process().children())
    files, read = first_snapshot(repository)
    assert files["b.txt"] == b"other\n"
    assert took_plain_files(read)
    assert set(psutil.Process().children()) <= before


def test_a_write_just_after_a_file_was_checked_is_in_the_next_snapshot(
    repository, sandbox, monkeypatch
):
    def take_and_write(clean):
        doubtful = take(clean)
        (repository / "src/7.c").write_text("later")
        return doubtful

    commit(repository)
    take = clean_files.CleanFiles.take
    monkeypatch.setattr(clean_files.CleanFiles, "take", take_and_write)
    project = Project(repository, sandbox / "data")
    assert project.files()["src/7.c"] == b"int n = 7;\n"
    assert project.files()["src/7.c"] == b"later"
    project.workspace.close()


CLONE = "git config uploadpack.allowFilter true; git clone -q"


@pytest.mark.parametrize(
    ("making", "helps"),
    [
        (f"{CLONE} --depth 1 file://$PWD ../other", True),
        (f"{CLONE} --filter=blob:none file://$PWD ../other", True),
        ("git worktree add -q ../other", True),
        (f"{CLONE} --shared . ../other", False),
        ("git init -q ../other; cp -r * ../other; git -C ../other add .", False),
        ("git init -q --object-format=sha256 ../other; cp -r * ../other; cd ../other; $ALL", False),
        (f"{CLONE} . ../other; cd ../other; git config core.repositoryFormatVersion 9", False),
    ],
    ids=["shallow", "partial", "worktree", "alternates", "loose", "sha256", "unknown"],
)
def test_other_kinds_of_repository(repository, making, helps):
    commit(repository, "", making.replace("$ALL", "git add .; git commit -qm 1; git repack -qad"))
    other = repository.with_name("other")
    settle(other)
    files, read = first_snapshot(other)
    assert files["src/7.c"] == b"int n = 7;\n"
    assert took_plain_files(read) == helps


def test_a_split_index(repository):
    commit(repository, "", "git config splitIndex.maxPercentChange 100")
    shell("git update-index --split-index; git rm -q --cached a.txt", repository)
    shell("echo a.txt > .gitignore; echo more > b.txt; git add .; git repack -qad", repository)
    settle(repository)
    files, _ = first_snapshot(repository)
    assert (files.get("a.txt"), files["b.txt"]) == (None, b"more\n")


def test_a_purged_path_is_left_out_of_a_store_that_has_the_other_blobs(repository, sandbox):
    commit(repository)
    project = Project(repository, sandbox / "data")
    project.snap()
    project.workspace.close()
    state = sandbox / "new-state"
    project.workspace = Workspace(repository, project.store, Recording(), state, (), ["b.txt"])
    assert project.files().keys() == {*PLAIN, "a.txt"}
    project.workspace.close()


@pytest.mark.parametrize("watcher", ["auto", "scan"])
def test_later_changes_are_seen_and_the_blobs_outlive_the_repository(repository, sandbox, watcher):
    commit(repository)
    project, before = Project(repository, sandbox / "data", watcher=watcher), picture(repository)
    first = project.snap()
    project.shell(SAME_STAT)
    assert project.files()["b.txt"] == b"other\n"
    project.shell("rm -rf .git src")
    project.store.repack()
    project.restore(first)
    assert project.picture() == before
    project.check_store()
    project.workspace.close()


@pytest.mark.parametrize("version", [2, 3, 4])
def test_the_index_is_read_as_git_reads_it(repository, version):
    flags = "git update-index --skip-worktree b.txt; git update-index --assume-unchanged a.txt"
    commit(repository, LONG_NAMES, f"{flags}; git update-index --index-version {version}")
    data = (repository / ".git/index").read_bytes()
    rows = [line.split() for line in shell("git ls-files -sv", repository).splitlines()]
    expected = {path: blob for tag, _, blob, _, path in rows if tag == "H"}
    assert {path: entry[0] for path, entry in plain_entries(data)} == expected
    assert len(expected) == len(PLAIN) + 2
    for size in range(0, 600, 7):
        with pytest.raises(ValueError):
            list(plain_entries(data[:size]))


@pytest.mark.parametrize("failing", ["scanner.Scanner._check_count", "folder.write_root"])
def test_a_repack_after_a_failed_snapshot_loses_nothing(repository, sandbox, monkeypatch, failing):
    def fail(*_):
        raise RefusedError("Too many files, or a full disk.")

    commit(repository)
    project = Project(repository, sandbox / "data")
    if failing.endswith("write_root"):
        project.write({"new/new.txt": "not in git"})
    with monkeypatch.context() as patch:
        patch.setattr(f"turntree.core.workspace.{failing}", fail)
        with pytest.raises(RefusedError):
            project.snap()
    project.store.repack()
    project.shell("rm -rf .git")
    on_disk = {path: data for path, (_, data) in project.picture().items() if data is not None}
    assert project.files(project.snap()) == on_disk
    project.check_store()
    project.workspace.close()
