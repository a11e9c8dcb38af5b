"""The commands here are only parsed. None is run."""

import random
import shlex
from pathlib import Path

import pytest

from turntree.core.agents.hook_events import ToolCall
from turntree.core.agents.named_paths import named_paths
from turntree.core.agents.shell import commands
from turntree.core.agents.shell.words import MATCH_LIMIT

CASES = [
    ("rm -rf -- a -b 'c d' \"e f\" g\\ h # i", "a -b 'c d' 'e f' 'g h'"),
    ("/bin/rm a; unlink b; rmdir c\n\\rm d; grm e", "a b c d e"),
    ("shred -n 3 a; truncate -s 0 b; tee -a c; dd if=x of=d", "a b c d"),
    ("touch a; mkdir b; chmod 600 c; cat d; ln -s e f; echo rm g", ""),
    ("git -C a clean -fdx; git -C b clean -fd; git -C c clean -nx; cd d; git clean -fX", "a d"),
    ("gzip a; xz -d b; gzip -c c; bzip2 -t d", "a b"),
    ("mv a b; cp c d; install -m 644 e f; ln -sf g h", "a b d f h"),
    ("mv a x/b dir; cp -t dir c; cp d new/; cp -r e/. dir", "a x/b dir/a dir/b dir/c new/d dir"),
    ("rsync -a --exclude x a/ dir; rsync a host:b; rsync -n a c", "dir"),
    ("sed -i s/a/b/ a; sed -i '' -e s/a/b/ b; sed -Ei.bak s/a/b/ c; sed s/a/b/ d", "a b c"),
    ("sed -i '' s/a/b/ a; perl -pi -e s/a/b/ b", "a b"),
    ("find a b -name '*.c' -delete; find c -exec rm {} +; find d -print", "a b c"),
    ("find a -print0 | xargs -0 rm; echo b | xargs -I{} mv {} {}.old; ls | xargs cp c", "a b"),
    ("x > a 2>> b &> c >| d 2>&1 >&2 < e 2>/dev/null; > f", "a b c d f"),
    ("rm 2>/dev/null a; cd x && y | z > b; cd y > c", "a x/b x/c"),
    ("(cd x; rm a); cd y | rm b; cd z & rm c; { cd w; }; rm d", "x/a b c w/d"),
    ("cd x || exit 1; rm a; cd -; rm b", "x/a b"),
    ('for f in a \'b c\'; do rm "$f" "${f%c}.o"; done', "a a.o 'b c' 'b .o'"),
    ("if [ -d a ]; then rm a; else rm b; fi; while x; do rm c; done", "a b c"),
    ("case $1 in x) rm a;; esac; ! rm b", "a b"),
    ('echo "$(rm a)" `rm b` <(rm c); X=$(rm d)', "a b c d"),
    ("cat <<E > a && rm b\nrm c\nE\nrm d", "a b d"),
    ("cat <<E > a; rm b\nrm c\nE", "a b"),
    ("cat <<'E' | tee a\nrm b\nE", "a"),
    ("cat > a <<E\n" + "rm b; it's text\n" * 2000 + "E\nrm c", "a c"),
    ("cat > a <<E\nrm b", "a"),
    ("bash <<'E'\nrm a\nE\nbash -lc 'cd x && rm b'; sh -c 'rm \"$1\"' _ c; rm d", "a x/b c d"),
    ("bash -euo pipefail -c 'rm a'; eval 'rm b'", "a b"),
    (
        "sudo -u me env A=1 timeout -s KILL 5 nice -n 1 rm a; env -C x rm b; command -v rm c",
        "a x/b",
    ),
    ("rm ~/a $HOME/b \"${HOME}/c\" '~/d' $PWD/e $(pwd)/f; dd of=~/g", "~/a ~/b ~/c ./~/d e f ~/g"),
    ('A=x; export B="$A/y"; rm $A/$B.txt "$A $B" \'$A\'', "x/x/y.txt 'x x/y' '$A'"),
    ('L="a b"; rm $L; D=c && rm "${D:?}/e"', "a b c/e"),
    ("rm a{1,2}.{c,h} b{1..2} '{c,d}' e\\\nf", "a1.c a1.h a2.c a2.h b1 b2 {c,d} ef"),
    ("rm dir/*.csv 'dir/*.csv' d?r/.h*", "dir/1.csv dir/2.csv dir/*.csv dir/.hidden.csv"),
    ('clean() { rm "$1"; }; unused() { rm b; }; clean a', "a"),
    ("rm a; echo 'open\nrm b", "a"),
    ('rm é; rm b"c', "é"),
]
UNKNOWN = [
    'rm -rf $X/a "$X"/b c/$X ${X}d ${X:-e} $(x)/f `x`/g h$1 $$.i j$((1+1)) ~+/k',
    "cd $X; rm a; bash -c 'rm b'",
    "cp a b $X",
    "X=a; X=$(x); rm $X",
    "X=a; read X; rm $X",
    "X=a; unset X; rm $X/b",
    "X=a; X+=b; rm $X",
    "X=(a b); rm $X",
    "X=a; source env.sh; rm $X",
    "X=a rm $X; rm $X",
    "(X=a); X=b | y; rm $X",
    "X=a; bash -c 'rm $X'",
    "X=a; if y; then X=b; fi; rm $X",
    "X=a; [ -n y ] && X=b; rm $X",
    "X=a; for X in $(y); do rm $X; done",
    "X=1; ((X++)); rm $X",
    "X=a; f() { X=b; }; f; rm $X",
    "if y; then cd x; fi; rm a",
    "cd x || cd y; rm a",
    "rm {1..99999999999}",
    "rm '\ud800' 'a\0b'",
]


