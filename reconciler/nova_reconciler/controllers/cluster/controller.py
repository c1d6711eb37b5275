"""Looks after each Cluster: its agent's access, its detected labels, and its conditions."""

import asyncio
import re
import time
from collections.abc import Container

from nova_kube.client import Client
from nova_kube.errors import ApiError
from nova_kube.failures import announce, contained
from nova_kube.nova_resources import CLUSTERS
from nova_kube.queue import WorkQueue
from nova_kube.resources import LEASES, Resource
from nova_reconciler.controllers.cluster.liveness import READY, Liveness, Readiness
from nova_reconciler.controllers.conditions import with_conditions
from nova_reconciler.controllers.scheduling.loop import PlanningLoop
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.cluster_reading import INVALID_SPEC, Flaw, examine_cluster
from nova_reconciler.hub.heartbeats import Heartbeats
from nova_reconciler.hub.install import agent_access
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.hub.schedules import ScheduleStore
from nova_reconciler.planning.placement.waking import clusters_in_use
from nova_schemas import names
from nova_schemas.cluster import FAILED_TO_START, IN_STANDBY, STANDBY_PHASES, UNREPORTED, WAKING, Cluster, Detected
from nova_schemas.kinds import CLUSTER
from nova_schemas.objects import Key, Obj, condition, map_at, maps_at

_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_TICK, _STALL = 0.5, 5.0
_ASLEEP = Readiness(IN_STANDBY, "work that is placed on it wakes it")
_WAKING = Readiness(WAKING, "its nodes and its agent are starting")
_FAILED = Readiness(FAILED_TO_START, "it has not started in time, so its workloads may run elsewhere")
_DELIVERING = "Delivering"


def cluster_key(name: str) -> Key:
    return Key.cluster_scoped(CLUSTER, name)


class ClusterController:
    def __init__(
        self,
        client: Client,
        cache: HubCache,
        planning: PlanningLoop,
        store: ScheduleStore,
        heartbeats: Heartbeats,
        liveness: Liveness,
    ) -> None:
        self._store, self._heartbeats = store, heartbeats
        self._client, self._cache, self._planning, self._liveness = client, cache, planning, liveness
        self._queue = WorkQueue("cluster", self._reconcile, workers=4, subject=cluster_key)
        self._clusters: dict[str, Cluster] = {}
        self._flaws: dict[str, Flaw | None] = {}
        self._verdicts: dict[str, tuple[Readiness | None, bool | None, str | None]] = {}
        self._admitted: dict[str, str] = {}
        cache.listen(self._on_change)

    def _on_change(self, key: Key, _: HubObject | None, new: HubObject | None) -> None:
        if key.group_kind == CLUSTER:
            self._clusters.pop(key.name, None)
            self._flaws.pop(key.name, None)
            if new:
                self._clusters[key.name], self._flaws[key.name] = examine_cluster(new.raw)
                self._queue.add(key.name)

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            tasks.create_task(self._heartbeats.informer.run())
            # Else the first sight of a Lease would pass for a heartbeat.
            await self._heartbeats.informer.synced.wait()
            last = time.monotonic()
            while True:
                now = time.monotonic()
                is_listening = self._cache.is_complete(CLUSTER) and self._heartbeats.informer.live.is_set()
                if now - last > _STALL or not is_listening:
                    self._liveness.excuse(now)
                with contained("cluster"):
                    self._judge(now)
                last = now
                await asyncio.sleep(_TICK)

    def _judge(self, now: float) -> None:
        readiness = self._liveness.judge(self._clusters, now, self._heartbeats.renewals)
        plan = self._planning.fleet_state.plan
        before, in_use = self._verdicts, clusters_in_use(plan)
        idle = {name: name not in in_use for name in plan.usage}
        self._verdicts = {
            name: (readiness.get(name), idle.get(name), self._store.obstacle(name)) for name in self._clusters
        }
        for name, verdict in self._verdicts.items():
            if before.get(name) != verdict:
                self._queue.add(name)

    async def _reconcile(self, name: str) -> None:
        obj = self._cache.objects.get(key := cluster_key(name))
        if obj is None or obj.is_terminating:
            return
        cluster, refusal = self._clusters[name], None
        try:
            refusal = await self._admit(name, obj)
            if change := _detected_fields(obj.raw, cluster):
                self._cache.put(await self._client.patch(CLUSTERS, name, change))
        finally:
            # Whatever else fails, a cluster that has fallen silent must not go on looking Ready.
            if name in self._clusters:
                await self._publish(key, self._cache.objects[key], refusal)

    async def _admit(self, name: str, obj: HubObject) -> Readiness | None:
        try:
            for resource, manifest in agent_access(name, obj.uid):
                if self._admitted.get(name) != obj.uid or Key.of(manifest) not in self._known(resource):
                    self._cache.put(await self._client.apply(resource, manifest))
            self._admitted[name] = obj.uid
        except ApiError as error:
            if error.code != 422:
                raise
            return Readiness("InvalidName", "a cluster's name has at most 49 lowercase letters, digits and dashes")
        return None

    def _known(self, resource: Resource) -> Container[Key]:
        return self._heartbeats.informer.items if resource == LEASES else self._cache.objects

    async def _publish(self, key: Key, obj: HubObject, refusal: Readiness | None) -> None:
        readiness, idle, obstacle = self._verdicts.get(key.name, (None, None, None))
        cluster, flaw = self._clusters[key.name], self._flaws[key.name]
        if flaw and readiness and readiness.reason in (READY, UNREPORTED):
            readiness = Readiness(*flaw)
        wanted = _conditions(cluster, obj.status, refusal or readiness, idle)
        if flaw and flaw.reason == INVALID_SPEC:
            wanted = [("Ready", False, *flaw)]
        if obstacle:
            wanted.append((_DELIVERING, False, "ScheduleFailed", obstacle))
        conditions = [c for c in with_conditions(obj.status, *wanted) if obstacle or c["type"] != _DELIVERING]
        if conditions != obj.status.get("conditions", []):
            change = {"status": {"conditions": conditions}}
            self._cache.put(await self._client.patch(CLUSTERS, key.name, change, subresource="status"))
            if flaw:
                announce(key, *flaw)
            if obstacle:
                announce(key, "ScheduleFailed", obstacle)


