"""Packs pods onto one cluster's nodes. Like nodes are counted together, so the cost does not grow with their number."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import orjson

from nova_reconciler.planning.capacity.devices import DeviceRequests, allocate, requests_on, slot
from nova_reconciler.planning.model.cluster_view import ClusterView, Pool
from nova_reconciler.planning.model.node_rules import why_excluded, with_extended_tolerations
from nova_schemas.bundle import PodSet
from nova_schemas.objects import Key
from nova_schemas.pods import HOST_PORT, Amounts, add
from nova_schemas.quantity import readable_amount

_ORDINARY = ("cpu", "memory", "pods", "ephemeral-storage")
_NONE: frozenset[int] = frozenset()


class AntiAffinityTerms(NamedTuple):
    """Anti-affinity terms by number: those that some pods declare, and those that select them."""

    declared: frozenset[int] = _NONE
    selected_by: frozenset[int] = _NONE

    def clashes(self, other: "AntiAffinityTerms") -> bool:
        return bool(self.declared & other.selected_by or self.selected_by & other.declared)


NO_TERMS = AntiAffinityTerms()


class Nodes(NamedTuple):
    """Nodes of one pool with the same room left."""

    number: int
    pool: int
    free: Amounts
    terms: AntiAffinityTerms = NO_TERMS


def _free(free: Amounts, resource: str) -> int:
    return free[resource] if resource in free else int(resource.startswith(HOST_PORT))


def _is_special(pool: Pool) -> bool:
    return bool(pool.devices) or any(amount and name not in _ORDINARY for name, amount in pool.allocatable.items())


def _fill(
    nodes: Nodes, pods: PodSet, terms: AntiAffinityTerms, devices: DeviceRequests, limit: int
) -> tuple[int, Nodes]:
    """How many of the pods one such node takes, and that node afterwards."""
    free = nodes.free
    for resource, amount in pods.requests.items():
        if (room := _free(free, resource)) < amount:
            return 0, nodes
        limit = min(limit, room // amount)
    if terms is not NO_TERMS:
        if terms.clashes(nodes.terms):
            return 0, nodes
        limit = 1 if terms.clashes(terms) else limit
        terms = AntiAffinityTerms(terms.declared | nodes.terms.declared, terms.selected_by | nodes.terms.selected_by)
    for served in range(limit if devices else 0):
        if (rest := allocate(free, devices)) is None:
            limit = served
            break
        free = rest
    left = free | {resource: _free(free, resource) - amount * limit for resource, amount in pods.requests.items()}
    return limit, Nodes(1, nodes.pool, left, nodes.terms if terms is NO_TERMS else terms)


def _phrase(cause: str, pods: PodSet, missing: int) -> str:
    if cause not in pods.requests:
        return cause
    if cause.startswith(HOST_PORT):
        return f"host port {cause.removeprefix(HOST_PORT)} short by {missing}"
    return f"{cause} short by {readable_amount(cause, pods.requests[cause] * missing)}"


@dataclass(frozen=True, slots=True)
class Packing:
    cluster: ClusterView
    nodes: tuple[Nodes, ...]
    spare: Amounts
    """Free on the whole cluster. Pods that found no node count too, since they take the first room that appears."""

    @classmethod
    def empty(cls, cluster: ClusterView) -> Self:
        nodes, spare = [], Amounts()
        # Ordinary nodes fill first, to leave the CPUs beside GPUs for the pods that need those.
        for index, pool in sorted(enumerate(cluster.pools or ()), key=lambda entry: _is_special(entry[1])):
            free = {name: max(_free(pool.allocatable, name) - used, 0) for name, used in pool.used.items()}
            free = pool.allocatable | free
            add(spare, {name: amount for name, amount in free.items() if name in pool.allocatable}, pool.count)
            nodes.append(
                Nodes(pool.count, index, free | {slot(i): group.count for i, group in enumerate(pool.devices)})
            )
        return cls(cluster, tuple(nodes), spare)

    def exclusions(self, pods: PodSet) -> list[str | None]:
        rules, unknown = pods.constraints, self.cluster.unknown_labels
        if self.cluster.tolerates_extended_resources:
            rules = with_extended_tolerations(rules, pods.requests)
        pools = self.cluster.pools or ()
        if not rules and not any(pool.taints for pool in pools):
            return [None] * len(pools)
        # The pools that one reported pool's loads became share their labels, and there may be thousands.
        shapes = {id(pool.labels): pool for pool in pools}
        why = {mark: why_excluded(rules, pool.labels, pool.taints, unknown) for mark, pool in shapes.items()}
        return [why[id(pool.labels)] for pool in pools]

    def wanted(self, pods: PodSet) -> int:
        if pods.count is not None:
            return pods.count
        pools = self.cluster.pools or ()
        return sum(pool.count for pool, excluded in zip(pools, self.exclusions(pods), strict=True) if not excluded)

    def add(self, pods: PodSet, terms: AntiAffinityTerms, *, insist: bool = False) -> tuple["Packing", int]:
        """The packing with as many of the pods as fit, and their number. With `insist`, the rest count as spent too."""
        wanted, pools = self.wanted(pods), self.cluster.pools
        if pools is None or not wanted:
            return self, wanted
        budget = wanted
        if not insist:
            limits = (self.spare[name] // amount for name, amount in pods.requests.items() if name in self.spare)
            budget = max(min(wanted, min(limits, default=wanted)), 0)
        left, excluded = budget, self.exclusions(pods)
        cpu, memory = pods.requests.get("cpu", 0), pods.requests.get("memory", 0)
        result: list[Nodes] = []
        for position, nodes in enumerate(self.nodes):
            if not left:
                result += self.nodes[position:]
                break
            # A busy cluster starts with many full nodes, so these are passed over without a call.
            if nodes.free.get("cpu", 0) < cpu or nodes.free.get("memory", 0) < memory:
                result.append(nodes)
                continue
            untouched = nodes.number
            devices = requests_on(self.cluster, pools[nodes.pool], pods.devices) if pods.devices else []
            # At most twice: the nodes that fill up, then one that takes the remainder.
            while left and untouched and not excluded[nodes.pool]:
                each, filled = _fill(nodes, pods, terms, devices, 1 if pods.count is None else left)
                if not each:
                    break
                used = min(untouched, left // each)
                result.append(Nodes(used, *filled[1:]))
                untouched -= used
                left -= used * each
            if untouched:
                result.append(nodes if untouched == nodes.number else Nodes(untouched, *nodes[1:]))
        placed = budget - left
        counted = {name: amount for name, amount in pods.requests.items() if name in self.spare}
        return Packing(
            self.cluster, tuple(result), add(dict(self.spare), counted, -wanted if insist else -placed)
        ), placed

    def without_gaps(self, pods: PodSet) -> "Packing":
        """On each node that could run one of the pods but has too little of a resource left, none of it is left."""
        pools, excluded = self.cluster.pools or (), self.exclusions(pods)

        def closed(nodes: Nodes) -> Nodes:
            short = [name for name, amount in pods.requests.items() if _free(nodes.free, name) < amount]
            too_small = any(_free(pools[nodes.pool].allocatable, name) < pods.requests[name] for name in short)
            return (
                nodes
                if excluded[nodes.pool] or too_small
                else nodes._replace(free=nodes.free | dict.fromkeys(short, 0))
            )

        return Packing(self.cluster, tuple(map(closed, self.nodes)), self.spare)

    def shortage(self, pods: PodSet, terms: AntiAffinityTerms, missing: int) -> str:
        """Why this packing has no room for `missing` more of the pods."""
        return " and ".join([_phrase(cause, pods, missing) for cause in self.obstacles(pods, terms)])

    def obstacles(self, pods: PodSet, terms: AntiAffinityTerms) -> list[str]:
        """What keeps one more of the pods from the most nodes. Each is a resource's name, or a phrase."""
        pools, excluded = self.cluster.pools or (), self.exclusions(pods)
        if all(excluded):
            return [", ".join(sorted({reason for reason in excluded if reason})) or "no nodes"]
        open_nodes = [nodes for nodes in self.nodes if not excluded[nodes.pool]]
        causes: dict[str, int] = {}
        for name, amount in pods.requests.items():
            unlisted = _free({}, name)
            causes[name] = sum([nodes.number for nodes in open_nodes if nodes.free.get(name, unlisted) < amount])
            if self.spare.get(name, amount) < amount:
                causes[name] += self.cluster.nodes
        if terms is not NO_TERMS:
            causes["anti-affinity allows one a node"] = sum(n.number for n in open_nodes if terms.clashes(n.terms))
        if pods.devices:
            asks = [f"{ask.count or 'all'} {ask.device_class}" for ask, *_ in pods.devices]
            causes[f"no node has {' and '.join(asks)} free"] = sum(
                nodes.number
                for nodes in open_nodes
                if allocate(nodes.free, requests_on(self.cluster, pools[nodes.pool], pods.devices)) is None
            )
        worst = max([1, *causes.values()])
        return [cause for cause in sorted(causes) if causes[cause] == worst]


