"""Transcripts that agents wrote before turntree was there, in their usual folders."""

from pathlib import Path

from support.transcripts import AT, codex_turn, gemini_turn, lines, rollout

THREAD = "0199aaaa-bbbb-7ccc-8ddd-eeeeeeeeeeee"
SONNET = "claude-sonnet-4-5-20250929"


class ClaudePast:
    """Builds a transcript record by record, each following the last."""

    def __init__(self, root, name="old"):
        self.root, self.name, self.records, self.leaf = root, name, [], None
        self.path = Path.home() / ".claude" / "projects" / "any" / f"{name}.jsonl"
        self.at = AT

    def add(self, kind, content, body=None, **fields):
        uuid = f"{self.name}-{len(self.records)}"
        record = {"type": kind, "uuid": uuid, "parentUuid": self.leaf, "timestamp": self.at}
        record |= {"sessionId": self.name, "cwd": str(self.root), **fields}
        self.records.append(record | {"message": {"content": content, **(body or {})}})
        self.leaf = self.leaf if fields.get("isSidechain") else uuid

    def reply(self, content, output=100, model=SONNET, id=None, **fields):
        usage = {"input_tokens": 1000, "output_tokens": output}
        body = {"id": id or f"msg-{self.name}-{len(self.records)}", "model": model, "usage": usage}
        self.add("assistant", content, body, **fields)

    def use(self, tool, failed=False, **arguments):
        call = f"call-{self.name}-{len(self.records)}"
        self.reply([{"type": "tool_use", "id": call, "name": tool, "input": arguments}])
        result = {"type": "tool_result", "tool_use_id": call, "content": "ok", "is_error": failed}
        self.add("user", [result])

    def turn(self, prompt, **reply):
        self.add("user", prompt)
        self.reply(f"Answered {prompt}", **reply)
        return self

    def save(self):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_bytes(lines(*self.records))
        return self.path


def codex_past(root):
    patch = "*** Begin Patch\n*** Update File: app.py\n@@\n keep\n-old\n+new\n*** End Patch"
    edit = rollout(
        "response_item", "custom_tool_call", name="apply_patch", call_id="e", input=patch
    )
    turn = codex_turn(1)
    folder = Path.home() / ".codex" / "sessions" / "2026" / "01" / "02"
    folder.mkdir(parents=True)
    path = folder / f"rollout-2026-01-02T03-04-05-{THREAD}.jsonl"
    header = rollout("session_meta", id=THREAD, cwd=str(root))
    path.write_bytes(lines(header, *turn[:3], edit, *turn[3:]))
    return path


def gemini_past(root):
    folder = Path.home() / ".gemini" / "tmp" / "project"
    (folder / "chats").mkdir(parents=True)
    (folder / ".project_root").write_text(str(root))
    path = folder / "chats" / "session-2026-01-02T03-04-abcd1234.jsonl"
    path.write_bytes(lines({"sessionId": "abcd1234", "projectHash": "h"}, *gemini_turn(2)))
    return path
