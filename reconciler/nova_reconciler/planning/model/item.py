"""An Item is everything that the planner needs to know of one object.

Decisions read only these fields, never the manifest. So a snapshot can describe another team's workloads without their
contents, and an edit that leaves the Item equal needs no new plan.
"""

import re
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from typing import Any

from nova_schemas.bundle import DeviceAsk, PodSet
from nova_schemas.field_path import Steps
from nova_schemas.objects import Key, Obj
from nova_schemas.profiles.catalog import profile_for
from nova_schemas.profiles.model import Profile
from nova_schemas.quotas import NamespaceRules


@dataclass(frozen=True, slots=True)
class Workload:
    pods: tuple[PodSet, ...] = ()
    claims: tuple[tuple[Key, ...], ...] = ()
    """For each set of pods, its ResourceClaims and ResourceClaimTemplates."""
    templates: tuple[Steps, ...] = ()
    """Where the manifest has pod templates."""
    template_from: Key | None = None
    """A Rollout's workloadRef."""
    run_once: bool = False
    is_staged: bool = field(default=False, kw_only=True)
    """It starts on one cluster after another, so it is not done when all its copies so far have finished."""
    unevaluated: tuple[str, ...] = ()
    """Scheduling rules that the planner cannot check."""
    host_network: bool = False


@dataclass(frozen=True, slots=True)
class ServiceFacts:
    selector: dict[str, str]
    headless: bool = False
    shares_target_port: bool = False


@dataclass(frozen=True, slots=True)
class Autoscaler:
    target: Key
    least: int
    most: int
    fields: tuple[Steps, Steps] = (("spec", "minReplicas"), ("spec", "maxReplicas"))
    lowest: int = 1
    """The lowest that its minimum may be."""
    scales_from_zero: bool = False
    zero_annotation: str | None = None


@dataclass(frozen=True, slots=True)
class Links:
    needs: tuple[Key, ...] = ()
    """Objects without which this one does not work."""
    may_use: tuple[Key, ...] = ()
    hosts: tuple[str, ...] = ()
    """Host names in its environment, arguments or data."""
    routes_to: tuple[Key, ...] = ()
    """Services behind an Ingress or a route."""
    trusts: tuple[Key, ...] = ()
    """Services that a webhook, an APIService or a conversion names."""
    grants_to: tuple[Key, ...] = ()
    """A binding's ServiceAccounts."""
    guards: Obj | None = None
    """A PodDisruptionBudget's selector."""
    defines: tuple[str, str] | None = None
    """A CRD's group and kind."""
    operates: tuple[str, ...] = ()
    """The API groups of custom resources and of storage that a role gives access to."""


@dataclass(frozen=True, slots=True)
class Item:
    key: Key
    api_version: str
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    """Only Nova's and Cilium's."""
    owner: Key | None = None
    ignored: str | None = None
    problem: str | None = None
    """Why the object cannot be planned as it is written."""
    replicas: int | None = None
    replicas_given: bool = False
    replicas_ignored: bool = False
    """Once it exists, a controller that Nova does not know sets them."""
    stateful: bool = False
    unsized: bool = False
    workload: Workload | None = None
    service: ServiceFacts | None = None
    autoscaler: Autoscaler | None = None
    devices: tuple[tuple[DeviceAsk, ...], ...] = ()
    """The requests of a ResourceClaim or its template."""
    device_constraints: bool = False
    namespace_rules: NamespaceRules | None = None
    """What a ResourceQuota or a LimitRange does to pods."""
    links: Links = Links()
    variables: tuple[str, ...] = ()
    content: str = ""
    """For a Namespace, a fingerprint of its labels and annotations."""
    profile: Obj | None = None
    """The spec of a user's KindProfile for its kind."""
    manifest: Obj | None = field(default=None, compare=False, repr=False)
    """What the author wrote; None for an object known only from a snapshot."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Items come pickled from the processes that parse, and the default looks up the fields for each one."""
        return Item, _values_of(self)


_values_of = attrgetter(*(found.name for found in fields(Item)))


def profile_of(item: Item) -> Profile | None:
    return profile_for(item.key.group_kind, item.profile)


_WITH_KEYS = {
    kind: [f.name for f in fields(kind) if re.search(r"\b(Key|Workload|Autoscaler|Links)\b", str(f.type))]
    for kind in (Item, Workload, Autoscaler, Links)
}


def in_scope(item: Item, scope: str) -> Item:
    """The item as that scope's. Its references name objects of the same scope, which `Relations` looks beyond."""

    def moved(value: Any) -> Any:
        if isinstance(value, Key):
            return value.within(scope)
        if type(value) is tuple:
            return tuple(map(moved, value))
        if names := _WITH_KEYS.get(type(value)):
            changed = {name: moved(inner) for name in names if (inner := getattr(value, name))}
            return replace(value, **changed) if changed else value
        return value

    # What the hub must keep for itself means nothing to a source whose objects never get there.
    scoped: Item = moved(replace(item, ignored=None) if scope and item.ignored else item)
    return scoped
