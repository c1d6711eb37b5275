"""Which clusters a plan needs awake, and when waking one is the best choice."""

from collections.abc import Sequence

from nova_reconciler.planning.draft import Draft
from nova_reconciler.planning.placement.filtering import Filters
from nova_reconciler.planning.result import Plan


def is_asleep(draft: Draft, cluster: str) -> bool:
    """One that wakes for other work anyway counts as existing room."""
    return cluster in draft.standby and not draft.ledger.holds_pods(cluster)


def without_needless_waking(filters: Filters, order: Sequence[str]) -> list[str]:
    """Leaves out the sleeping clusters that an awake autoscaled one, of the same or an earlier tier, stands in for."""
    draft, tiers = filters.draft, filters.unit.rule.tiers
    asleep = {name for name in draft.standby.intersection(order) if is_asleep(draft, name)}
    if not asleep:
        return list(order)
    scaling = [tiers[name] for name in order if name not in asleep and filters.can_scale(name)]
    return [name for name in order if not (scaling and name in asleep and min(scaling) <= tiers[name])]


def clusters_in_use(plan: Plan) -> set[str]:
    """Those that have pods to run. A kind that Nova cannot size is taken to have some."""
    used = {name for name, usage in plan.usage.items() if usage.nova}
    return used.union(*(plan.placements[key].clusters for code, key, _ in plan.warnings if code == "UnsizedKind"))
