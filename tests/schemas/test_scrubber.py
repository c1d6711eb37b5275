import base64
import json
from urllib.parse import quote

import pytest

from nova_schemas.scrubber import Scrubber

NOTHING_KNOWN = Scrubber((), (), ())


@pytest.mark.parametrize(
    "line",
    [
        "fetch https://me:hunter2@git.example.com/a.git failed",
        "fetch https://me:a@hunter2@git.example.com/a.git failed",
        "GET https://git.example.com/a?sig=hunter2",
        "Authorization: Bearer aaaaaahunter2aaaaaa",
        "joining with abc123.hunter2aaaaaaaaa",
        "eyJhbGciOiJSUzI1.eyJzdWIiOiJzeXN0.hunter2",
        "ghp_hunter2aaaaaaaaaaaaaaaaaa",
        "--db-password=hunter2 --verbose",
        "AWS_SECRET_ACCESS_KEY=hunter2",
        '{"token": "a hunter2"}',
        json.dumps({"message": '{"token": "a hunter2"}'}),
        'spec.a: Invalid value: "a \\" hunter2": too long',
        'spec.a: Invalid value: map[string]string{"a":"hunter2"}',
        "-----BEGIN EC PRIVATE KEY-----\nhunter2\n",
    ],
)
def test_a_credential_is_known_by_its_shape(line):
    assert "hunter2" not in NOTHING_KNOWN.text(line) and "(hidden)" in NOTHING_KNOWN.text(line)


@pytest.mark.parametrize(
    "line", ["cannot reach https://10.0.0.1:6443: timed out", "Secret shop/db is placed on onprem", "git@host:a.git"]
)
def test_ordinary_lines_stay(line):
    assert NOTHING_KNOWN.text(line) == line


def test_a_known_value_is_hidden_however_it_is_spelt():
    value = 'p@ss "wörd"/1'
    scrubber = Scrubber([value], (), ())
    for spelt in (value, json.dumps(value)[1:-1], quote(value, safe=""), base64.b64encode(value.encode()).decode()):
        assert scrubber.text(f"a{spelt}z") == "a(hidden)z"


def test_parts_of_a_file_short_values_and_overlapping_values_are_hidden():
    file = "[db]\nurl = postgres://app:tr0ub4dor@db/shop\nsalt: c2FsdHNhbHQxMjM0\n"
    scrubber = Scrubber([file, "4711", "abcdefgh12", "gh12345678"], (), ())
    assert scrubber.text("tr0ub4dor c2FsdHNhbHQxMjM0 4711 147110") == "(hidden) (hidden) (hidden) 147110"
    assert scrubber.data({"a": ["abcdefgh12345678", 1]}) == {"a": ["(hidden)", 1]}


def test_an_objects_name_stays_even_if_a_setting_repeats_it():
    scrubber = Scrubber((), ["orders-db", "something-else"], {"orders-db"})
    assert scrubber.text("orders-db something-else") == "orders-db (hidden)"
