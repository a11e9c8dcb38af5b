"""What a released store must go on giving, in a form that does not depend on its layout."""

import hashlib

from turntree.core.api.access import access
from turntree.core.objects.snapshots import walk

FIELDS = ("id", "parent", "session", "branch", "kind", "label", "created_at", "files_changed")


def observe(project):
    store = access(project).store

    def files(snapshot, private):
        digest = hashlib.sha256()
        for path, entry in walk(store, snapshot):
            if private or not entry.private:
                data = store.read_blob(entry.blob) if entry.blob else None
                digest.update(ascii((path, entry.kind.value, entry.mode, data)).encode())
        return digest.hexdigest()

    return [
        {
            **{name: getattr(checkpoint, name) for name in FIELDS},
            "files": files(checkpoint.snapshot, True),
            "shared_files": files(checkpoint.snapshot, False),
            "said": hashlib.sha256(
                ascii([message.text for message in project.messages(checkpoint.id)]).encode()
            ).hexdigest(),
            "state": project.state(checkpoint.id).state,
        }
        for checkpoint in project.log()
    ]


def observe_review(project):
    found = project.review()
    return {
        "hunks": [[f.path, h.line, list(h.prompts)] for f in found.files for h in f.hunks],
        "comments": [[c.path, c.line, c.text, c.sent, c.answer] for c in found.comments],
    }