Demand = Mapping[Key, tuple[PodSet, ...]]


def is_picky(pods: PodSet) -> bool:
    """Whether the pods need room on particular nodes."""
    return pods.count is None or bool(pods.constraints.keys() - {"tolerations"})


def hardest_first(demand: Demand, first: str = "cpu") -> list[tuple[Key, PodSet]]:
    def ease(entry: tuple[Key, PodSet]) -> tuple[bool, bool, int, int, int, int, Key]:
        key, pods = entry
        special = len(pods.requests.keys() - {"cpu", "memory", "pods"}) + len(pods.devices)
        cpu, memory = pods.requests.get("cpu", 0), pods.requests.get("memory", 0)
        return pods.count is not None, not is_picky(pods), -special, -pods.requests.get(first, 0), -cpu, -memory, key

    entries = [(key, pods) for key, sets in demand.items() for pods in sets]
    return sorted(entries, key=ease) if entries[1:] else entries


def batches(demand: Demand, lacking: Collection[Key], terms: Callable[[Key, PodSet], AntiAffinityTerms]) -> Demand:
    """Pods that any node treats alike become one set, under their first key, since a set packs as fast as one pod.

    Those of objects that are `lacking` nodes are kept apart from the others.
    """
    alike: dict[Hashable, list[tuple[Key, PodSet]]] = defaultdict(list)
    merged: dict[Key, tuple[PodSet, ...]] = defaultdict(tuple)
    for key, sets in demand.items():
        for pods in sets:
            if pods.count is None or pods.devices or terms(key, pods) is not NO_TERMS:
                merged[key] += (pods,)
            else:
                alike[likeness(pods), key in lacking].append((key, pods))
    # Sorted, so that the order of the demand makes no difference.
    for key, _, pods in sorted(map(_merged, alike.values()), key=lambda batch: batch[:2]):
        merged[key] += (pods,)
    return merged


def likeness(pods: PodSet) -> Hashable:
    rules = orjson.dumps(pods.constraints, option=orjson.OPT_SORT_KEYS) if pods.constraints else None
    return frozenset(pods.requests.items()), rules


def _merged(entries: list[tuple[Key, PodSet]]) -> tuple[Key, str, PodSet]:
    key, pods = min(entries, key=lambda entry: entry[0])
    return (
        key,
        repr((pods.requests, pods.constraints)),
        replace(pods, count=sum(like.count or 0 for _, like in entries)),
    )
