import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from turntree.core.remote import secrets
from turntree.core.remote.cues import CUES, Cues
from turntree.core.remote.secrets import find, redact

KEY_BODY = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC"
# Put together here, so that no scanner takes this file for a leak.
LEAKS = [
    ("psql postgres://admin:{}@db.example/shop", "hunter2"),
    ("export ANTHROPIC_API_KEY={}", "sk-ant-" + "a1" * 20),
    ("token {} ok", "ghp_" + "a1" * 18),
    ("id {}", "AKIA" + "A1" * 8),
    ('password = "{}"', "correct-horse"),
    ("CARD_READER_TOKEN={}", "0a1b2c3d4e"),
    ("curl -H 'Authorization: Bearer {}'", "a1" * 15),
    ("-----BEGIN " + "PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----", KEY_BODY),
]


@pytest.mark.parametrize(("template", "secret"), LEAKS)
def test_a_secret_is_masked_in_plain_text_and_within_json(template, secret):
    plain = f'caf\u00e9 "quoted"\n{template.format(secret)}\nafter'
    for text in (plain, json.dumps({"result": plain, "type": "user"})):
        [finding] = find(text)
        masked = redact(text)
        assert secret in finding.value and secret not in finding.hint
        assert secret not in masked and len(masked) == len(text)
        assert find(masked) == []
    decoded = json.loads(masked)
    assert decoded["type"] == "user"
    assert decoded["result"].startswith('caf\u00e9 "quoted"\n')
    assert decoded["result"].endswith("\nafter")


def test_every_kind_of_secret_has_cues():
    assert {kind for kind, _ in secrets._patterns()} == CUES.keys()


@pytest.mark.parametrize("pattern", [pytest.param(p, id=kind) for kind, p in secrets._patterns()])
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(st.data(), st.sampled_from([0, 950, 990, 1990]))
def test_cues_hide_no_secret(pattern, data, margin):
    secret = data.draw(
        st.from_regex(pattern, fullmatch=True, alphabet=st.characters(codec="ascii"))
    )
    text = "\u0130" * margin + f" {secret} "
    found = list(secrets._matches(text))
    with pytest.MonkeyPatch.context() as without:
        without.setattr("turntree.core.remote.cues.CUES", {})
        without.setattr(Cues, "touches", lambda *_: True)
        assert found == list(secrets._matches(text))


def test_ordinary_text_and_placeholders_are_left():
    text = 'password = "${PASSWORD}"\nkey = lookup(token)\nhttps://example.com:8080/a@b 8.8.8.8'
    assert (find(text), redact(text)) == ([], text)


def test_a_known_secret_is_masked_out_of_context_but_a_plain_word_is_not():
    assert redact("it is hunter22, in postgres", ["hunter22", "postgres"]) == (
        "it is ********, in postgres"
    )
