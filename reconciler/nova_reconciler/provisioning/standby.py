"""When a cluster may enter Standby, and when it is back. No I/O, and no clock."""

from collections.abc import Mapping
from typing import NamedTuple

from nova_schemas.cluster import Capacity, Cluster, Lifecycle
from nova_schemas.names import JUST_IN_TIME
from nova_schemas.objects import Obj, condition
from nova_schemas.times import parse_time

_SECONDS_FOR_NODES = 60


class Hindrance(NamedTuple):
    reason: str
    message: str


def has_opted_in(labels: Mapping[str, str]) -> bool:
    return labels.get(JUST_IN_TIME) == "true"


def idle_since(status: Obj) -> float | None:
    """Since when it has been both Ready and Idle, so that one just woken gets the whole period."""
    both = [condition(status, "Ready"), condition(status, "Idle")]
    if any(found.get("status") != "True" for found in both):
        return None
    try:
        return max(parse_time(found["lastTransitionTime"]) for found in both)
    except (KeyError, ValueError):
        return None


def why_not_vacant(cluster: Cluster, question: str | None) -> Hindrance | None:
    """Before anything is touched. Only a full answer to this very question shows that nothing would be lost."""
    survey = cluster.status.survey
    if survey is None or question is None or survey.answered != question:
        return Hindrance("Unsurveyed", "its agent has yet to say what else the cluster holds")
    if survey.error:
        return Hindrance("Unsurveyed", f"its agent cannot tell what else the cluster holds: {survey.error}")
    return why_not_go_on(cluster)


def why_not_go_on(cluster: Cluster) -> Hindrance | None:
    """Once nodes are going. The agent goes with them, so its last word stands."""
    if not has_opted_in(cluster.metadata.labels):
        return Hindrance("NotOptedIn", f"it lacks the label {JUST_IN_TIME}=true")
    if not (survey := cluster.status.survey) or not survey.answered:
        return Hindrance("Unsurveyed", "what else the cluster holds is not on record")
    return Hindrance("Occupied", f"it holds {', '.join(survey.occupants)}") if survey.occupants else None


def capacity_of(cluster: Cluster) -> Capacity:
    source = cluster.spec.lifecycle.capacity if cluster.spec.lifecycle else cluster.status
    return Capacity(**{name: getattr(source, name) for name in Capacity.model_fields})


def bare(capacity: Capacity, *, keep_used: bool) -> Capacity:
    """That of a newly made cluster, in which no autoscaler or quota is installed."""
    pools = capacity.node_pools
    if pools and not keep_used:
        pools = [pool.model_copy(update={"used": {}, "loads": []}) for pool in pools]
    return capacity.model_copy(update={"node_pools": pools, "autoscaled": False, "autoscaler": None, "admission": None})


def has_its_nodes(cluster: Cluster, lifecycle: Lifecycle, heard_for: float) -> bool:
    """Planning on a half-reported cluster would move its work away, or ask for a clone. Some may never come, though."""
    now, before = (sum(pool.count for pool in c.node_pools or ()) for c in (cluster.status, lifecycle.capacity))
    return cluster.status.node_pools is not None and (now >= before or heard_for >= _SECONDS_FOR_NODES)
