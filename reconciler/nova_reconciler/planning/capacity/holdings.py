"""The pods that objects have on each cluster, and their totals."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field, replace

from nova_reconciler.planning.capacity.anti_affinity import AntiAffinity
from nova_reconciler.planning.capacity.packing import Demand, likeness
from nova_reconciler.planning.model.item import Item
from nova_schemas.bundle import PodSet, total_requests
from nova_schemas.objects import Key
from nova_schemas.pods import Amounts, add


@dataclass
class Holdings:
    pods: dict[str, dict[Key, tuple[PodSet, ...]]] = field(default_factory=lambda: defaultdict(dict))
    totals: dict[str, Amounts] = field(default_factory=lambda: defaultdict(dict))
    roomless: set[tuple[str, Key]] = field(default_factory=set)
    """Objects with pods that are known to have no node."""
    items: Mapping[Key, Item] = field(default_factory=dict)
    """At least the Namespaces of these pods, whose labels decide which anti-affinity terms select them."""
    terms: AntiAffinity | None = None
    """Set if any of these pods has anti-affinity."""
    _alike: dict[str, dict[Hashable, dict[Key, int]]] = field(default_factory=lambda: defaultdict(dict))
    """By cluster and likeness, how many pods each adopted object has."""

    def batched(self, cluster: str) -> Demand | None:
        """What `batches` makes of these pods where there is no anti-affinity, without a look at each."""
        if cluster not in self._alike:
            return None
        found: dict[Key, tuple[PodSet, ...]] = defaultdict(tuple)
        for kind, counts in self._alike[cluster].items():
            key = min(counts)
            first = next(pods for pods in self.pods[cluster][key] if self._kind(cluster, key, pods) == kind)
            found[key] += (replace(first, count=sum(counts.values())),)
        return found

    def _kind(self, cluster: str, key: Key, pods: PodSet) -> Hashable:
        return likeness(pods), (cluster, key) in self.roomless

    def copy_for(self, clusters: Collection[str]) -> "Holdings":
        return Holdings(
            {name: dict(self.pods.get(name, {})) for name in clusters},
            {name: dict(self.totals.get(name, {})) for name in clusters},
            set(self.roomless),
        )

    def adopt(self, other: "Holdings", keys: Collection[Key]) -> None:
        """Takes over what these objects hold in `other`. None may have a pod on every node, which has no total."""
        self.roomless |= {entry for entry in other.roomless if entry[1] in keys}
        for cluster, held in other.pods.items():
            for key in held.keys() & keys:
                self.pods[cluster][key] = held[key]
                add(self.totals[cluster], total_requests(held[key]))
                for pods in held[key]:
                    counts = self._alike[cluster].setdefault(self._kind(cluster, key, pods), {})
                    counts[key] = counts.get(key, 0) + (pods.count or 0)

    def release(self, keys: Collection[Key]) -> None:
        for cluster, held in self.pods.items():
            for key in held.keys() & keys:
                add(self.totals[cluster], total_requests(sets := held.pop(key)), -1)
                for kind in {self._kind(cluster, key, pods) for pods in sets}:
                    del self._alike[cluster][kind][key]
                    if not self._alike[cluster][kind]:
                        del self._alike[cluster][kind]
        self.roomless = {entry for entry in self.roomless if entry[1] not in keys}
