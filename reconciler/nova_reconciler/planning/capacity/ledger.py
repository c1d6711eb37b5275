"""Who holds what room on each cluster, while one plan is being made."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import NamedTuple

from nova_reconciler.planning.capacity.anti_affinity import AntiAffinity
from nova_reconciler.planning.capacity.holdings import Holdings
from nova_reconciler.planning.capacity.packing import (
    AntiAffinityTerms,
    Demand,
    Packing,
    batches,
    hardest_first,
    is_picky,
)
from nova_reconciler.planning.capacity.quotas import Quotas
from nova_reconciler.planning.result import Usage
from nova_reconciler.planning.snapshot import Snapshot
from nova_schemas.bundle import PodSet, total_requests
from nova_schemas.objects import Key
from nova_schemas.pods import Amounts, add
from nova_schemas.quantity import LARGEST
from nova_schemas.text import plural


class Fit(NamedTuple):
    """`packing` is None if the demand does not fit, and then `shortfall` says why."""

    packing: Packing | None
    shortfall: str = ""
    by_quota: bool = False
    """More nodes would not help."""


class Ledger:
    """A cluster's nodes are packed only when a decision needs them, so a settled fleet is cheap to plan."""

    def __init__(self, snapshot: Snapshot, others: Holdings | None = None) -> None:
        """`others` is the room of objects that the snapshot leaves out."""
        self.holdings = (others or Holdings()).copy_for(snapshot.clusters)
        self.uses = 0
        """Rises whenever an answer depends on who holds what, or that changes."""
        self._snapshot = snapshot
        self._held, self._totals, self._roomless = self.holdings.pods, self.holdings.totals, self.holdings.roomless
        self._others, self._own = others or Holdings(), defaultdict[str, set[Key]](set)
        self._packings: dict[str, Packing] = {}
        self._quotas: dict[str, Quotas] = {}
        self._empties: dict[str, Packing] = {}
        self._room: dict[str, list[tuple[str, int, int]]] = {}
        self._terms = (others and others.terms) or AntiAffinity(others.items if others else snapshot.items)
        for key, item in snapshot.items.items():
            if item.workload:
                self._terms.learn(key.namespace, item.workload.pods)

    def hold(self, cluster: str, demand: Demand, packing: Packing | None = None, *, roomless: bool = False) -> None:
        """Replaces what these objects hold. Pass the packing that was found to have room for them, if any.

        `roomless` says that some of their pods are known to have no node.
        """
        if cluster not in self._held:
            return
        self._learn(demand)
        held, totals = self._held[cluster], self._totals[cluster]
        for key, pods in demand.items():
            if pods and roomless != ((cluster, key) in self._roomless):
                self.uses += 1
                self._roomless ^= {(cluster, key)}
                self._packings.pop(cluster, None)
            if (old := held.get(key, ())) != pods:
                self.uses += 1
                add(totals, self._total(cluster, old), -1)
                add(totals, self._total(cluster, pods))
                held[key] = pods
                self._own[cluster].add(key)
                if cluster in self._quotas:
                    self._quotas[cluster].replace(key, old, pods)
                self._room.pop(cluster, None)
                self._packings.pop(cluster, None)
        if packing:
            self._packings[cluster] = packing

    def holdings_without(self, copies: Mapping[Key, Collection[str]]) -> Holdings:
        """The `others` of a ledger for only these objects, each given with its clusters."""
        rest = self.holdings.copy_for(self._held)
        rest.terms = self._terms
        for key, clusters in copies.items():
            for cluster in clusters:
                if cluster in rest.pods and (pods := rest.pods[cluster].pop(key, None)):
                    add(rest.totals[cluster], self._total(cluster, pods), -1)
                    rest.roomless.discard((cluster, key))
        return rest

    def quotas(self, cluster: str) -> Quotas:
        if cluster not in self._quotas:
            count = partial(self._count, cluster)
            self._quotas[cluster] = Quotas(self._snapshot.clusters[cluster], self._held[cluster], count)
        return self._quotas[cluster]

    def holds_pods(self, cluster: str) -> bool:
        self.uses += 1
        return any(self._totals[cluster].values())

    def without(self, cluster: str, keys: Collection[Key]) -> Packing:
        """The cluster as it would be if these objects held nothing there."""
        self.uses += 1
        held = self._held[cluster]
        if any(held.get(key) for key in keys):
            return self._pack(cluster, self._demand(cluster, keys))
        if cluster not in self._packings:
            self._packings[cluster] = self._pack(cluster, self._demand(cluster, ()))
        return self._packings[cluster]

    def _demand(self, cluster: str, without: Collection[Key]) -> Demand:
        held, rest = self._held[cluster], self._others.batched(cluster) if self._terms.is_empty else None
        keys = held if rest is None else self._own[cluster]
        return {**(rest or {}), **{key: held[key] for key in keys if key not in without}}

    def fit(self, cluster: str, demand: Demand) -> Fit:
        self.uses += 1
        self._learn(demand)
        if shortfall := self._exhausted(cluster, demand):
            return Fit(None, shortfall)
        before = self.without(cluster, demand.keys())
        fit = self.fit_on(before, demand)
        # Packing fills one node after another, whereas kube-scheduler spreads pods. So a node that looks full need not
        # be, and pods that need particular nodes get a second try, ahead of the others.
        if fit.packing is None and any(is_picky(pods) for sets in demand.values() for pods in sets):
            need = total_requests((pods for sets in demand.values() for pods in sets), nodes=1)
            if all(before.spare.get(name, amount) >= amount for name, amount in need.items()):
                again = self.fit_on(self._empty(cluster), {**self._held[cluster], **demand})
                return again if again.packing else fit
        return fit

    def _exhausted(self, cluster: str, demand: Demand) -> str | None:
        """The shortfall, if the totals alone leave no room for a first pod.

        Every unit that lacks room is tried again in each plan. Packing the nodes for each takes quadratic time.
        """
        key, pods = next(iter(hardest_first(demand)), (None, None))
        if key is None or pods is None or not pods.count:
            return None
        empty, held, totals = self._empty(cluster), self._held[cluster], self._totals[cluster]
        own = self._total(cluster, [like for other in demand if other in held for like in held[other]])
        spare = {name: free - totals.get(name, 0) + own.get(name, 0) for name, free in empty.spare.items()}
        if all(spare.get(name, amount) >= amount for name, amount in pods.requests.items()):
            return None
        return self.shortfall(Packing(empty.cluster, empty.nodes, spare), key, pods, 0, pods.count)

    def _empty(self, cluster: str) -> Packing:
        if cluster not in self._empties:
            self._empties[cluster] = Packing.empty(self._snapshot.clusters[cluster])
        return self._empties[cluster]

    def _total(self, cluster: str, sets: Iterable[PodSet]) -> Amounts:
        total: Amounts = {}
        for pods in sets:
            add(total, pods.requests, self._count(cluster, pods))
        return total

    def _count(self, cluster: str, pods: PodSet) -> int:
        """A DaemonSet counts on the nodes that admit it."""
        return self._empty(cluster).wanted(pods) if pods.count is None else pods.count

    def fit_on(self, packing: Packing, demand: Demand) -> Fit:
        for key, pods in hardest_first(demand):
            wanted = packing.wanted(pods)
            packing, placed = packing.add(pods, self.anti_affinity(key, pods))
            if placed < wanted:
                return Fit(None, self.shortfall(packing, key, pods, placed, wanted))
        return Fit(packing)

    def shortfall(self, full: Packing, key: Key, pods: PodSet, placed: int, wanted: int) -> str:
        cause = full.shortage(pods, self.anti_affinity(key, pods), wanted - placed)
        return f"room for {placed} of {plural(wanted, 'pod')} of {key.name}, {cause}"

    def free_share(self, cluster: str, need: Amounts) -> float:
        """The free share of the cluster's scarcest resource, once `need` is taken. Unknown capacity is all free."""
        self.uses += 1
        if (room := self._room.get(cluster)) is None:
            room = self._room[cluster] = self._free_and_whole(cluster)
        least = math.inf
        for name, free, whole in room:
            if (name in need or name in ("cpu", "memory")) and (share := (free - need.get(name, 0)) / whole) < least:
                least = share
        return least if least < math.inf else float(self._snapshot.clusters[cluster].pools is None)

    def _free_and_whole(self, cluster: str) -> list[tuple[str, int, int]]:
        view, taken = self._snapshot.clusters[cluster], self._totals[cluster]
        return [
            (name, whole - view.used.get(name, 0) - taken.get(name, 0), whole)
            for name, whole in view.allocatable.items()
            if whole and name != "pods"
        ]

    def usage(self) -> dict[str, Usage]:
        usage = {}
        for name, view in sorted(self._snapshot.clusters.items()):
            nova = self._totals[name]
            allocatable = None if view.pools is None else view.allocatable
            usage[name] = Usage(
                allocatable, view.used, {kind: min(amount, LARGEST) for kind, amount in nova.items() if amount}
            )
        return usage

    def anti_affinity(self, key: Key, pods: PodSet) -> AntiAffinityTerms:
        return self._terms.of(key.namespace, pods)

    def _learn(self, demand: Demand) -> None:
        """An override or an older revision may bring a term that the packings know nothing of."""
        for key, pods in demand.items():
            if pods and self._terms.learn(key.namespace, pods):
                self._packings.clear()

    def _pack(self, cluster: str, demand: Demand) -> Packing:
        """Pods that do have nodes may find none here. The gaps are then an artefact of this packing, and are closed."""
        view = self._snapshot.clusters[cluster]
        lacking = {key for name, key in self._roomless if name == cluster}
        merged = batches(demand, lacking, self.anti_affinity)
        for first in ("cpu", "memory"):
            packing, stranded = self._empty(cluster), []
            # Pods that are known to lack nodes go last, so that they displace none that have them.
            for key, pods in sorted(hardest_first(merged, first), key=lambda entry: entry[0] in lacking):
                packing, placed = packing.add(pods, self.anti_affinity(key, pods), insist=True)
                if placed < (pods.count or 0) and not view.autoscaled and key not in lacking:
                    stranded.append(pods)
            if not stranded:
                break
        for pods in stranded:
            packing = packing.without_gaps(pods)
        return packing
