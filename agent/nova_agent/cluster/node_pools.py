"""Pools like nodes, as finely as the size of one small hub object allows."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import orjson

from nova_schemas.cluster import DEFAULT_POD_SLOTS, LOAD_STEPS
from nova_schemas.names import HOSTNAME_LABEL
from nova_schemas.objects import Obj, is_true, labels_of, map_at, maps_at
from nova_schemas.pods import Amounts, amounts
from nova_schemas.quantity import format_amount

LARGEST_REPORT = 150_000
# A label with more values than this, and nearly one a node, names nodes rather than describing them.
_MOST_VALUES = 16
_COARSENESS = (1, 4, 16, LOAD_STEPS)
_MOST_NAMED = 100


@dataclass(frozen=True, slots=True)
class Node:
    schedulable: bool
    allocatable: Amounts
    labels: dict[str, str]
    taints: list[Obj]
    provider_id: str


@dataclass(slots=True)
class Occupied:
    """A node, with what other people's pods take and the devices that they leave."""

    node: Node
    used: Amounts = field(default_factory=dict)
    devices: list[Obj] = field(default_factory=list)


def node_of(obj: Obj) -> Node:
    spec, allocatable = map_at(obj, "spec"), amounts(map_at(obj, "status", "allocatable"))
    return Node(
        is_true(obj.get("status"), "Ready") and not spec.get("unschedulable"),
        # No pod slots must not read as the default number.
        {name: amount for name, amount in allocatable.items() if amount or name == "pods"},
        labels_of(obj),
        [{f: taint[f] for f in ("key", "value", "effect") if taint.get(f)} for taint in maps_at(spec, "taints")],
        spec.get("providerID", ""),
    )


def pool_nodes(nodes: list[Occupied]) -> tuple[list[Obj], list[str]]:
    """The pools, and the labels that they leave out. Rounding only ever understates a node's room."""
    values: dict[str, set[str]] = defaultdict(set)
    for occupied in nodes:
        for name, value in occupied.node.labels.items():
            values[name].add(value)
    unique = max(_MOST_VALUES, len(nodes) // 2)
    dropped = {name for name, seen in values.items() if name == HOSTNAME_LABEL or len(seen) > unique}
    if (exact := _exact(nodes, dropped)) is not None:
        return exact, _named(dropped, values)
    shapes = _by_shape(nodes, dropped)
    # The other half is for the loads.
    while sum(map(len, shapes)) > LARGEST_REPORT // 2 and (kept := values.keys() - dropped):
        varied = sorted(kept, key=lambda name: (-len(values[name]), name))
        dropped.update(varied[:1] if len(values[varied[0]]) > _MOST_VALUES else varied[: len(varied) // 4 + 1])
        shapes = _by_shape(nodes, dropped)
    for step in _COARSENESS:
        pools = [_with_loads(shape, *nodes_of_it, step) for shape, nodes_of_it in shapes.items()]
        if len(orjson.dumps(pools)) < LARGEST_REPORT:
            break
    return _largest_that_fit(pools), _named(dropped, values)


def _named(dropped: set[str], values: dict[str, set[str]]) -> list[str]:
    """Label names can be node-unique too. One that is not named counts as absent."""
    most_varied = sorted(dropped - {HOSTNAME_LABEL}, key=lambda name: (-len(values[name]), name))
    return sorted(most_varied[:_MOST_NAMED])


def _formatted(resources: Amounts) -> dict[str, str]:
    return {name: format_amount(name, amount) for name, amount in sorted(resources.items())}


def _shape(occupied: Occupied, allocatable: Amounts, dropped: set[str], used: Amounts) -> bytes:
    pool = {
        "allocatable": _formatted(allocatable),
        "used": _formatted(used),
        "labels": {name: value for name, value in occupied.node.labels.items() if name not in dropped},
        "taints": occupied.node.taints,
        "devices": occupied.devices,
    }
    return orjson.dumps({name: part for name, part in pool.items() if part}, option=orjson.OPT_SORT_KEYS)


def _exact(nodes: list[Occupied], dropped: set[str]) -> list[Obj] | None:
    counts, size = Counter[bytes](), 0
    for one in nodes:
        pool = _shape(one, {"pods": DEFAULT_POD_SLOTS} | one.node.allocatable, dropped, one.used)
        size += 0 if pool in counts else len(pool) + len(',"count":5000,')
        if size > LARGEST_REPORT:
            return None
        counts[pool] += 1
    return [orjson.loads(pool) | {"count": count} for pool, count in sorted(counts.items())]


def _by_shape(nodes: list[Occupied], dropped: set[str]) -> dict[bytes, tuple[Amounts, list[Amounts]]]:
    shapes: dict[bytes, tuple[Amounts, list[Amounts]]] = {}
    for one in nodes:
        allocatable = {"pods": DEFAULT_POD_SLOTS} | {n: _rounded_down(a) for n, a in one.node.allocatable.items()}
        shapes.setdefault(_shape(one, allocatable, dropped, {}), (allocatable, []))[1].append(one.used)
    return dict(sorted(shapes.items()))


def _with_loads(shape: bytes, allocatable: Amounts, usages: list[Amounts], step: int) -> Obj:
    """Loads are rounded up to a multiple of `step`."""
    resources = sorted(allocatable.items())
    loads = Counter(
        tuple(
            min(-(-used.get(name, 0) * LOAD_STEPS // ((whole or 1) * step)) * step, LOAD_STEPS)
            for name, whole in resources
        )
        for used in usages
    )
    busiest = {name: whole * max(load[n] for load in loads) // LOAD_STEPS for n, (name, whole) in enumerate(resources)}
    pool = {
        "count": len(usages),
        "used": _formatted({name: amount for name, amount in busiest.items() if amount}),
        "loads": [[count, *load] for load, count in sorted(loads.items())] if len(loads) > 1 else None,
    }
    return dict(orjson.loads(shape)) | {name: part for name, part in pool.items() if part}


def _rounded_down(amount: int) -> int:
    """Nodes of one type differ by a few pages of memory. CPUs and counts are left exact."""
    spare_bits = amount.bit_length() - 7
    return amount >> spare_bits << spare_bits if amount > 2**24 else amount


def _largest_that_fit(pools: list[Obj]) -> list[Obj]:
    kept, size = [], 0
    for pool in sorted(pools, key=lambda pool: -pool["count"]):
        size += len(orjson.dumps(pool)) + 1
        if size < LARGEST_REPORT:
            kept.append(pool)
    return kept
