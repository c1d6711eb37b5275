"""Which policy decides an object."""

from collections.abc import Iterable, Mapping

from nova_reconciler.planning.model.item import Item
from nova_schemas.names import NAME_LABEL
from nova_schemas.objects import Key
from nova_schemas.policy import ResourceSelectors, SchedulePolicy
from nova_schemas.selectors import Label, SelectorIndex, demands


def namespace_labels(items: Mapping[Key, Item], namespace: str, scope: str = "") -> dict[str, str]:
    key = Key("", namespace, "Namespace")
    declared = items.get(key.within(scope)) or items.get(key)
    return (declared.labels if declared else {}) | {NAME_LABEL: namespace}


def _selects_namespace(policy: SchedulePolicy, labels: Mapping[str, str]) -> bool:
    return policy.spec.namespace_selector is None or policy.spec.namespace_selector.matches(labels)


def _kind_matches(selectors: ResourceSelectors, key: Key) -> bool:
    return not selectors.kinds or any(
        kind.kind == key.kind and ("" if kind.group == "core" else kind.group) == key.group for kind in selectors.kinds
    )


def _own_labels(item: Item) -> dict[str, str]:
    return item.labels | {NAME_LABEL: item.key.name} if item.key.kind == "Namespace" else item.labels


def _of_namespace(labels: Iterable[Label]) -> list[Label]:
    """Kept apart from an object's own labels, whose keys have no space."""
    return [(f"namespace {key}", value) for key, value in labels]


def _labels_match(selectors: ResourceSelectors, item: Item) -> bool:
    labels = _own_labels(item)
    # A catch-all policy for one namespace must not claim every cluster-scoped object.
    if not item.key.namespace and not selectors.kinds:
        return any(not selector.is_empty and selector.matches(labels) for selector in selectors.label_selectors)
    return not selectors.label_selectors or any(selector.matches(labels) for selector in selectors.label_selectors)


def _selects_object(policy: SchedulePolicy, item: Item) -> bool:
    selectors = policy.spec.resource_selectors
    if selectors is None:
        return bool(item.key.namespace)
    return _kind_matches(selectors, item.key) and _labels_match(selectors, item)


def why_no_match(policy: SchedulePolicy, item: Item, items: Mapping[Key, Item]) -> str | None:
    """None if the policy matches."""
    key, selectors = item.key, policy.spec.resource_selectors
    if key.namespace and not _selects_namespace(policy, namespace_labels(items, key.namespace, key.scope)):
        return f"namespace {key.namespace} does not have {policy.spec.namespace_selector}"
    if _selects_object(policy, item):
        return None
    if selectors and not _kind_matches(selectors, key):
        return f"it selects only {', '.join(kind.kind for kind in selectors.kinds)}"
    if selectors and (wanted := [str(s) for s in selectors.label_selectors if not s.is_empty]):
        return f"the object does not have {' or '.join(wanted)}"
    return "a cluster-scoped object is matched only by its labels or its kind"


class Matcher:
    """For the objects of one scope."""

    def __init__(
        self,
        policies: Mapping[str, SchedulePolicy],
        items: Mapping[Key, Item],
        fallbacks: Mapping[str, SchedulePolicy] | None = None,
    ) -> None:
        self._items = items
        self._policies = [some[name] for some in (policies, fallbacks or {}) for name in sorted(some)]
        self._namespaces: dict[str, dict[str, str]] = {}
        self._matched: dict[tuple[object, ...], SchedulePolicy | None] = {}
        self._reads_kinds = any(p.spec.resource_selectors and p.spec.resource_selectors.kinds for p in self._policies)
        self._namespaced, self._cluster_scoped = SelectorIndex[int](), SelectorIndex[int]()
        for position, policy in enumerate(self._policies):
            where, what = policy.spec.namespace_selector, policy.spec.resource_selectors
            of_namespace = list(map(_of_namespace, demands(where.dump()))) if where else []
            for own in [demands(selector.dump()) for selector in (what.label_selectors if what else ())] or [[]]:
                self._namespaced.add(position, [*own, *of_namespace])
                if what:
                    self._cluster_scoped.add(position, own)

    def policy_for(self, item: Item) -> SchedulePolicy | None:
        """An application's objects mostly share their namespace and labels, and so their answer."""
        alike = (item.key.namespace, self._reads_kinds and item.key.group_kind, *_own_labels(item).items())
        if alike not in self._matched:
            self._matched[alike] = self._first_match(item)
        return self._matched[alike]

    def _first_match(self, item: Item) -> SchedulePolicy | None:
        namespace, labels = item.key.namespace, _own_labels(item).items()
        if namespace not in self._namespaces:
            self._namespaces[namespace] = namespace_labels(self._items, namespace, item.key.scope)
        around = self._namespaces[namespace]
        index = self._namespaced if namespace else self._cluster_scoped
        for position in sorted(index.candidates([*labels, *_of_namespace(around.items())])):
            policy = self._policies[position]
            if _selects_object(policy, item) and (not namespace or _selects_namespace(policy, around)):
                return policy
        return None
