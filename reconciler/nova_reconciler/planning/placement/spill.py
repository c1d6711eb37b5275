"""Fills a tier with a unit's replicas and overflows to the next. The rest of the unit goes to each cluster used."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

from nova_reconciler.planning.capacity.packing import Packing
from nova_reconciler.planning.capacity.quotas import Budget
from nova_reconciler.planning.draft import Binding, Draft, Part, Parts, rules_in
from nova_reconciler.planning.matching.sizing import admitted, has_grown, live_replicas
from nova_reconciler.planning.matching.units import Unit
from nova_reconciler.planning.model.item import Item, profile_of
from nova_reconciler.planning.placement.choosing import NAMED_IN_REASON, SPILLED, TRIED, by_score
from nova_reconciler.planning.placement.filtering import Filters, ineligible
from nova_reconciler.planning.placement.staying import Cause, cause_to_leave, needs_refit, recorded_reason
from nova_reconciler.planning.placement.waking import without_needless_waking
from nova_reconciler.planning.placement.whole import place_whole, whole_parts
from nova_reconciler.planning.result import Verdict
from nova_schemas.bundle import PodSet
from nova_schemas.objects import Key


@dataclass
class ReplicaAssignment:
    """How many replicas of each member each cluster gets, and what kept a cluster from taking more."""

    draft: Draft
    unit: Unit
    totals: dict[Key, int]
    """The replicas of each member that spills."""
    rest: Parts
    """The other members, which are copied to each cluster used."""
    part: Callable[[Item, int], Part]
    """A member that spills, with that many replicas."""
    counts: dict[str, dict[Key, int]] = field(default_factory=dict)
    packings: dict[str, Packing | None] = field(default_factory=dict)
    shortfalls: dict[str, str] = field(default_factory=dict)
    limited_by_quota: set[str] = field(default_factory=set)
    _budgets: dict[str, Budget | None] = field(default_factory=dict)

    @property
    def spilling(self) -> list[Item]:
        return [item for item in self.unit.members if item.key in self.totals]

    def missing(self, key: Key) -> int:
        return self.totals[key] - sum(counts.get(key, 0) for counts in self.counts.values())

    def is_complete(self) -> bool:
        return not any(map(self.missing, self.totals))

    def assign(self, cluster: str, key: Key, count: int) -> None:
        """Gives the cluster replicas without asking whether they fit."""
        if count:
            counts = self.counts.setdefault(cluster, {})
            counts[key] = counts.get(key, 0) + count

    def put(self, cluster: str, item: Item, count: int, *, already_runs: bool = False) -> None:
        """Gives the cluster as many of the replicas as fit; all of them, if they run there unchanged."""
        if not count:
            return
        ledger, packing, budget, placed = self.draft.ledger, self._packing(cluster), self._budget(cluster), 0
        if packing and budget:
            placed = count
            for pods in self.pods(cluster, item, count):
                allowed, refusal = (count, "") if already_runs else budget.room(item.key, pods, count)
                terms = ledger.anti_affinity(item.key, pods)
                packing, placed = packing.add(replace(pods, count=allowed), terms, insist=already_runs)
                budget.spend(item.key, pods, count if already_runs else placed)
                if placed < allowed:
                    has = self.counts.get(cluster, {}).get(item.key, 0)
                    shortfall = ledger.shortfall(packing, item.key, pods, has + placed, has + count)
                    self._refuse(cluster, shortfall, by_quota=False)
                elif refusal:
                    self._refuse(cluster, refusal, by_quota=True)
            self.packings[cluster] = packing
        self.assign(cluster, item.key, count if already_runs else placed)

    def scale(self, cluster: str) -> None:
        """Gives a cluster that adds nodes as many of the missing replicas as its quotas admit."""
        if (budget := self._budget(cluster)) is None:
            return
        for item in self.spilling:
            count = self.missing(item.key)
            for pods in self.pods(cluster, item, count):
                count, refusal = budget.room(item.key, pods, count)
                budget.spend(item.key, pods, count)
                if refusal and cluster not in self.limited_by_quota:
                    self._refuse(cluster, refusal, by_quota=True)
            self.assign(cluster, item.key, count)
        self.packings[cluster] = None

    def refusal(self, cluster: str) -> Verdict | None:
        if shortfall := self.shortfalls.get(cluster):
            return Verdict(cluster, False, shortfall, "quota" if cluster in self.limited_by_quota else "nodes")
        return None

    def parts_on(self, cluster: str) -> Parts:
        counts = self.counts[cluster]
        return {**self.rest, **{i.key: self.part(i, counts[i.key]) for i in self.spilling if i.key in counts}}

    def binding(self, cluster: str, reason: str, *, is_forced: bool) -> Binding:
        shortfall = (self.shortfalls.get(cluster) or "no room for more replicas") if is_forced else None
        # The packing leaves out a member that is going from this cluster, which holds its room until it has gone.
        packing = self.packings.get(cluster) if len(self.counts[cluster]) == len(self.totals) else None
        return Binding(cluster, reason, packing, shortfall)

    def force(self, cluster: str) -> None:
        """Gives the cluster all the missing replicas, although they do not fit."""
        for key in self.totals:
            self.assign(cluster, key, self.missing(key))
        self.packings[cluster] = None

    def pods(self, cluster: str, item: Item, count: int) -> tuple[PodSet, ...]:
        pods = self.part(item, count).pods
        return admitted(pods, self.draft.defaults(cluster, item.key, pods, rules_in(self.rest)))

    def _refuse(self, cluster: str, shortfall: str, *, by_quota: bool) -> None:
        self.shortfalls[cluster] = shortfall
        (self.limited_by_quota.add if by_quota else self.limited_by_quota.discard)(cluster)

    def _without_replicas(self) -> Parts:
        return {**dict.fromkeys(self.totals, Part(0, ())), **self.rest}

    def _packing(self, cluster: str) -> Packing | None:
        """None if not even the rest of the unit fits."""
        if cluster not in self.packings:
            fit = self.draft.fit(cluster, self._without_replicas())
            self.packings[cluster] = fit.packing
            self._refuse(cluster, fit.shortfall, by_quota=fit.by_quota)
        return self.packings[cluster]

    def _budget(self, cluster: str) -> Budget | None:
        """None if not even the rest of the unit is admitted."""
        if cluster not in self._budgets:
            budget = self.draft.budget(cluster, self.rest, self._without_replicas().keys())
            self._budgets[cluster] = None if budget.take(self.draft.demand(cluster, self.rest)) else budget
        return self._budgets[cluster]


# These causes move some replicas, or none; any other empties the cluster.
_MAY_STAY = ("Unschedulable", "Unavailable", "PreferredHasRoom")


def spills(item: Item) -> bool:
    return bool(item.replicas and (profile := profile_of(item)) and profile.spillable)


def can_spill(unit: Unit) -> bool:
    """Data and jobs cannot be copied to a second cluster, so a unit that has them goes whole."""
    return any(map(spills, unit.members)) and not any(
        item.stateful or (item.workload and item.workload.run_once) for item in unit.members
    )


def place_spill(draft: Draft, unit: Unit) -> None:
    causes = {home: cause for home in unit.copies if (cause := cause_to_leave(draft, unit, home))}
    homes = _by_tier(unit, [home for home in unit.copies if home not in causes or causes[home].kind in _MAY_STAY])
    if not homes and not unit.rule.open_clusters:
        place_whole(draft, unit)
        return
    filters = Filters(draft, unit, whole_parts(draft, unit))
    totals = {item.key: _total(draft, unit, item) for item in unit.members if spills(item)}
    rest = {key: part for key, part in filters.parts.items() if key not in totals}
    assignment = ReplicaAssignment(draft, unit, totals, rest, draft.part)
    # To return to an earlier tier, the replicas on the last one are placed afresh.
    is_returning = any(cause.kind == "PreferredHasRoom" for cause in causes.values())
    settled = keep_running(assignment, homes[:-1] if is_returning else homes)
    if not assignment.is_complete():
        avoided = unit.tried | {home for home, cause in causes.items() if cause.kind == "Unschedulable"}
        fill(assignment, filters, set(unit.rule.open_clusters) - avoided, homes)
    overflow = None
    if not assignment.is_complete():
        if not homes:
            filters.refuse([assignment.refusal(v.cluster) or v._replace(fits=False) for v in filters.verdicts()])
            return
        assignment.force(overflow := homes[-1])
    if draft.is_explained(unit):
        draft.verdicts |= {name: share_verdict(assignment, name, causes) for name in draft.snapshot.clusters}
    _record(assignment, overflow, settled)


def fill(assignment: ReplicaAssignment, filters: Filters, candidates: Collection[str], homes: list[str]) -> None:
    """Existing room comes first, tier by tier, and then the clusters that add nodes."""
    order = without_needless_waking(filters, by_score(filters, candidates))
    order.sort(key=lambda name: (filters.unit.rule.tiers[name], name not in homes))
    for item in assignment.spilling:
        for cluster in order:
            assignment.put(cluster, item, assignment.missing(item.key))
    for cluster in order:
        if filters.draft.snapshot.clusters[cluster].autoscaled and not assignment.is_complete():
            assignment.scale(cluster)


def share_verdict(assignment: ReplicaAssignment, cluster: str, causes: Mapping[str, Cause]) -> Verdict:
    draft, unit, refusal = assignment.draft, assignment.unit, assignment.refusal(cluster)
    if cluster in assignment.counts:
        return Verdict(cluster, True, refusal.detail if refusal else "it has room for its share")
    if refusal := ineligible(draft, unit, cluster) or refusal:
        return refusal
    if cluster in causes or cluster in unit.tried:
        return Verdict(cluster, False, causes[cluster].text if cluster in causes else TRIED, "history")
    return Verdict(cluster, True, "not asked, since other clusters hold every replica")


def _by_tier(unit: Unit, clusters: list[str]) -> list[str]:
    return sorted(clusters, key=lambda name: (unit.rule.tiers.get(name, -1), name))


def _total(draft: Draft, unit: Unit, item: Item) -> int:
    """Under an HPA, the sum of what the clusters want. All but the last are capped at their share."""
    homes = _by_tier(unit, [home for home, copies in unit.copies.items() if item.key in copies])
    live = 0
    for home in homes:
        copy = unit.copies[home][item.key]
        wanted = live_replicas(copy) or 0
        live += wanted if home == homes[-1] else min(wanted, copy.share.replicas or 0)
    return draft.replicas(item, live) or 0


def keep_running(assignment: ReplicaAssignment, homes: list[str]) -> bool:
    """Leaves replicas where they run, as far as they still fit. True if that is all of them, unchanged."""
    unit, kept = assignment.unit, []
    for item in assignment.spilling:
        left = assignment.totals[item.key]
        for home in sorted(homes, key=unit.only_claims):
            if copy := unit.copies[home].get(item.key):
                stranded = copy.unschedulable if copy.move.trouble == "Unschedulable" else 0
                if (count := min((copy.share.replicas or 0) - stranded, left)) > 0:
                    part = assignment.part(item, count)
                    grown = has_grown(copy.share.pods, part.pods) or assignment.draft.costs_more_quota(
                        home, item.key, {**assignment.rest, item.key: part}
                    )
                    refit = (
                        grown or copy.share.over_capacity or needs_refit(assignment.draft, unit, home, assignment.rest)
                    )
                    kept.append((home, item, count, refit))
                    left -= count
    settled = sum(count for _, _, count, refit in kept if not refit) == sum(assignment.totals.values())
    # Unchanged replicas first, so that a member that grew cannot take their room.
    for home, item, count, refit in sorted(kept, key=lambda entry: entry[3]):
        if settled:
            assignment.assign(home, item.key, count)
        else:
            assignment.put(home, item, count, already_runs=not refit)
    return settled


def _reason(assignment: ReplicaAssignment, used: list[str], settled: bool) -> str:
    if settled and set(used) == set(assignment.unit.copies):
        return recorded_reason(assignment.unit, used[0])
    if full := [f"{name}: {why}" for name, why in assignment.shortfalls.items() if why and name != used[-1]]:
        return f"{SPILLED} {'; '.join(full[:NAMED_IN_REASON])}"
    return "first tiers with room" if used[1:] else "first tier with room"


def _record(assignment: ReplicaAssignment, overflow: str | None, settled: bool) -> None:
    draft, unit = assignment.draft, assignment.unit
    used = _by_tier(unit, list(assignment.counts))
    reason = "no tier has room for the rest" if overflow else _reason(assignment, used, settled)
    for cluster in used:
        binding = assignment.binding(cluster, reason, is_forced=cluster == overflow)
        draft.assign(unit, binding, assignment.parts_on(cluster))
    could_return = unit.rule.spec.return_to_preferred and _could_return(assignment, used[-1])
    for placement in draft.open_placements(unit):
        placement.split = None if placement.key in assignment.rest else "Spilled"
        placement.movable, placement.preferred_has_room = len(unit.rule.open_clusters) > 1, could_return


def _could_return(assignment: ReplicaAssignment, last: str) -> bool:
    """Whether an earlier tier has room for one more replica of something on the last cluster."""
    draft, rule = assignment.draft, assignment.unit.rule
    for name in set(rule.open_clusters) - assignment.unit.tried:
        if rule.tiers[name] < rule.tiers[last]:
            rest = {} if name in assignment.counts else draft.demand(name, assignment.rest)
            for item in (item for item in assignment.spilling if item.key in assignment.counts[last]):
                one = {**rest, item.key: assignment.pods(name, item, 1)}
                is_admitted = not draft.budget(name, assignment.rest, ()).take(one)
                if is_admitted and draft.ledger.fit_on(draft.ledger.without(name, ()), one).packing:
                    return True
    return False
