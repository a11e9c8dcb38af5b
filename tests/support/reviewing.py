"""Reading a review in a form that is easy to compare."""

import subprocess

from turntree.core.api import review


def shell(command):
    subprocess.run(command, shell=True, check=True, capture_output=True)


def pending(project, session=None, **options):
    """Each file's hunks, as their changed lines or their summary."""
    found = {}
    for file in review.read(project, session, **options).files:
        hunks = zip(file.hunks, review.hunks(project, file, session), strict=True)
        found[file.path] = [
            hunk.summary
            or " ".join(x.sign + x.data.decode().strip() for x in text.lines if x.sign != " ")
            for hunk, text in hunks
        ]
    return found


def hunk(project, path, number=0):
    return next(each for each in review.read(project).files if each.path == path).hunks[number]
