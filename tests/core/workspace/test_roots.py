import subprocess
from pathlib import Path

import pytest

from turntree.core.model.config import Recording
from turntree.core.model.errors import RefusedError
from turntree.core.workspace.roots import check_root, find_root


def test_the_root_is_the_top_level_then_a_known_project_then_the_folder(root):
    deep = root / "a" / "b"
    deep.mkdir(parents=True)
    assert find_root(deep, []) == deep
    assert find_root(deep, [root, root / "a"]) == root / "a"
    subprocess.run(["git", "init", "-q"], check=True)
    assert find_root(deep, [root / "a"]) == root


def test_a_linked_worktree_is_its_own_root(root):
    script = "git init -q && git commit -q --allow-empty -m one && git worktree add -q inner"
    subprocess.run(script, shell=True, check=True)
    assert find_root(root / "inner", [root]) == root / "inner"


def test_a_repository_of_dotfiles_does_not_claim_projects_below_it():
    subprocess.run(["git", "init", "-q", Path.home()], check=True)
    (project := Path.home() / "project").mkdir()
    assert find_root(project, []) == project


@pytest.mark.parametrize("folder", ["~", "~/..", "/"])
def test_the_home_folder_and_those_above_it_are_refused_unless_allowed(folder):
    with pytest.raises(RefusedError) as refusal:
        check_root(Path(folder).expanduser(), Recording())
    assert "recording.allow_roots" in refusal.value.hint
    check_root(Path(folder).expanduser(), Recording(allow_roots=(folder,)))
