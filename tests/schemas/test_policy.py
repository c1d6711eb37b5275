"""Policies that cannot mean anything, and field paths."""

import pytest

from nova_schemas.field_path import format_path, parse_keyed_path, parse_path, set_path
from nova_schemas.policy import SchedulePolicy
from tests.builders import deployment, one_of, override, policy


def overriding(path):
    return {"spread": {"overrides": [override("a", deployment(), {path: "x"})]}}


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}}, "operator"),
        ({"clusterSelector": one_of()}, "need values"),
        ({"orderedClusterSelector": {"matchLabels": {"a": "b"}}}, "needs an In expression"),
        ({"tiers": "a", "spread": {}}, "cannot be combined"),
        ({"tiers": "a", "OrderedClusterSelector": one_of("a")}, "one spelling"),
        ({"rollout": {"stages": [{"name": "canary", "soak": 10}]}}, "write it like 500ms, 30s"),
        ({"spillMode": "Replicas"}, "needs orderedClusterSelector"),
        ({"spread": {"percentageSplit": {"a": 0}}}, "above 0"),
        ({"spread": {"percentageSplit": {"a": 101}}}, "100"),
        ({"spread": {"percentageSplit": [{"topologyValue": "a", "percentage": 1}] * 2}}, "more than once"),
        *((overriding(path), "not a field path") for path in ("$.spec..x", "a[name = b]", "a[name==b]", "a[name=]")),
        *(
            (overriding(path), "cannot change")
            for path in ("kind", "metadata", "metadata.name", "metadata.namespace.x")
        ),
    ],
)
def test_a_meaningless_policy_is_refused(spec, complaint):
    with pytest.raises(ValueError, match=complaint):
        SchedulePolicy.from_manifest(policy(**spec))


def test_a_field_path_reads_back_as_written():
    text = "a.b[0]['x.y/z'].c"
    assert (parse_path(text), format_path(parse_path(text))) == (("a", "b", 0, "x.y/z", "c"), text)


def test_setting_a_path_creates_maps_but_not_list_items():
    obj = {"list": []}
    set_path(obj, ("a", "b"), 1)
    assert obj == {"list": [], "a": {"b": 1}}
    with pytest.raises(ValueError, match="list has no item 0"):
        set_path(obj, ("list", 0), 1)


@pytest.mark.parametrize("text", ["a[name=web].b", "a[metadata.name=x.y/z][0]", "a[name='b] c']", 'a[name="it\'s"]'])
def test_a_key_reads_back_as_written_and_is_refused_outside_an_override(text):
    assert format_path(parse_keyed_path(text)) == text
    with pytest.raises(ValueError, match="only a policy's override can; give its index"):
        parse_path(text)
