"""A Cluster is one member of the fleet: its labels, and the capacity that its agent reports."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from types import MappingProxyType
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PlainValidator, WithJsonSchema, model_validator

from nova_schemas.base import Condition, Kind, Model, column, condition_column
from nova_schemas.objects import GroupKind
from nova_schemas.packed import PackedList, Unreadable
from nova_schemas.quantity import parse_amount

DEFAULT_POD_SLOTS = 110
LOAD_STEPS = 64
SILENT, UNREPORTED = "AgentSilent", "AgentNeverReported"
LOST = "ClusterLost"
IN_STANDBY, WAKING, FAILED_TO_START = "InStandby", "Waking", "FailedToStart"
LIFECYCLE_FORMAT = 1
_PRICE = r"^([0-9]{1,12}(\.[0-9]{0,30})?|\.[0-9]{1,30})([eE]-[0-9]{1,2})?$"
SERVICE_ACCOUNTS, HIDES_DECRYPTED = "ServiceAccounts", "HidesDecrypted"
AGENT_FEATURES = (HIDES_DECRYPTED, SERVICE_ACCOUNTS)
_KINDS = PackedList(tuple[str, str, bool])
_APIS = PackedList(str)


def pack_custom_kinds(kinds: Mapping[GroupKind, bool]) -> str:
    return _KINDS.pack(sorted((*kind, namespaced) for kind, namespaced in kinds.items()))


@lru_cache(maxsize=1024)
def custom_kinds(packed: str | None) -> Mapping[GroupKind, bool]:
    """Whether each kind in a Cluster's `status.customKinds` is namespaced. Damaged or absent text names no kind."""
    try:
        listed = _KINDS.unpack(packed) if packed else []
    except Unreadable:
        listed = []
    return MappingProxyType({(group, kind): namespaced for group, kind, namespaced in listed})


def pack_apis(apis: Iterable[str]) -> str:
    return _APIS.pack(sorted(apis))


@lru_cache(maxsize=256)
def served_apis(packed: str | None) -> frozenset[str]:
    """Each `group/version/Kind` in a Cluster's `status.apis`. Damaged or absent text names none."""
    try:
        return frozenset(_APIS.unpack(packed) if packed else ())
    except Unreadable:
        return frozenset()


def _quantity(value: Any) -> str:
    parse_amount("a quantity", value)
    return str(value)


def _price(value: Any) -> str:
    if not re.fullmatch(_PRICE, str(value)):
        raise ValueError("a price is a number, 0 or more, without a currency or a unit; write it like 0.03")
    return str(value)


def _has_resources(resources: dict[str, str]) -> dict[str, str]:
    if not resources:
        raise ValueError("give at least one resource, such as cpu")
    return resources


Quantity = Annotated[
    str, PlainValidator(_quantity), WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string"}]})
]
Resources = dict[str, Quantity]
Price = Annotated[
    str,
    PlainValidator(_price),
    WithJsonSchema({"anyOf": [{"type": "number"}, {"type": "string"}], "pattern": _PRICE, "minimum": 0}),
]
QuotaScope = Literal[
    "Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "PriorityClass", "CrossNamespacePodAffinity"
]


class Taint(Model):
    key: str
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


class DeviceGroup(Model):
    """Like DRA devices on one node, less those that other people's claims hold."""

    count: int = Field(1, ge=0)
    driver: str
    attributes: dict[str, Any] = Field(default_factory=dict)
    """Plain values, or the typed form of a ResourceSlice, such as `{version: 8.0.0}`."""
    capacity: Resources = Field(default_factory=dict)


class NodePool(Model):
    """Like nodes. Every figure is for one node."""

    count: int = Field(1, ge=0)
    allocatable: Annotated[Resources, AfterValidator(_has_resources)]
    used: Resources = Field(default_factory=dict)
    """Requested by pods that Nova did not place."""
    labels: dict[str, str] = Field(default_factory=dict)
    taints: list[Taint] = Field(default_factory=list)
    devices: list[DeviceGroup] = Field(default_factory=list)
    loads: list[list[Annotated[int, Field(ge=0)]]] = Field(default_factory=list)
    """For nodes that are not equally busy, in place of `used`, which is then the most of any. Each row has a number of
    nodes, then how many 64ths of each allocatable resource are used there, in alphabetical order."""

    @model_validator(mode="after")
    def _loads_add_up(self) -> Self:
        is_even = all(len(row) == len(self.allocatable) + 1 for row in self.loads)
        if self.loads and not (is_even and sum(row[0] for row in self.loads) == self.count):
            raise ValueError("loads must cover `count` nodes, with a figure for each allocatable resource")
        return self


class ScopeRequirement(Model):
    scope_name: QuotaScope
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = Field(default_factory=list)


class ScopeSelector(Model):
    match_expressions: list[ScopeRequirement]


class NamespaceQuota(Model):
    """A ResourceQuota, with the fields of its spec."""

    namespace: str
    name: str
    hard: Resources
    used: Resources = Field(default_factory=dict)
    """By pods that Nova did not place."""
    scopes: list[QuotaScope] = Field(default_factory=list)
    scope_selector: ScopeSelector | None = None


class NamespaceDefaults(Model):
    """A LimitRange's defaults for containers."""

    namespace: str
    name: str
    default: Resources = Field(default_factory=dict)
    default_request: Resources = Field(default_factory=dict)


class Admission(Model):
    """The cluster's ResourceQuotas and LimitRanges. A fleet file lists them, and an agent packs them."""

    quotas: list[NamespaceQuota] = Field(default_factory=list)
    limit_ranges: list[NamespaceDefaults] = Field(default_factory=list)
    reported: str | None = None
    """The agent's packed list."""
    omitted_namespaces: int = Field(0, ge=0)
    """How many the agent left out for lack of space. Those in which Nova has objects are the last to go."""


