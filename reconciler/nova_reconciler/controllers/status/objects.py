"""Keeps each hub object's `target-cluster` label and merged status true."""

import contextlib
import logging
from collections.abc import Collection
from dataclasses import replace

from nova_kube.client import Client
from nova_kube.errors import ApiError, NotFound, UnknownKind
from nova_kube.queue import WorkQueue
from nova_kube.resources import Resource
from nova_reconciler.advancing.fleet_state import FleetState
from nova_reconciler.advancing.progress import BLOCKED, UNPLACED, has_revision, shortfall
from nova_reconciler.controllers.scheduling.loop import PlanningLoop
from nova_reconciler.controllers.status.events import Event, Events
from nova_reconciler.controllers.status.merge import CopyStatus, MergeInput, merged_status, without_own_conditions
from nova_reconciler.controllers.status.mirrors import Mirrors
from nova_reconciler.controllers.status.pacing import Pacing
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.planning.model.item import profile_of
from nova_reconciler.planning.result import Placement, Plan
from nova_schemas.names import TARGET_CLUSTER
from nova_schemas.objects import Key, Obj, digest
from nova_schemas.report import Health
from nova_schemas.text import shorten

log = logging.getLogger(__name__)


def merging_of(fleet_state: FleetState, placement: Placement, obj: HubObject) -> MergeInput:
    key, copies = placement.key, []
    for cluster, target in placement.clusters.items():
        standing = fleet_state.standing.get(key, {}).get(cluster)
        outcome, share = standing.outcome if standing else None, target.share.replicas or 0
        if fleet_state.has_finished(key, cluster):
            # Where its report has gone, what the hub last showed stands. A Job's counts never fall anyway.
            last = (outcome and outcome.finished and outcome.status) or ({} if key.kind == "Job" else obj.status)
            health: Health = "Degraded" if fleet_state.finished[key][cluster].failed else "Healthy"
            copies.append(CopyStatus(cluster, last, share, health, is_current=True, finished=True))
            continue
        is_lost = fleet_state.is_lost(cluster)
        # Full copies elsewhere stand in for a lost one. Nothing stands in for a share that could not move.
        if (
            (is_lost or fleet_state.sleeps(cluster))
            and not (placement.split and target.share.replicas)
            and any(map(fleet_state.answers, placement.clusters))
        ):
            continue
        if is_lost or standing is None or outcome is None or standing.is_earlier_run(obj.source):
            copies.append(CopyStatus(cluster, {}, share))
            continue
        is_current = fleet_state.answers(cluster) and outcome.observed and has_revision(fleet_state, placement, cluster)
        wanted = outcome.replicas if placement.autoscaled and outcome.replicas is not None else share
        copies.append(CopyStatus(cluster, outcome.status or {}, wanted, outcome.health, is_current))
    found, problem = shortfall(fleet_state, key), None
    if found and found.reason in UNPLACED | BLOCKED:
        problem = "Pending" if placement.state == "Pending" else "Blocked", shorten(str(found), 1000)
    failure = shorten(str(found), 1000) if found and found.reason == "Degraded" else None
    if stopped := shorten(str(found), 1000) if found and found.reason == "RolloutFailed" else None:
        copies = [replace(copy, is_current=copy.finished) for copy in copies]
    replicas, is_split = obj.item.replicas or 0, bool(placement.split)
    return MergeInput(
        key, obj.generation, replicas, obj.status, copies, is_split, problem, failure, profile_of(obj.item), stopped
    )


