"""Saves a small store and bundle, which every later version must open.

Run it once for each new schema or bundle version: `PYTHONPATH=tests python tests/released/make.py`.
What it has saved before is never changed.
"""

import json
import shutil
import tarfile
from pathlib import Path

from support.benchmarks import sandbox
from support.folders import shell
from support.recording import run, run_json
from support.released import observe, observe_review
from turntree.core.api import Project, Role
from turntree.core.db.schema import VERSION
from turntree.core.demo.story import build_demo
from turntree.core.features.sharing.records import FORMAT
from turntree.core.model.home import Home


def main():
    target = Path(__file__).resolve().parent / f"schema-{VERSION}-format-{FORMAT}"
    target.mkdir()
    with sandbox() as base:
        home = Home.default()
        root = build_demo(base, home)
        project = Project(root)
        session = project.sessions()[0].id
        run("-C", root, "export", session, "--to", target / "session.bundle", "--yes")
        shell("chmod 600 money.py; mkdir empty; ln -s money.py link; touch $'caf\\xe9'", root)
        project.checkpoint("with state", state={"epoch": 1}, metadata=["seed", 7])
        reviewed = observe_review(project)
        prompts = sum(each.role is Role.PROMPT for each in project.messages("@"))
        project.restore(project.log()[3].id)
        expected = {"root": str(root), "session": session, "checkpoints": observe(project)}
        expected["context"] = run_json("context", session, cwd=root)
        expected["guarded"] = {f"data/{f.name}": f.read_text() for f in (root / "data").iterdir()}
        expected |= {"review": reviewed, "prompts": prompts}
        expected["git_head"] = project.log()[3].git_head
        (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
        run("-C", root, "gc", "--yes")
        run("daemon", "stop")
        shutil.rmtree(home.path / "agents")
        with tarfile.open(target / "store.tar.xz", "w:xz") as archive:
            archive.add(home.path, ".", filter=lambda f: None if "daemon." in f.name else f)


if __name__ == "__main__":
    main()
