"""Chooses one cluster for a unit. It stays if it can. Otherwise the clusters are scored, and the best one that passes
the filters is selected. The caller assigns the unit to it.
"""

from collections.abc import Collection, Mapping
from fractions import Fraction

from nova_reconciler.planning.draft import Binding
from nova_reconciler.planning.matching.units import Unit
from nova_reconciler.planning.model.cluster_view import ClusterView
from nova_reconciler.planning.placement.filtering import Filters
from nova_reconciler.planning.placement.staying import (
    Cause,
    cause_to_leave,
    needs_refit,
    recorded_reason,
    stuck_reason,
    why_bound,
)
from nova_reconciler.planning.placement.waking import is_asleep, without_needless_waking
from nova_reconciler.planning.result import Verdict
from nova_schemas.bundle import PodSet, total_requests

NAMED_IN_REASON = 3
SPILLED = "spilled from"
TRIED = "this revision did not run well there"


def choose(filters: Filters, home: str | None, candidates: Collection[str], *, insist: bool) -> Binding | None:
    """None if it has nowhere to be. With `insist`, lack of room is no obstacle."""
    if home is None:
        binding = _select(filters, candidates, insist=insist, may_scale=True)
    else:
        binding = _stay_or_move(filters, home, candidates, insist=insist)
    filters.explain((*candidates, home or ""))
    return binding


def by_score(filters: Filters, clusters: Collection[str]) -> list[str]:
    """Best first: by tier, those awake, price if the policy says so, and the free share of the scarcest resource."""
    if len(clusters) < 2:
        return list(clusters)
    draft, rule = filters.draft, filters.unit.rule
    pods = [like for part in filters.parts.values() for like in part.pods]
    need, tiers, free_share = total_requests(pods), rule.tiers, draft.ledger.free_share
    asleep = {name for name in draft.standby.intersection(clusters) if is_asleep(draft, name)}
    order = [score[-1] for score in sorted([(tiers[n], n in asleep, -free_share(n, need), n) for n in clusters])]
    if rule.spec.prefer == "Cheapest":
        order.sort(key=lambda name: (tiers[name], name in asleep, _price(draft.snapshot.clusters[name], pods)))
    return order


def _price(cluster: ClusterView, pods: list[PodSet]) -> tuple[bool, int, Fraction]:
    """A price that is not known counts as higher than any that is."""
    need = total_requests(pods, cluster.nodes)
    return not cluster.prices, len(cluster.unpriced(need)), cluster.hourly_cost(need) or Fraction()


def _select(filters: Filters, candidates: Collection[str], *, insist: bool, may_scale: bool) -> Binding | None:
    """Existing room comes first, then an autoscaled cluster, then one in Standby."""
    order = by_score(filters, candidates)
    if may_scale:
        order = without_needless_waking(filters, order)
    refusals: dict[str, str] = {}
    for name in order:
        fit = filters.fit(name)
        if fit.packing:
            return Binding(name, _arrival(filters, name, refusals), fit.packing)
        refusals[name] = fit.shortfall
    scaling = next(filter(filters.can_scale, order), None) if may_scale else None
    if insist and order:
        name = scaling or order[0]
        return Binding(name, _arrival(filters, name, {}), shortfall=refusals[name])
    if scaling:
        return Binding(scaling, f"no cluster has room, and {scaling} will add nodes ({refusals[scaling]})")
    return None


def _arrival(filters: Filters, cluster: str, refusals: Mapping[str, str]) -> str:
    rule = filters.unit.rule
    if rule.mode == "Pin":
        return "pinned by its annotation"
    if rule.mode in ("Ordered", "Spill"):
        earlier = [f"{name}: {why}" for name, why in refusals.items() if rule.tiers[name] < rule.tiers[cluster]]
        return f"{SPILLED} {'; '.join(earlier[:NAMED_IN_REASON])}" if earlier else "first tier with room"
    if len(rule.open_clusters) == 1:
        return "the only eligible cluster"
    if rule.spec.prefer != "Cheapest":
        return "most free capacity"
    is_priced = filters.draft.snapshot.clusters[cluster].prices
    return "cheapest with room" if is_priced else "most free capacity, since no cluster with prices has room"


def _stay_or_move(filters: Filters, home: str, candidates: Collection[str], *, insist: bool) -> Binding | None:
    draft, unit = filters.draft, filters.unit
    cause, stay = cause_to_leave(draft, unit, home), _stay(filters, home)
    if cause is None:
        if stay.shortfall is None or (insist and set(candidates) <= {home}):
            return stay
        cause = Cause("Outgrown", f"it outgrew {home} ({stay.shortfall})")
    else:
        filters.settle(Verdict(home, False, cause.text, "history"))
    evicted = cause.kind in ("Intent", "Labels", "Lost", "Draining")
    scales_at_home = cause.kind == "Outgrown" and not insist and filters.can_scale(home)
    obstacle = why_bound(unit, cause.kind)
    if not obstacle:
        others = _alternatives(unit, home, candidates, cause)
        for name in unit.tried.intersection(candidates).difference(others, [home]):
            filters.settle(Verdict(name, False, TRIED, "history"))
        if scales_at_home:
            others = [name for name in others if not is_asleep(draft, name)]
        may_scale = cause.kind != "PreferredHasRoom" and not scales_at_home
        if binding := _select(filters, others, insist=insist and evicted, may_scale=may_scale):
            return binding._replace(reason=f"moved because {cause.text}")
        if not others and cause.kind in ("Intent", "Labels", "Lost"):
            return None
        obstacle = "no other eligible cluster has room" if others else "no other cluster is eligible"
        if cause.kind in ("Intent", "Labels"):
            stay = stay._replace(shortfall=stay.shortfall or f"it should leave, but {obstacle}")
    elif cause.kind == "Labels":
        draft.warn("Orphaned", unit.members[0].key, stuck_reason(home, cause, obstacle))
    if home not in unit.rule.tiers and any(copy.claimed for copy in unit.copies[home].values()):
        return None
    if scales_at_home:
        return Binding(home, f"{home} will add nodes ({stay.shortfall})")
    kept = next(iter(unit.copies[home].values())).share.intent if cause.kind == "Intent" else None
    return stay._replace(stuck=stuck_reason(home, cause, obstacle), kept_intent=kept)


def _stay(filters: Filters, home: str) -> Binding:
    draft, unit = filters.draft, filters.unit
    binding = Binding(home, recorded_reason(unit, home))
    if home in draft.snapshot.clusters and needs_refit(draft, unit, home, filters.parts):
        fit = filters.fit(home)
        return binding._replace(packing=fit.packing, shortfall=fit.shortfall or None)
    if draft.is_explained(unit):
        filters.settle(Verdict(home, True, "it runs there and has not grown, so it keeps its room"))
    return binding


def _alternatives(unit: Unit, home: str, candidates: Collection[str], cause: Cause) -> list[str]:
    others, tried = [name for name in candidates if name != home], unit.tried
    match cause.kind:
        case "PreferredHasRoom":
            return [name for name in others if unit.rule.tiers[name] < unit.rule.tiers[home] and name not in tried]
        case "Unavailable" if tried:
            # The one other cluster did no better, so it returns to the copy that was never retired.
            return [name for name in others if name in unit.leaving]
        case "Unschedulable" | "Unavailable" | "Outgrown":
            return [name for name in others if name not in tried]
    return others
