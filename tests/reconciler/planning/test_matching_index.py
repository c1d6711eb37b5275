"""Looking policies up by a namespace's labels finds the one that trying them all, in order, would."""

from itertools import permutations

from nova_reconciler.planning.matching.policies import Matcher, why_no_match
from nova_reconciler.planning.model.item import Item
from nova_schemas.names import NAME_LABEL
from nova_schemas.objects import Key
from nova_schemas.policy import SchedulePolicy

SELECTORS = [
    None,
    {"matchLabels": {NAME_LABEL: "a"}},
    {"matchLabels": {"env": "prod", "team": "x"}},
    {"matchExpressions": [{"key": "env", "operator": "In", "values": ["dev", "prod"]}]},
    {"matchExpressions": [{"key": "env", "operator": "NotIn", "values": ["dev"]}]},
]
NAMESPACES = {"a": {"env": "dev"}, "b": {"env": "prod"}, "c": {"env": "prod", "team": "x"}, "d": {}}


def policy(name, selector):
    head = {"apiVersion": SchedulePolicy.API_VERSION, "kind": "SchedulePolicy", "metadata": {"name": name}}
    return SchedulePolicy.from_manifest(head | {"spec": {"namespaceSelector": selector}})


def test_the_first_policy_by_name_wins_however_it_selects_namespaces():
    items = {(key := Key("", name, "Namespace")): Item(key, "v1", labels) for name, labels in NAMESPACES.items()}
    for selectors in permutations(SELECTORS, 3):
        policies = {name: policy(name, selector) for name, selector in zip("pqr", selectors, strict=True)}
        matcher = Matcher(policies, items)
        for namespace in NAMESPACES:
            item = Item(Key(namespace, "settings", "ConfigMap"), "v1")
            expected = next((p for p in policies.values() if why_no_match(p, item, items) is None), None)
            assert matcher.policy_for(item) is expected


def test_objects_that_share_their_labels_are_still_told_apart_by_kind():
    secrets = {"metadata": {"name": "a"}, "spec": {"resourceSelectors": {"kinds": [{"group": "", "kind": "Secret"}]}}}
    head = {"apiVersion": SchedulePolicy.API_VERSION, "kind": "SchedulePolicy"}
    matcher = Matcher({"a": SchedulePolicy.from_manifest(head | secrets), "b": policy("b", None)}, {})
    items = [Item(Key("shop", "web", kind), "v1", {"app": "web"}) for kind in ("ConfigMap", "Secret", "Service")]
    assert [matcher.policy_for(item).name for item in items] == ["b", "a", "b"]
