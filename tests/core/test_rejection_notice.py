"""However much is rejected, the notice covers all of it and fits a hook's reply."""

import pytest

from turntree.core.engine.recording.rejection_notice import MAX_CHARACTERS, RejectionNotice
from turntree.core.model.quotes import QuotedChange
from turntree.core.model.records import Operation


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (20, "src/file19.py:7: took out"),
        (100, "src/file99.py at line 7"),
        (250, "src/file248.py, src/file249.py"),
        (5000, "5,000 files, in src/ (5,000)"),
    ],
)
def test_detail_gives_way_before_any_file_does(files, expected):
    notice, fields = RejectionNotice(), ("id", "folder", "summary", "created_at", "safety", "head")
    for number in range(files):
        change = QuotedChange(f"src/file{number}.py", 7, f"took out `{'x' * 80}`")
        rejection = Operation(kind="reject", rejected=(change,), **dict.fromkeys(fields, ""))
        notice.add(rejection, "", undone=False)
    text = "\n".join(notice.lines())
    assert expected in text and len(text) < MAX_CHARACTERS + 100
