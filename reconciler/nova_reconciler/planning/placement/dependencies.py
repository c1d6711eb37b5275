"""Brings along what a workload needs, and warns of what is missing where it runs."""

from nova_reconciler.planning.draft import Draft
from nova_reconciler.planning.matching.relations import Relations
from nova_reconciler.planning.matching.units import SUPPORTS, Unit
from nova_reconciler.planning.model.ignored import RESERVED
from nova_reconciler.planning.placement.supporting import Support
from nova_reconciler.planning.result import Placement
from nova_schemas.objects import Key


def follow_dependencies(support: Support, relations: Relations, unmatched: set[Key]) -> None:
    """With `followDependencies`, a need goes wherever its user is. Without, only where its own rule allows."""
    draft, snapshot = support.draft, support.draft.snapshot
    following = {
        (scope, name)
        for scope, name in {(key.scope, placement.policy) for key, placement in draft.placements.items()}
        if (policy := snapshot.policy(scope, name)) and policy.spec.follow_dependencies
    }
    # Anywhere else, a need that is not there was neither refused nor taken away.
    at_risk = {name for name, member in snapshot.clusters.items() if member.why_closed}
    for key, copies in snapshot.current.items():
        if key in draft.placements:
            at_risk.update(name for name in copies if not support.has_own_copy(key, name))
    leaders = [
        (placement, homes, follows)
        for key, placement in draft.placements.items()
        if (follows := (key.scope, placement.policy) in following) or not at_risk.isdisjoint(placement.clusters)
        if (homes := _homes(draft, placement, follows=follows))
    ]
    reached: dict[bool, dict[Key, set[str]]] = {True: {}, False: {}}
    for leader, homes, follows in sorted(leaders, key=lambda found: found[0].key):
        reason = f"needed by {leader.key.plain}"
        waiting = [(leader.key, homes if follows else homes & at_risk)]
        while waiting:
            user, clusters = waiting.pop()
            item = snapshot.items[user]
            for need in (*relations.companions(user), *(key for key in item.links.trusts if key in snapshot.items)):
                seen = reached[follows].setdefault(need, set())
                # One source's workload must not draw another's objects, or the hub's Secrets, to its clusters.
                if need.scope != user.scope or not (new := clusters - seen):
                    continue
                seen |= new
                if need in unmatched and follows:
                    for cluster in sorted(new):
                        support.add_unmatched(need, cluster, reason, leader)
                elif need in support.unit_of:
                    new = {name for name in sorted(new) if _follow(support, need, name, reason, follows=follows)}
                else:
                    if follows and snapshot.items[need].ignored == RESERVED:
                        draft.warn("ReservedNamespace", need, f"is {reason}, but is not placed: {RESERVED}")
                    continue
                waiting.append((need, new))


def _homes(draft: Draft, leader: Placement, *, follows: bool) -> set[str]:
    """A copy that is only there for another's sake leads nothing, unless it has pods."""
    return {
        name
        for name, target in leader.clusters.items()
        if not (target.frozen and target.share.intent == SUPPORTS and not target.share.pods)
        if not (
            target.frozen
            and (copy := draft.copy(leader.key, name))
            and (copy.claimed or (copy.finished and not follows))
        )
    }


def _follow(support: Support, key: Key, cluster: str, reason: str, *, follows: bool) -> bool:
    """Whether the need is on the cluster afterwards."""
    draft, unit = support.draft, support.unit_of[key]
    if support.has_own_copy(key, cluster):
        return True
    item, is_there = draft.snapshot.items[key], draft.copy(key, cluster) is not None
    is_selected = cluster in unit.rule.tiers
    view = draft.snapshot.clusters.get(cluster)
    if unit.rule.bounds and not is_there and not (view and unit.rule.bounds.matches(view.labels)):
        return False
    is_owed = is_selected and (is_there or bool(draft.snapshot.clusters[cluster].why_closed))
    if not (is_owed or (follows and (unit.rule.policy or unit.rule.is_default))) or (
        item.workload and item.replicas != 0
    ):
        return False
    if item.stateful and not is_there and not (is_selected and unit.rule.mode == "Spread"):
        return is_selected and _place_claim(support, unit, cluster, reason)
    return support.add(key, cluster, reason)


def _place_claim(support: Support, unit: Unit, cluster: str, reason: str) -> bool:
    """A second copy of a claim would be an empty volume. One that is nowhere yet goes to its first user instead."""
    key = unit.members[0].key
    placement = support.draft.placements[key]
    if len(unit.members) > 1 or key in support.draft.snapshot.current or key in support.claims:
        return False
    support.claims.add(key)
    placement.clusters = {}
    return support.add(key, cluster, reason, intent=unit.rule.intent)


def active_clusters(placement: Placement) -> list[str]:
    """Where the object is, leaving out shares of 0."""
    return [cluster for cluster, target in placement.clusters.items() if target.share.replicas != 0]


def check_dependencies(draft: Draft, relations: Relations) -> None:
    for key, placement in draft.placements.items():
        if not placement.clusters:
            continue
        for need in relations.needs_anywhere(key):
            if (at_hand := draft.placements.get(need)) and at_hand.clusters.keys() >= placement.clusters.keys():
                continue
            found = [other for other in relations.resolve(need) if draft.placements[other].state != "Ignored"]
            if not (found := [other for other in found if draft.meet(key, other)]):
                continue
            there = draft.clusters_of(found)
            if there and placement.clusters.keys() >= set(there) and draft.snapshot.items[key].autoscaler:
                # It is wherever its target is, and does no harm where that is not.
                continue
            if lacking := [cluster for cluster in active_clusters(placement) if cluster not in there]:
                provided = draft.clusters_of(relations.namesakes.of(need))
                where = f"is on {', '.join(there)}" if there else f"is {draft.placements[found[0]].state}"
                if lacking := [cluster for cluster in lacking if cluster not in provided]:
                    draft.warn("MissingDependency", key, f"needs {found[0]} on {', '.join(lacking)}, but that {where}")
        if draft.snapshot.items[key].workload:
            draft.note_uses(key, relations.uses(key))
