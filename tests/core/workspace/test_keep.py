"""`recording.keep` patterns that name folders."""

import pytest

from support.folders import kept, without_private
from turntree.core.objects.listings import PrivateRules, read_root, write_root

RULES = "data/\nconfig/secrets/\nother/\nnode_modules/\n.env*\n"
DATA = {"data/a.csv", "data/b.txt", "data/deep/er/c.csv", "data/tmp/d"}
FIXTURES = {"other/x/fixtures/e", "data/fixtures/f"}
OTHERS = {"config/secrets/key", "other/g.csv", "node_modules/p/fixtures/h", ".env/bin/python"}


@pytest.mark.parametrize(
    ("keep", "expected"),
    [
        *(([each], DATA | {"data/fixtures/f"}) for each in ("data/", "data", "/data", "data/**")),
        (["data/*.csv"], {"data/a.csv"}),
        (["data/**/*.csv"], {"data/a.csv", "data/deep/er/c.csv"}),
        (["config/secrets/"], {"config/secrets/key"}),
        (["**/fixtures/"], FIXTURES),
        (["data/", "!tmp/", "!fixtures", "!*.txt"], {"data/a.csv", "data/deep/er/c.csv"}),
        (["data/", "!data/*", "data/deep/er/"], {"data/deep/er/c.csv"}),
        (["*.csv", ".env", ".env.*"], set()),
    ],
)
def test_kept_files_are_private_and_are_restored(project, keep, expected):
    project.reopen(keep=tuple(keep))
    every = DATA | FIXTURES | OTHERS
    project.write({".gitignore": RULES} | dict.fromkeys(every, "old"))
    before = project.snap()
    assert set(project.files(before)) == {".gitignore", *expected}
    assert set(project.files(without_private(project.store, before))) == {".gitignore"}

    beside = {path: "{}/new{}".format(*path.rpartition("/")[::2]) for path in every}
    project.write(dict.fromkeys([*every, *beside.values()], "new"))
    project.restore(before)
    assert {path for path in every if (project.root / path).read_text() == "old"} == expected
    assert {path for path in every if not (project.root / beside[path]).exists()} == expected


def test_a_kept_folder_comes_back_whole_and_goes_whole(project):
    project.reopen(keep=("data/",))
    project.write({".gitignore": RULES})
    without, bare = project.snap(), project.picture()
    project.shell("mkdir -p data/empty data/clone; echo 1 > data/clone/a; chmod 700 data")
    whole, picture = project.snap(), project.picture()
    project.shell("rm -r data")
    project.restore(whole)
    assert project.picture() == picture
    project.restore(without)
    assert project.picture() == bare


def test_files_of_a_repository_in_a_kept_folder_are_restored(project):
    project.reopen(keep=("data/",))
    project.write({".gitignore": RULES, "data/clone/a": "old"})
    project.shell("git -C data/clone init -q")
    before = project.snap()
    project.write({"data/clone/a": "new"})
    project.restore(before)
    assert (project.root / "data/clone/a").read_text() == "old"


@pytest.mark.parametrize("rule", ["data/", "*.csv"])
@pytest.mark.parametrize("stored", [(), ("data/",)], ids=["pattern added since", "earlier release"])
def test_a_snapshot_that_did_not_cover_a_folder_deletes_nothing_in_it(project, stored, rule):
    project.write({".gitignore": rule, "data/a.csv": "precious"})
    node, _ = read_root(project.store, project.snap())
    earlier = write_root(project.store, node, PrivateRules((".env", *stored)))
    project.reopen(keep=(".env", "data/"))
    assert "data/a.csv" in project.files()
    assert kept(project.restore(earlier)) == ["data/a.csv"]
    assert (project.root / "data/a.csv").read_text() == "precious"


def test_an_edit_adopts_only_what_is_not_kept(project):
    project.reopen(keep=("data/*.csv",))
    project.write({".gitignore": RULES})
    assert project.workspace.adopt(["data/a.csv", "data/b.txt"]) == ["data/b.txt"]
