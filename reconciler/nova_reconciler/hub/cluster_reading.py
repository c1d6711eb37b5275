"""Reads a Cluster from the hub. One that is invalid is not Ready and says why; it never vanishes."""

from functools import lru_cache
from typing import NamedTuple

from pydantic import ValidationError

from nova_schemas.base import Condition
from nova_schemas.cluster import Cluster
from nova_schemas.field_path import format_path
from nova_schemas.objects import Obj, map_at
from nova_schemas.packed import Unreadable, is_piece
from nova_schemas.report import RUNNING

INVALID_SPEC, INVALID_REPORT = "InvalidSpec", "InvalidReport"


class Flaw(NamedTuple):
    reason: str
    message: str


def explain_invalid(error: ValidationError) -> str:
    return "; ".join(
        f"{format_path(problem['loc'])}: {problem['msg'].removeprefix('Value error, ')}"
        for problem in error.errors()[:5]
    )


def read_cluster(obj: Obj) -> Cluster:
    return examine_cluster(obj)[0]


def examine_cluster(obj: Obj) -> tuple[Cluster, Flaw | None]:
    """The fields that are invalid are left out."""
    try:
        cluster = Cluster.from_hub(obj)
    except ValidationError as error:
        invalid = {problem["loc"][:2] for problem in error.errors()}
        spec, status = (
            {field: value for field, value in map_at(obj, part).items() if (part, field) not in invalid}
            for part in ("spec", "status")
        )
        cluster = Cluster.from_hub(obj | {"spec": spec, "status": status | {"nodePools": []}})
        if any(place[0] == "spec" for place in invalid):
            flaw = Flaw(INVALID_SPEC, f"{explain_invalid(error)}. Its workloads stay as they are.")
        else:
            flaw = Flaw(INVALID_REPORT, f"its agent's report cannot be used: {explain_invalid(error)}")
        _close(cluster, flaw)
        return cluster, flaw
    if cluster.status.rewind and (cause := _why_unreadable(cluster.status.rewind.running)):
        return cluster, Flaw(INVALID_REPORT, f"its agent's list of what it runs cannot be read: {cause}")
    return cluster, None


def _close(cluster: Cluster, flaw: Flaw) -> None:
    """At once, since a plan may be made before the condition is written. Silence still makes a cluster lost."""
    conditions = cluster.status.conditions
    if flaw.reason == INVALID_SPEC or any(found.type == "Ready" and found.status == "True" for found in conditions):
        others = [found for found in conditions if found.type not in ("Ready", "Standby")]
        cluster.status.conditions = [Condition(type="Ready", status="False", **flaw._asdict()), *others]
    if flaw.reason == INVALID_SPEC:
        cluster.spec.lifecycle = None


@lru_cache(maxsize=16)
def _why_unreadable(running: str) -> str | None:
    try:
        if not is_piece(running):
            RUNNING.unpack(running)
    except Unreadable as error:
        return str(error)
    return None
