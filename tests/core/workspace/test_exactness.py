"""A restore brings back everything, exactly, and undo takes it back as exactly."""

import os
import shutil
import time

import pytest

from support.folders import picture

START = r"""
mkdir -p src/deep/er empty locked shared
echo one > src/a; echo two > src/deep/er/b; echo three > c; echo secret > key; echo run > tool
echo fixed > locked/f; ln -s c link; ln -s nowhere dangling; ln -s src folder-link; : > nothing
chmod 600 key; chmod 755 tool; chmod 444 locked/f; chmod 555 locked; chmod 2775 shared
echo .env > .gitignore; echo A=1 > .env
"""

CHANGES = {
    "shell commands": "rm c; mv src/a src/z; sed -i s/two/2/ src/deep/er/b",
    "everything deleted": "chmod -R u+w .; find . -mindepth 1 -delete",
    "an ignored .env deleted": "rm .env",
    "an ignored .env added": "echo '.env*' > .gitignore; echo B=2 > .env.local",
    "modes": "chmod 644 key tool; chmod 4755 c; chmod 700 src empty; chmod 755 locked shared",
    "symlinks": "ln -sfn key link; rm dangling; ln -s /etc new-link",
    "empty folders": "rmdir empty; mkdir -p new/and/empty; rm src/deep/er/b",
    "file to folder": "rm c; mkdir c; echo x > c/x",
    "file to empty folder": "rm c; mkdir c",
    "file to symlink": "rm c; ln -s key c",
    "folder to file": "rm -r src; echo x > src; rmdir empty; echo y > empty",
    "folder to symlink": "mv src moved; ln -s moved src",
    "symlink to file": "rm link; printf c > link",
    "symlink to folder": "rm folder-link; cp -r src folder-link",
    "folders exchanged": "mv src t; mv shared src; mv t shared",
    "case-only rename": "mv c t; mv t C; mv src t; mv t SRC",
    "in a read-only folder": "chmod u+w locked; rm -f locked/f; echo x >locked/g; chmod u-w locked",
    "a new read-only folder": "mkdir -p ro/in; echo x > ro/in/f; chmod -R a-w ro",
    "same size and time": "touch -r c /tmp/$$; echo THREE > c; touch -r /tmp/$$ c; rm /tmp/$$",
    "a hard link": "ln c twin; echo more >> twin",
    "another umask": "umask 077; mkdir p; echo x > p/x; umask 002; mkdir q; echo y > q/y",
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_undone_and_redone(project, change):
    project.shell(START)
    before, snapshot = project.picture(), project.snap()
    project.shell(CHANGES[change].replace("/tmp", "$TMPDIR"))
    after, changed = project.picture(), project.snap()
    applied = project.restore(snapshot)
    assert (project.picture(), applied.kept, applied.safety) == (before, [], changed)
    assert project.snap() == snapshot
    project.undo(applied)
    assert project.picture() == after
    assert project.snap() == changed


def test_awkward_names_come_back(project):
    names = ["文件", os.fsdecode(b"\xff\xfe"), "a\nb", "-rf", " ", "x" * 255, "%", "*", "a\\b", "é"]
    project.write({f"{name}/{name}": os.fsencode(name) for name in names})
    project.shell("chmod 700 -- *; chmod 600 -- */*")
    before, snapshot = project.picture(), project.snap()
    project.shell('for f in ./*/*; do echo changed > "$f"; done')
    project.restore(snapshot)
    assert project.picture() == before
    project.shell("rm -r -- *")
    project.restore(snapshot)
    assert project.picture() == before
    project.check_store()


def test_a_path_longer_than_the_system_allows_comes_back(project, sandbox, disk):
    if disk != sandbox:
        pytest.skip("the caseless disk works by whole paths, so it cannot hold this one")
    descend = "for i in $(seq 25); do mkdir -p {0}; cd {0}; done; ".format("d" * 200)
    project.shell(descend + "echo old > f")
    before, snapshot = project.picture(), project.snap()
    project.shell(descend + "echo new > f")
    assert project.snap() != snapshot
    project.restore(snapshot)
    assert project.picture() == before


def test_no_filter_or_line_ending_conversion_runs(project, sandbox, disk):
    project.write({"dos.txt": b"a\r\nb\r\n", "unix.txt": b"$Id$\n", "big.bin": b"raw"})
    project.shell(
        "git init -q; echo '* text=auto eol=crlf ident' > .gitattributes; git add -A;"
        "git commit -qm one; git gc -q; echo '*.bin filter=spy export-ignore' >> .gitattributes;"
        f"for x in clean smudge; do git config --global filter.spy.$x 'touch {sandbox}/ran'; done"
    )
    before, snapshot = project.picture(), project.snap()
    project.shell("rm *.txt *.bin")
    project.restore(snapshot)
    assert project.picture() == before

    project.shell(
        f"mkdir ../out; git -C {project.store.path} archive {snapshot}:files | tar xC ../out"
    )
    extracted = {path: content for path, (_, content) in picture(disk / "out").items()}
    assert extracted == {path: content for path, (_, content) in before.items()}
    assert not (sandbox / "ran").exists()


@pytest.mark.parametrize(
    "setup",
    [
        "git init -q sub",
        "git init -q sub; git -C sub commit -q --allow-empty -m one",
        "git init -q ../up; git -C ../up commit -q --allow-empty -m one; git init -q;"
        "git -c protocol.file.allow=always submodule -q add ../up sub; echo sub > .gitignore",
    ],
    ids=["no commit", "nested", "ignored submodule"],
)
def test_edits_in_a_nested_repository_are_restored_and_its_git_is_untouched(project, setup):
    project.shell(f"{setup}; echo one > sub/f; echo '*.o' > sub/.gitignore; echo o > sub/x.o")
    before, snapshot = picture(project.root, skip=()), project.snap()
    assert "sub/x.o" not in project.files(snapshot)
    project.shell("echo two > sub/f; echo new > sub/g")
    project.restore(snapshot)
    assert picture(project.root, skip=()) == before


def test_a_deleted_root_comes_back(project):
    project.write({"a/b": "x"})
    before, snapshot = project.picture(), project.snap()
    shutil.rmtree(project.root)
    assert project.files() == {}
    project.restore(snapshot)
    assert project.picture() == before
    project.write({"a/b": "y"})
    assert project.files() == {"a/b": b"y"}


def test_restored_files_are_new_to_build_tools_and_others_are_untouched(project):
    project.shell("echo 1 > changed; echo 1 > same; touch -d 2001-01-01 changed same")
    snapshot, same = project.snap(), (project.root / "same").stat()
    project.shell("echo 2 > changed; touch -d 2001-01-01 changed")
    project.restore(snapshot)
    assert (project.root / "changed").stat().st_mtime > time.time() - 600
    assert (project.root / "same").stat().st_ctime_ns == same.st_ctime_ns


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
def test_root_does_not_take_over_the_users_files(project):
    project.shell("mkdir d; echo 1 > d/f; echo 1 > d/gone; chown -R 1234:1234 d")
    snapshot = project.snap()
    project.shell("echo 2 > d/f; rm d/gone")
    project.restore(snapshot)
    assert {file.stat().st_uid for file in (project.root / "d").iterdir()} == {1234}
