"""Required anti-affinity by hostname, reduced to numbered terms so that packing only compares small sets."""

from collections.abc import Iterable, Mapping

from nova_reconciler.planning.capacity.packing import NO_TERMS, AntiAffinityTerms
from nova_reconciler.planning.matching.policies import namespace_labels
from nova_reconciler.planning.model.item import Item
from nova_schemas.bundle import PodSet
from nova_schemas.objects import Key, Obj, digest, map_at
from nova_schemas.selectors import SelectorIndex, demands, selects


class AntiAffinity:
    def __init__(self, items: Mapping[Key, Item]) -> None:
        self._items = items
        self._numbers: dict[str, int] = {}
        self._terms = SelectorIndex[tuple[int, str, Obj]]()

    @property
    def is_empty(self) -> bool:
        return not self._numbers

    def learn(self, namespace: str, pods: Iterable[PodSet]) -> bool:
        """Numbers the pods' terms, and tells whether any was new."""
        known = len(self._numbers)
        for term in [term for like in pods if like.constraints for term in like.constraints.get("apart", ())]:
            if (name := digest([namespace, term])) not in self._numbers:
                number = self._numbers[name] = len(self._numbers)
                self._terms.add((number, namespace, term), demands(map_at(term, "labelSelector")))
        return len(self._numbers) > known

    def of(self, namespace: str, pods: PodSet) -> AntiAffinityTerms:
        if not self._numbers:
            return NO_TERMS
        declared = frozenset(self._numbers[digest([namespace, term])] for term in pods.constraints.get("apart", ()))
        selected_by = frozenset(
            number
            for number, origin, term in self._terms.candidates(pods.labels.items())
            if self._covers(term, origin, namespace)
            and "labelSelector" in term
            and selects(term["labelSelector"], pods.labels)
        )
        return AntiAffinityTerms(declared, selected_by) if declared or selected_by else NO_TERMS

    def _covers(self, term: Obj, origin: str, namespace: str) -> bool:
        listed = term.get("namespaces") or ()
        if "namespaceSelector" in term:
            return namespace in listed or selects(term["namespaceSelector"], namespace_labels(self._items, namespace))
        return namespace in (listed or (origin,))
