"""The planner's view of a Cluster. Two views are equal unless something that could change a plan differs."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from typing import Literal

from nova_schemas.cluster import (
    AGENT_FEATURES,
    DEFAULT_POD_SLOTS,
    FAILED_TO_START,
    LOAD_STEPS,
    LOST,
    WAKING,
    Admission,
    Cluster,
    DeviceGroup,
    NodePool,
    Taint,
)
from nova_schemas.names import HOSTNAME_LABEL, NAME_LABEL
from nova_schemas.packed import Unreadable
from nova_schemas.pods import Amounts, add, amounts
from nova_schemas.quantity import is_bytes, is_extended
from nova_schemas.quotas import RULES, NamespaceRules, by_namespace, defaults_of, quota_amounts, quota_of

Liveness = Literal["Ready", "Standby", "NotReady", "Lost"]
# Nodes have these whether or not a hand-typed fleet file says so.
_USUAL_LABELS = {"kubernetes.io/os": "linux"}
_SOLD = ("cpu", "memory")


@dataclass(frozen=True, slots=True)
class Pool:
    count: int
    allocatable: Amounts
    used: Amounts
    labels: dict[str, str]
    taints: tuple[Taint, ...]
    devices: tuple[DeviceGroup, ...]


@dataclass(frozen=True, slots=True)
class ClusterView:
    name: str
    labels: dict[str, str]
    liveness: Liveness
    cordoned: bool
    draining: bool
    autoscaled: bool
    runs_luna: bool
    pools: tuple[Pool, ...] | None
    """None where capacity is unknown."""
    unknown_labels: frozenset[str]
    device_classes: dict[str, list[str]] | None
    allocatable: Amounts
    used: Amounts
    """Requested by pods that Nova did not place."""
    nodes: int
    created: bool = False
    cloned_from: str | None = None
    stalled: bool = False
    """It was to wake or be created, and has not in the time allowed."""
    tolerates_extended_resources: bool = False
    namespaces: Mapping[str, NamespaceRules] = field(default_factory=dict)
    """Those that have a ResourceQuota or a LimitRange."""
    why_quotas_unknown: str | None = None
    prices: Mapping[str, Fraction] = field(default_factory=dict)
    """For an hour of one core, one GiB or one unit. Empty where they are unknown."""
    agent_lacks: frozenset[str] = frozenset()
    """Those of `AGENT_FEATURES` that its agent is too old for."""

    def hourly_cost(self, requests: Amounts) -> Fraction | None:
        """None if the cluster has no prices. A resource that they leave out adds nothing."""
        costs = (price * requests.get(name, 0) / _priced_amount(name) for name, price in self.prices.items())
        return sum(costs, Fraction()) if self.prices else None

    def unpriced(self, requests: Amounts) -> list[str]:
        """The requested resources that have no price here, among those that are usually paid for."""
        paid_for = (name for name, amount in requests.items() if amount and (name in _SOLD or is_extended(name)))
        return sorted(name for name in paid_for if name not in self.prices)

    @property
    def is_silent(self) -> bool:
        return self.liveness in ("NotReady", "Lost")

    @property
    def why_closed(self) -> str | None:
        """Why nothing new may be placed here."""
        if self.is_silent:
            return "lost" if self.liveness == "Lost" else "not Ready"
        return "draining" if self.draining else "cordoned" if self.cordoned else None


def pauses_failover(silent: int, fleet: int) -> bool:
    """When most clusters are silent, the fault is more likely near the hub."""
    return 2 * silent > fleet


def view_of(cluster: Cluster) -> ClusterView:
    lifecycle, liveness = cluster.spec.lifecycle, _liveness(cluster)
    # What an agent reports while its nodes go or come is not what the cluster will offer.
    status = lifecycle.capacity if lifecycle else cluster.status
    pools = tuple(pool for given in status.node_pools or () for pool in _pools(given) if pool.count)
    allocatable: Amounts = {}
    used: Amounts = {}
    for pool in pools:
        add(allocatable, pool.allocatable, pool.count)
        add(used, pool.used, pool.count)
    named_nodes = any(HOSTNAME_LABEL in pool.labels for pool in pools)
    namespaces, why_quotas_unknown = _namespaces(status.admission) if status.admission else ({}, None)
    return ClusterView(
        name=cluster.name,
        labels=cluster.metadata.labels | {NAME_LABEL: cluster.name},
        liveness=liveness,
        cordoned=cluster.spec.unschedulable,
        draining=cluster.spec.draining,
        autoscaled=status.autoscaled or status.autoscaler is not None,
        runs_luna=status.autoscaler == "Luna",
        pools=None if status.node_pools is None else pools,
        unknown_labels=frozenset(status.dropped_node_labels) | (frozenset() if named_nodes else {HOSTNAME_LABEL}),
        device_classes=status.device_classes,
        allocatable=allocatable,
        used=used,
        nodes=sum(pool.count for pool in pools),
        created=cluster.spec.novacreated,
        cloned_from=cluster.spec.cloned_from,
        stalled=lifecycle is not None and liveness == "Lost",
        tolerates_extended_resources=status.extended_resource_toleration,
        namespaces=namespaces,
        why_quotas_unknown=why_quotas_unknown,
        prices={name: Fraction(price) for name, price in (cluster.spec.prices or {}).items()},
        agent_lacks=_agent_lacks(cluster),
    )


def _agent_lacks(cluster: Cluster) -> frozenset[str]:
    """A fleet file need not say, and a cluster that is yet to be created will get a new agent."""
    features, has_reported = cluster.status.agent_features, cluster.metadata.uid and cluster.status.last_update_time
    return frozenset() if features is None and not has_reported else frozenset(AGENT_FEATURES) - set(features or ())


def _priced_amount(resource: str) -> int:
    return 1000 if resource == "cpu" else 2**30 if is_bytes(resource) else 1


def _namespaces(admission: Admission) -> tuple[Mapping[str, NamespaceRules], str | None]:
    omitted = admission.omitted_namespaces
    why = f"its agent has no space to report those of {omitted} namespaces" if omitted else None
    try:
        reported = _reported(admission.reported) if admission.reported else {}
    except Unreadable as error:
        reported, why = {}, f"its agent's list cannot be read: {error}"
    listed = [
        NamespaceRules(q.namespace, {q.name: replace(quota_of(q.dump()), used=quota_amounts(q.used))})
        for q in admission.quotas
    ]
    listed += [
        NamespaceRules(given.namespace, limit_ranges={given.name: defaults_of([given.dump() | {"type": "Container"}])})
        for given in admission.limit_ranges
    ]
    return by_namespace([*reported.values(), *listed]) if listed else reported, why


@lru_cache(maxsize=128)
def _reported(packed: str) -> Mapping[str, NamespaceRules]:
    """Cached, so that a heartbeat that repeats the list costs nothing."""
    return by_namespace(RULES.unpack(packed))


def _pools(pool: NodePool) -> list[Pool]:
    listed = amounts(pool.allocatable)
    allocatable, labels = {"pods": DEFAULT_POD_SLOTS} | listed, _USUAL_LABELS | pool.labels
    loads = [
        (count, {name: listed[name] * share // LOAD_STEPS for name, share in zip(sorted(listed), shares, strict=True)})
        for count, *shares in pool.loads
    ]
    taints, devices = tuple(pool.taints), tuple(pool.devices)
    return [
        Pool(n, allocatable, used, labels, taints, devices) for n, used in loads or [(pool.count, amounts(pool.used))]
    ]


def _liveness(cluster: Cluster) -> Liveness:
    if lifecycle := cluster.spec.lifecycle:
        return "Lost" if lifecycle.stalled else "Standby"
    conditions = {condition.type: condition for condition in cluster.status.conditions}
    if "Standby" in conditions and conditions["Standby"].status == "True":
        return "Standby"
    if "Ready" not in conditions:
        # A fleet file need not say; a Cluster on a hub is not Ready until its agent has reported.
        return "NotReady" if cluster.metadata.uid else "Ready"
    ready = conditions["Ready"]
    if ready.reason in (WAKING, FAILED_TO_START):
        # It has just woken, and its conditions are about to say so. Closing it meanwhile could ask for a clone.
        return "Standby"
    return "Ready" if ready.status == "True" else "Lost" if ready.reason == LOST else "NotReady"
