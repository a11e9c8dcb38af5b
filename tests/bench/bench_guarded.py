"""What guarded files cost a step. Name rows to run only those; see `ROWS`."""

import os
import shutil
import subprocess
from functools import partial

from bench_checkpoints import EDITED, numbers, recorded, scratch

from support.benchmarks import at_most, medians, run_rows, timed
from support.guarded import put
from turntree.core.model.config import MEGABYTE

FILES, REFS, GIGABYTE = 10_000, 1000, 1024 * MEGABYTE


def project(refs=0):
    root = scratch("project")
    put(root, {".gitignore": "data/\n", **dict.fromkeys(EDITED, "int x;\n")})
    put(root, {f"src/{n // 50}/{n}.c": f"int x{n};\n" for n in range(500)})
    git = "git -c user.name=a -c user.email=a@b.c"
    run = partial(subprocess.run, shell=True, cwd=root, check=True, text=True)
    run(f"git init -q && git add . && {git} commit -qm first")
    run(
        "git update-ref --stdin",
        input="".join(f"create refs/heads/b{n} HEAD\n" for n in range(refs)),
    )
    return root


def whole_step(scene):
    """Both hooks of a shell command."""
    call = {"tool_name": "Bash", "tool_input": {"command": "true"}}
    call["tool_use_id"] = f"call-{next(numbers)}"
    before = scene.hook("PreToolUse", **call)
    scene.hook("PostToolBatch", tool_calls=[call])
    return before + scene.step()


def step():
    plain, guarded = project(), project(REFS)
    for n in range(FILES):
        put(guarded, {f"data/{n // 100}/{n}.bin": os.urandom(GIGABYTE // FILES)})
    with recorded(plain) as without, recorded(guarded) as scene:
        assert scene.project.checkpoint().protection.files == FILES
        for watcher in ("auto", "scan"):
            for each in (scene, without):
                settings = f'[recording]\nwatcher = "{watcher}"\n'
                each.home.config.write_text(f"[storage]\nquiet_seconds = 86400\n{settings}")
            os.sync()
            ours, baseline = medians(partial(whole_step, scene), partial(whole_step, without))
            how = "" if watcher == "auto" else ", no inotify"
            at_most(f"Step, 10,000 guarded files, 1,000 refs / none{how}", ours, baseline, 1.5)


def removal():
    root = project()
    put(root, {"data/model.bin": b""})
    with (root / "data/model.bin").open("wb") as file:
        file.writelines(os.urandom(MEGABYTE) for _ in range(GIGABYTE // MEGABYTE))
    os.sync()
    copying = timed(partial(shutil.copyfile, root / "data/model.bin", scratch("copy")))
    with recorded(root) as scene:
        call = {"tool_name": "Bash", "tool_input": {"command": "rm data/model.bin"}}
        held = scene.hook("PreToolUse", **call, tool_use_id="one")
        held += timed((root / "data/model.bin").unlink)
        held += scene.hook("PostToolBatch", tool_calls=[call | {"tool_use_id": "one"}])
        (loss,) = scene.project.current().losses
        assert (loss.size, loss.lost) == (GIGABYTE, None)
    at_most("Removing a 1 GB file / copying it", held, copying, 0.1)


ROWS = [step, removal]

if __name__ == "__main__":
    run_rows("Guarded files", ROWS)
