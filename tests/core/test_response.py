import json

import pytest

from turntree.core.api import NotFoundError, RefusedError, Response, Tokens

FULL = Response(
    timestamp="2026-01-02T03:04:05.000+00:00",
    text="é \ud83d \x1b[1m\r\n",
    session_id="abc",
    method="api",
    provider="claude",
    cost_usd=0.1 + 0.2,
    usage=Tokens(input=1, output=2, cache_read=3, cache_write=4),
    raw_response={"duration_ms": 5, "nested": [{"a": None}]},
)


def test_it_loads_back_equal(tmp_path):
    FULL.save(tmp_path / "r.json")
    assert Response.load(tmp_path / "r.json") == FULL
    assert list(json.loads(FULL.to_json())) == [
        *("version", "timestamp", "text", "session_id", "method", "provider"),
        *("cost_usd", "usage", "raw_response"),
    ]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_it_loads_as_an_editor_or_a_shell_saves_it(tmp_path, encoding):
    (tmp_path / "r.json").write_text(FULL.to_json(), encoding, newline="\r\n")
    assert Response.load(tmp_path / "r.json") == FULL


def test_version_and_text_are_enough_but_continue_nothing(project):
    loaded = Response.from_json('{"version": "1.7", "text": "hi", "added_later": 1}')
    assert loaded == Response(version="1.7", text="hi")
    with pytest.raises(NotFoundError, match="names no session"):
        project.send("more", session=loaded)


def test_a_newer_major_version_is_refused_by_name():
    with pytest.raises(RefusedError, match=r"version 10\.0"):
        Response.from_json('{"version": "10.0", "text": {"reshaped": true}}')


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"text": "a"}', '{"version": "1.0"}', '{"version": "x", "text": ""}', b"\xff"],
)
def test_anything_else_is_a_clear_error(text):
    with pytest.raises(RefusedError, match="not a saved response"):
        Response.from_json(text)