class ObjectFeedback:
    def __init__(self, client: Client, cache: HubCache, planning: PlanningLoop, events: Events, pacing: Pacing) -> None:
        self._client, self._cache, self._planning, self._events, self._pacing = client, cache, planning, events, pacing
        self.queue = WorkQueue("status", self._reconcile, workers=4)
        self._mirrors = Mirrors(client, cache)
        self._written: dict[Key, tuple[str, str]] = {}
        self._answering: set[str] = set()
        planning.on_step.append(self._on_step)
        cache.listen(self._on_change)

    def _on_step(self, before: Plan, keys: Collection[Key]) -> None:
        fleet_state = self._planning.fleet_state
        answering = set(filter(fleet_state.answers, fleet_state.clusters))
        flipped, self._answering = answering ^ self._answering, answering
        affected = [key for key, here in fleet_state.standing.items() if flipped & here.keys()] if flipped else []
        for key in (*keys, *affected):
            if not key.scope:
                self.queue.add(key)
            new, old = fleet_state.plan.placements.get(key), before.placements.get(key)
            if new and new.state == "Pending" and (not old or old.state != "Pending") and key not in fleet_state.held:
                self._events.add(Event(key, "Pending", new.reason, is_warning=True))

    def _on_change(self, key: Key, old: HubObject | None, new: HubObject | None) -> None:
        if new is None:
            self._written.pop(key, None)
        elif old and (old.generation, old.target_label) != (new.generation, new.target_label):
            self.queue.add(key)

    async def _reconcile(self, key: Key) -> None:
        await self._pacing.lull()
        fleet_state = self._planning.fleet_state
        obj, placement = self._cache.objects.get(key), fleet_state.plan.placements.get(key)
        obj = obj and replace(obj, source=self._planning.inputs.described(obj.source))
        resource = self._cache.resource(key.group_kind)
        if (
            not obj
            or not placement
            or not resource
            or placement.state == "Ignored"
            or self._planning.inputs.defined.get(key) != obj.source
        ):
            return
        with contextlib.suppress(NotFound, UnknownKind):
            # An unmatched object's status may belong to a controller that runs against the hub.
            if placement.state != "Unmatched":
                await self._write_status(resource, obj, merging_of(fleet_state, placement, obj))
            label = next(iter(placement.clusters)) if len(placement.clusters) == 1 else None
            if label != obj.target_label:
                change = {"metadata": {"labels": {TARGET_CLUSTER: label}}}
                self._cache.put(await self._client.patch(resource, key.name, change, key.namespace))
            await self._mirrors.reconcile(obj, placement, fleet_state.standing.get(key, {}))

    async def _write_status(self, resource: Resource, obj: HubObject, merging: MergeInput) -> None:
        key = merging.key
        try:
            status = merged_status(merging)
        except (TypeError, ValueError, AttributeError):
            # Left as it is, the old status could stay green.
            problem = "Blocked", "a cluster reported a status of an unexpected shape"
            self._events.add(Event(key, "StatusRefused", problem[1], is_warning=True))
            unknown = [CopyStatus(copy.cluster, {}, copy.replicas) for copy in merging.copies]
            status = merged_status(replace(merging, copies=unknown, problem=problem))
        if status is None or status == obj.status or self._written.get(key) == (digest(status), digest(obj.status)):
            return
        await self._cache.discovery.resource(resource.api_version, resource.kind)
        if not self._cache.discovery.has_status(resource):
            return
        stored = obj.status
        try:
            reply = await self._patch_status(resource, obj, key, status)
            self._cache.put(reply)
            stored = reply.get("status") or {}
        except ApiError as error:
            if error.code != 422:
                raise
            log.warning("the hub refused the merged status of %s: %s", key, error)
            self._events.add(Event(key, "StatusRefused", f"its status here is out of date: {error}", is_warning=True))
        # The hub drops zeroes and adds defaults, so what it stores is remembered beside what was sent.
        self._written[key] = digest(status), digest(stored)

    async def _patch_status(self, resource: Resource, obj: HubObject, key: Key, status: Obj) -> Obj:
        change: list[Obj] = [
            {"op": "test", "path": "/metadata/uid", "value": obj.uid},
            {"op": "add", "path": "/status", "value": status},
        ]
        try:
            return await self._client.patch(resource, key.name, change, key.namespace, subresource="status")
        except ApiError as error:
            if error.code != 422 or (plain := without_own_conditions(status)) == status:
                raise
            return await self._patch_status(resource, obj, key, plain)