class Capacity(Model):
    node_pools: list[NodePool] | None = None
    """Absent means unknown: everything is taken to fit."""
    dropped_node_labels: list[str] = Field(default_factory=list)
    """Node labels that the pools leave out, because they differ on nearly every node."""
    device_classes: dict[str, list[str]] | None = None
    """The CEL selectors of each DeviceClass. If absent, a class selects the driver of the same name."""
    autoscaled: bool = False
    autoscaler: Literal["ClusterAutoscaler", "Karpenter", "Luna"] | None = None
    admission: Admission | None = None
    extended_resource_toleration: bool = False
    """Its API server lets a pod that requests an extended resource tolerate the taint of that name."""


Phase = Literal["Suspending", "Suspended", "Deleting", "Deleted", "Resuming", "Creating", "Joining"]
STANDBY_PHASES = ("Suspending", "Suspended", "Deleting", "Deleted")


class Lifecycle(Model):
    """The scheduler's record of a cluster in Standby, or on its way in or out. An agent cannot write it."""

    format: int = Field(LIFECYCLE_FORMAT, ge=1)
    phase: Phase
    since: str | None = None
    """When it began to enter Standby, or to leave it."""
    capacity: Capacity = Field(default_factory=Capacity)
    """What it offers when awake."""
    blueprint: dict[str, Any] | None = None
    """The provider's description, from which it is resumed or created."""
    stalled: bool = False
    """It has not started in the time allowed, and counts as lost until it does."""


class ClusterSpec(Model):
    name: str | None = None
    kubernetescluster: str | None = None
    kubernetesversion: str | None = None
    provider: str | None = None
    region: str | None = None
    zone: str | None = None
    novacreated: bool = False
    cloned_from: str | None = None
    lifecycle: Lifecycle | None = None
    unschedulable: bool = False
    """Cordoned: what runs here stays, and nothing new arrives."""
    draining: bool = False
    """Cordoned, and whatever may move does."""
    approved_moves: list[str] = Field(default_factory=list)
    """Written by `novactl move approve`. Each names one copy on this cluster."""
    prices: dict[str, Price] | None = None
    """By resource, what an hour costs of one core, one GiB or one unit that pods request."""


class Detected(Model):
    """What the agent found out. The scheduler copies it to the Cluster's labels and spec."""

    provider: str | None = None
    region: str | None = None
    zone: str | None = None
    version: str | None = None
    kubernetescluster: str | None = None


class Available(Model):
    """Allocatable less every pod's requests, for `kubectl get clusters -o wide`."""

    cpu: str
    memory: str
    nvidia_gpu: int
    amd_gpu: int


class Rewind(Model):
    """Set while the agent refuses Schedules that are older than what it has applied."""

    sequence: int
    """The highest sequence that the agent had seen."""
    token: str
    """Schedules that repeat this were planned in the knowledge of `running`."""
    running: str
    """A packed list of the copies that the cluster runs, or in turn each piece of a long one."""


class Survey(Model):
    """What would be lost with this cluster. Its agent looks only while the scheduler asks."""

    asked: str | None = None
    answered: str | None = None
    """Repeats `asked`."""
    occupants: list[str] = Field(default_factory=list)
    """Some of its PersistentVolumeClaims and other people's workloads."""
    error: str | None = None
    """Why the latest look failed."""


class ClusterStatus(Capacity):
    conditions: list[Condition] = Field(default_factory=list)
    last_update_time: str | None = None
    """When the agent last wrote this status: on a change, and at every sixth heartbeat. The others renew its Lease."""
    detected: Detected | None = None
    available: Available | None = None
    custom_kinds: str | None = None
    """A packed list of the kinds that CRDs and aggregated APIs add to the cluster. Absent means unknown."""
    agent_features: list[str] | None = None
    """What the agent can do that an older one would get wrong. Objects that need more are not sent to it."""
    apis: str | None = None
    """A packed list of every kind that the cluster serves outside the core group, with its group and version."""
    git_version: str | None = None
    """The API server's whole version, such as v1.34.3."""
    rewind: Rewind | None = None
    survey: Survey | None = None
    strays: list[str] = Field(default_factory=list)
    """Some of the objects that Nova applied here and the hub no longer knows. They are never deleted."""


class Cluster(Kind):
    """A workload cluster. A fleet file is a list of these."""

    API_VERSION = "cluster.elotl.co/v1alpha1"
    PLURAL = "clusters"
    COLUMNS = (
        column("K8s-Version", ".spec.kubernetesversion"),
        column("K8s-Cluster", ".spec.kubernetescluster"),
        column("Nova-Created", ".spec.novacreated", "boolean", wide=True),
        column("Provider", ".spec.provider", wide=True),
        column("Region", ".spec.region"),
        column("Zone", ".spec.zone"),
        column("Avail-CPU", ".status.available.cpu", wide=True),
        column("Avail-Mem", ".status.available.memory", wide=True),
        column("Avail-NvidiaGPU", ".status.available.nvidiaGpu", "integer", wide=True),
        column("Avail-AMDGPU", ".status.available.amdGpu", "integer", wide=True),
        condition_column("Ready", "Ready"),
        condition_column("Idle", "Idle"),
        condition_column("Standby", "Standby"),
    )

    spec: ClusterSpec = Field(default_factory=ClusterSpec)
    status: ClusterStatus = Field(default_factory=ClusterStatus)