@pytest.fixture
def cwd(tmp_path):
    (tmp_path / "dir").mkdir()
    for name in ("1.csv", "2.csv", ".hidden.csv", "3.txt"):
        (tmp_path / "dir" / name).touch()
    return tmp_path


def named(cwd, command, **arguments):
    return named_paths(ToolCall("1", "Bash", arguments={"command": command, **arguments}), cwd)


@pytest.mark.parametrize(("command", "paths"), CASES, ids=range(len(CASES)))
def test_what_a_command_destroys(cwd, command, paths):
    homes = (Path.home() / each[2:] if each[0] == "~" else each for each in shlex.split(paths))
    assert named(cwd, command).destroyed == [str(cwd / each) for each in homes]


@pytest.mark.parametrize("command", UNKNOWN, ids=ascii)
def test_what_is_unknown_never_becomes_a_path(cwd, command):
    assert named(cwd, f"{command}\nrm /known").destroyed == ["/known"]


def test_writes_in_place_are_told_from_deletions_and_replacements(cwd):
    found = named(cwd, "rm a; mv b c; sed -i s/x/y/ d; cp e f; x > g; tee h; truncate -s0 i")
    assert found.in_place == {str(cwd / name) for name in "fghi"}
    assert named(cwd, "x >> a | tee -a b").in_place == set()


def test_a_list_of_arguments_with_a_directory(cwd):
    assert named(cwd, ["bash", "-lc", "rm 'a b'"], workdir="x").destroyed == [f"{cwd}/x/a b"]
    assert named(cwd, ["rm", "$A", "*"]).destroyed == [f"{cwd}/$A", f"{cwd}/*"]


def test_a_call_is_parsed_once_and_the_next_sees_the_disk_anew(cwd):
    call = ToolCall("1", "Bash", arguments={"command": "rm dir/*.txt"})
    first = named_paths(call, cwd)
    (cwd / "dir/4.txt").touch()
    assert named_paths(call, cwd) is first
    assert len(named(cwd, "rm dir/*.txt").destroyed) == 2


def test_a_glob_is_bounded_and_its_last_match_is_not_taken_for_a_target(cwd):
    for number in range(MATCH_LIMIT + 1):
        (cwd / f"{number}.log").touch()
    assert len(named(cwd, "rm *.log").destroyed) == MATCH_LIMIT
    assert named(cwd, "cp *.log").destroyed == []


@pytest.mark.parametrize(
    "piece", ["(", "$(", "a|\n", "a && ", "eval ", "sudo ", "{a,", "f(){ f;f; };f;"]
)
def test_a_huge_command_ends(cwd, monkeypatch, piece):
    monkeypatch.setattr(commands, "SECONDS", 0.05)
    assert set(named(cwd, "rm a\n" + piece * 100_000).destroyed) <= {f"{cwd}/a"}


def test_broken_commands_raise_nothing(cwd):
    chance = random.Random(0)
    texts = [command[:200] for command, _ in CASES] + UNKNOWN
    for _ in range(1000):
        one, other = chance.choices(texts, k=2)
        command = one[: chance.randrange(len(one))] + other[chance.randrange(len(other)) :]
        assert all(path.startswith("/") for path in named(cwd, command).destroyed), command
