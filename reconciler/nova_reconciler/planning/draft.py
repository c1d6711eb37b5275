"""A plan while it is being made: the ledger, and the decisions so far."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from nova_reconciler.planning.capacity.holdings import Holdings
from nova_reconciler.planning.capacity.ledger import Fit, Ledger
from nova_reconciler.planning.capacity.packing import Demand, Packing
from nova_reconciler.planning.capacity.quotas import Budget, Rules, costs_more
from nova_reconciler.planning.matching.sizing import admitted, is_unchanged, pods_of, room_held
from nova_reconciler.planning.matching.units import Unit
from nova_reconciler.planning.model.item import Autoscaler, Item
from nova_reconciler.planning.rendering.overrides import REPLICAS
from nova_reconciler.planning.result import Edit, Handovers, Placement, PlanWarning, Target, Verdict, WarningCode
from nova_reconciler.planning.snapshot import Copy, Snapshot
from nova_schemas import names
from nova_schemas.bundle import PodSet, Share
from nova_schemas.objects import Key
from nova_schemas.pods import Requirements
from nova_schemas.policy import DriftMode
from nova_schemas.quotas import NamespaceRules, by_namespace


class Part(NamedTuple):
    """What one object would be on one cluster."""

    replicas: int | None
    pods: tuple[PodSet, ...]
    edits: tuple[Edit, ...] = ()
    namespace_rules: NamespaceRules | None = None


Parts = Mapping[Key, Part]


def rules_in(parts: Parts) -> Rules:
    """The quotas and LimitRanges that go wherever these parts go."""
    return by_namespace([part.namespace_rules for part in parts.values() if part.namespace_rules])


class Binding(NamedTuple):
    """A cluster for a unit, or for part of one."""

    cluster: str
    reason: str
    packing: Packing | None = None
    shortfall: str | None = None
    """Set if it is placed there without room."""
    kept_intent: str | None = None
    """Set if it has yet to obey a change of its annotation or policy."""
    stuck: str | None = None
    """Why it stays although it has a cause to leave. Unlike `reason`, the next plan does not inherit this."""


class Draft:
    def __init__(self, snapshot: Snapshot, others: Holdings | None = None, explained: Key | None = None) -> None:
        self.snapshot, self._explained = snapshot, explained
        self.verdicts: dict[str, Verdict] = {}
        """By cluster, the answers that decided the explained object's unit."""
        self.ledger = Ledger(snapshot, others)
        self.standby = {name for name, view in snapshot.clusters.items() if view.liveness == "Standby"}
        self.placements: dict[Key, Placement] = {}
        self.warnings: set[PlanWarning] = set()
        self.contenders: set[Key] = set()
        """Objects whose decision used the ledger."""
        self.autoscalers: dict[Key, Autoscaler] = {}
        """By target, the HPAs that will reach a cluster."""
        self.handovers: Handovers = {}
        for key, copies in snapshot.current.items():
            # A deleted object's room is free at once; otherwise a rename would push its successor elsewhere.
            if key in snapshot.items or key in snapshot.held:
                for cluster, copy in copies.items():
                    roomless = copy.share.over_capacity or copy.unschedulable > 0
                    pods = room_held(copy.share.pods, copy, copy.share.defaults)
                    self.ledger.hold(cluster, {key: pods}, roomless=roomless)

    def is_explained(self, unit: Unit) -> bool:
        return self._explained is not None and any(item.key == self._explained for item in unit.members)

    def warn(self, code: WarningCode, key: Key, message: str) -> None:
        self.warnings.add(PlanWarning(code, key, message))

    def copy(self, key: Key, cluster: str) -> Copy | None:
        return self.snapshot.current.get(key, {}).get(cluster)

    def meet(self, one: Key, other: Key) -> bool:
        """Objects of two scopes have to do with each other only if they share a cluster or a mesh."""
        return one.scope == other.scope or not self.reach(one).isdisjoint(self.reach(other))

    def reach(self, key: Key) -> set[tuple[str, str]]:
        views, clusters = self.snapshot.clusters, self.placements[key].clusters
        meshes = {views[name].labels.get(names.MESH) for name in clusters if name in views}
        return {("cluster", name) for name in clusters} | {("mesh", mesh) for mesh in meshes if mesh}

    def clusters_of(self, keys: Iterable[Key]) -> list[str]:
        return list(dict.fromkeys(cluster for key in keys for cluster in self.placements[key].clusters))

    def replicas(self, item: Item, live: int | None = None) -> int | None:
        """The replicas to plan for. Where an HPA decides, that is its `live` count, within its bounds."""
        autoscaler = self.autoscalers.get(item.key)
        if item.replicas is None or autoscaler is None or (item.replicas == 0 and not live):
            return item.replicas
        return min(max(live or item.replicas, autoscaler.least), autoscaler.most)

    def part(self, item: Item, replicas: int | None) -> Part:
        edits = (Edit(REPLICAS, replicas, "replicas"),) if replicas != item.replicas else ()
        return Part(replicas, pods_of(item, replicas, self.snapshot.items), edits, item.namespace_rules)

    def defaults(self, cluster: str, key: Key, pods: tuple[PodSet, ...], own: Rules) -> Requirements | None:
        """What LimitRanges give these pods. Those that run unchanged keep what they were given."""
        if not pods:
            return None
        copy = self.copy(key, cluster)
        if copy and copy.share.pods == pods and not copy.share.over_capacity:
            return copy.share.defaults
        return self.ledger.quotas(cluster).defaults(key.namespace, own) if cluster in self.snapshot.clusters else None

    def demand(self, cluster: str, parts: Parts) -> Demand:
        own = rules_in(parts)
        return {
            key: room_held(part.pods, self.copy(key, cluster), self.defaults(cluster, key, part.pods, own))
            for key, part in parts.items()
        }

    def budget(self, cluster: str, parts: Parts, replacing: Collection[Key]) -> Budget:
        self.ledger.uses += 1
        return self.ledger.quotas(cluster).budget(rules_in(parts), replacing)

    def quota_shortfall(self, cluster: str, parts: Parts) -> str:
        return self.budget(cluster, parts, parts.keys()).take(self.demand(cluster, parts))

    def fit(self, cluster: str, parts: Parts) -> Fit:
        """Quotas are asked first, since pods that they refuse never need a node."""
        demand = self.demand(cluster, parts)
        if shortfall := self.budget(cluster, parts, parts.keys()).take(demand):
            return Fit(None, shortfall, by_quota=True)
        return self.ledger.fit(cluster, demand)

    def costs_more_quota(self, cluster: str, key: Key, parts: Parts) -> bool:
        """A higher limit or another PriorityClass needs no more of a node, but may of a quota."""
        pods, share = parts[key].pods, self.snapshot.current[key][cluster].share
        if is_unchanged(share.pods, pods) or cluster not in self.snapshot.clusters:
            return False
        rules = self.ledger.quotas(cluster).rules(key.namespace, rules_in(parts))
        return rules is not None and costs_more(admitted(share.pods, share.defaults), admitted(pods, rules.defaults))

    def open_placements(self, unit: Unit) -> list[Placement]:
        """The members' placements, made Pending if this is their first mention."""
        if unit.members[0].key not in self.placements:
            keys = tuple(item.key for item in unit.members)
            for item in unit.members:
                self.placements[item.key] = Placement(
                    item.key,
                    "Pending",
                    "",
                    unit.rule.policy,
                    unit.group,
                    unit=keys,
                    autoscaled=item.key in self.autoscalers,
                    scales_from_zero=item.key in self.autoscalers and self.autoscalers[item.key].scales_from_zero,
                    drift_mode=drift_mode(item, unit.rule.spec.drift_mode),
                )
        return [self.placements[item.key] for item in unit.members]

    def assign(self, unit: Unit, binding: Binding, parts: Parts) -> None:
        over = binding.shortfall is not None
        roomless = over or any(copy.unschedulable for copy in unit.copies.get(binding.cluster, {}).values())
        self.ledger.hold(binding.cluster, self.demand(binding.cluster, parts), binding.packing, roomless=roomless)
        if (own := rules_in(parts)) and binding.cluster in self.snapshot.clusters:
            self.ledger.quotas(binding.cluster).plan(own)
        for item, placement in zip(unit.members, self.open_placements(unit), strict=True):
            if part := parts.get(item.key):
                intent = unit.rule.intent if binding.kept_intent is None else binding.kept_intent
                share = Share(
                    part.replicas, part.pods, unit.rule.policy, unit.group, intent, binding.reason, over, item.stateful
                )
                if defaults := self.defaults(binding.cluster, item.key, part.pods, own):
                    share = replace(share, defaults=defaults)
                placement.state, placement.reason = "Placed", binding.stuck or binding.reason
                placement.clusters[binding.cluster] = Target(share, part.edits)
                if over and any(like.count != 0 for like in part.pods):
                    self.warn("OverCapacity", item.key, f"{binding.cluster}: {binding.shortfall}")

    def refuse(self, unit: Unit, reason: str, verdicts: Iterable[Verdict] = ()) -> None:
        """Members that run stay as they are, and the rest are Pending."""
        verdicts = tuple(verdicts)
        for placement in self.open_placements(unit):
            placement.verdicts = verdicts
            self.freeze(placement, reason)

    def freeze(self, placement: Placement, reason: str, only: str | None = None) -> None:
        placement.reason = reason
        copies = self.snapshot.current.get(placement.key, {})
        # Copies on their way out count only if there is no other, as after a crash in the middle of a move.
        staying = {cluster: copy for cluster, copy in copies.items() if not copy.move.retiring} or copies
        for cluster, copy in sorted(staying.items()):
            if only in (None, cluster):
                placement.state = "Placed"
                placement.clusters[cluster] = Target(copy.share, frozen=True)

    def orphan(self, unit: Unit, reason: str, verdicts: Iterable[Verdict]) -> None:
        self.refuse(unit, reason, verdicts)
        for placement in self.open_placements(unit):
            if placement.clusters:
                self.warn(
                    "Orphaned", placement.key, f"stays on {', '.join(placement.clusters)} as last rendered: {reason}"
                )

    def note_uses(self, key: Key, uses: tuple[Key, ...]) -> None:
        for target in self.placements[key].clusters.values():
            if not target.frozen:
                target.share = replace(target.share, uses=uses)


def drift_mode(item: Item, default: DriftMode) -> DriftMode:
    return "Report" if item.annotations.get(names.DRIFT, default) == "Report" else "Heal"