def _conditions(
    cluster: Cluster, status: Obj, readiness: Readiness | None, idle: bool | None
) -> list[tuple[str, bool, str, str]]:
    """`idle` is None until a plan has seen the cluster."""
    lifecycle, standby = cluster.spec.lifecycle, ("Standby", False, "Active", "")
    if lifecycle:
        if lifecycle.phase in STANDBY_PHASES:
            standby = ("Standby", True, lifecycle.phase, "")
        readiness = _FAILED if lifecycle.stalled else _ASLEEP if standby[1] else _WAKING
    elif readiness is None:
        # Someone has removed its lifecycle, to take the cluster back.
        if condition(status, "Standby").get("reason") not in STANDBY_PHASES:
            return []
        readiness = _WAKING
    idle = condition(status, "Idle").get("status") != "False" if idle is None else idle
    return [
        ("Ready", readiness.reason == READY, *readiness),
        ("Idle", idle, "NoWorkloads" if idle else "RunsWorkloads", ""),
        standby,
    ]


def _detected_fields(obj: Obj, cluster: Cluster) -> Obj:
    """A patch for the labels and spec fields that differ from what was detected. A field that a user set stays."""
    # The last nodes of a cluster on its way to Standby would put it in their zone.
    detected = {} if cluster.spec.lifecycle else (cluster.status.detected or Detected()).dump()
    facts = {name: value for name, value in detected.items() if _LABEL_VALUE.fullmatch(value)}
    labels = {names.CLUSTER_LABEL_PREFIX + fact: facts.get(fact) for fact in ("provider", "region", "zone", "version")}
    labels[names.NOVA_CREATED] = str(cluster.spec.novacreated).lower()
    spec = {fact: facts.get(fact) for fact in ("provider", "region", "zone")} | {
        "name": cluster.name,
        "kubernetescluster": (None if cluster.spec.novacreated else facts.get("kubernetescluster"))
        or cluster.spec.kubernetescluster
        or cluster.name,
        "kubernetesversion": facts.get("version"),
        "novacreated": cluster.spec.novacreated,
    }
    users = [
        entry.get("fieldsV1")
        for entry in maps_at(obj, "metadata", "managedFields")
        if entry.get("manager") != names.SCHEDULER
    ]

    def differing(wanted: Obj, *path: str) -> Obj:
        authored = {field for fields in users for field in map_at(fields, *(f"f:{step}" for step in path))}
        now = map_at(obj, *path)
        # A fact that is no longer detected stays: a cluster scaled to zero has not left its region.
        return {n: v for n, v in wanted.items() if v is not None and now.get(n) != v and f"f:{n}" not in authored}

    new_labels = differing(labels | {names.NAME_LABEL: cluster.name}, "metadata", "labels")
    new_spec = differing(spec, "spec")
    return {"metadata": {"labels": new_labels}, "spec": new_spec} if new_labels or new_spec else {}
