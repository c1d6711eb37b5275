"""Keeps the Cluster's status current. Beside that, an agent writes only its Schedules' status and its Lease."""

import asyncio
import time

from nova_agent.apply.controller import ObjectController
from nova_agent.apply.ownership import was_written_by_agent
from nova_agent.cluster.admission import TolerationProbe
from nova_agent.cluster.capacity import Capacity
from nova_agent.cluster.custom_kinds import CustomKinds
from nova_agent.cluster.survey import Surveyor
from nova_agent.hub.inventory import running
from nova_agent.hub.lease import HeartbeatLease
from nova_agent.hub.schedules import ScheduleClient
from nova_kube.client import Client
from nova_kube.errors import ApiError
from nova_kube.nova_resources import CLUSTERS
from nova_kube.queue import WorkQueue
from nova_kube.tasks import persist
from nova_schemas.cluster import AGENT_FEATURES
from nova_schemas.objects import Key, Obj, dig
from nova_schemas.packed import in_pieces, is_piece
from nova_schemas.report import RUNNING
from nova_schemas.times import format_time

_MOST_STRAYS = 20
_CHANGE_DELAY = 0.5
_RETRY_SECONDS = 1.0


class Heartbeat:
    def __init__(
        self,
        hub: Client,
        local: Client,
        name: str,
        controller: ObjectController,
        schedules: ScheduleClient,
        interval: float,
        namespace: str,
    ) -> None:
        self._hub, self._name, self._controller, self._schedules, self._interval = (
            hub,
            name,
            controller,
            schedules,
            interval,
        )
        self._capacity = Capacity(local, controller, self._changed)
        self._kinds = CustomKinds(local, self._changed)
        self._probe = TolerationProbe(local, namespace, self._changed)
        self._queue = WorkQueue[None]("heartbeat", self._try_beat, longest_backoff=_RETRY_SECONDS)
        self._surveyor = Surveyor(hub, local, name, controller.is_placed, interval)
        self._lease = HeartbeatLease(hub, name, interval)
        self._pieces_sent = 0
        self._measured: Obj | None = None
        self._on_hub: Obj = {}
        self._pruned: set[str] = set()
        """Fields that the hub's CRD lacks. They are offered again only when a heartbeat is due."""
        self._last_beat = self._measuring_took = 0.0
        controller.on_pods = self._changed
        schedules.on_rewind = self._changed

    async def run(self) -> None:
        await persist("discovering this cluster", self._capacity.discover)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._kinds.run())
            tasks.create_task(self._probe.run())
            await self._capacity.start(tasks)
            await self._schedules.is_loaded.wait()
            tasks.create_task(self._surveyor.queue.run())
            self._queue.add(None)
            await self._queue.run()

    def _changed(self) -> None:
        self._measured = None
        # A large cluster is measured less often, so that measuring takes at most a tenth of the time.
        self._queue.add_after(None, max(_CHANGE_DELAY, 10 * self._measuring_took))

    async def _try_beat(self, _: None) -> None:
        try:
            await self._beat()
        except ApiError as error:
            if error.code == 422 and self._on_hub:
                # The hub has another heartbeat than the last that was sent, so it may have been restored.
                self._on_hub = {}
                self._queue.add(None)
                return
            if error.code in (401, 403):
                # A watch outlives the right to open it, and would show the Schedules of the next cluster of this name.
                self._hub.break_watches()
            raise

    async def _beat(self) -> None:
        started = time.monotonic()
        is_due = started - self._last_beat >= self._interval * 0.9
        if is_due:
            # A heartbeat vouches for the cluster's API server, not only for this process.
            await self._capacity.refresh_version()
        elif self._controller.pods.unresolved:
            self._queue.add_after(None, _CHANGE_DELAY)
            return
        if self._measured is None:
            measuring = time.monotonic()
            self._measured = self._capacity.status()
            self._measuring_took = time.monotonic() - measuring
        measured = self._measured
        if is_in_doubt := not self._on_hub or not self._schedules.informer.live.is_set():
            # After a restore, the scheduler takes a heartbeat without a rewind to vouch for this cluster's records.
            await self._schedules.look_for_restore()
        if self._schedules.rewind_token:
            # What is still being applied for the hub as it was would be missing from the list, and then run unrecorded.
            await self._controller.is_idle.wait()
        status = {"rewind": None, "autoscaler": None} | measured | self._inventory()
        status |= self._kinds.status(self._on_hub) | self._probe.status | {"agentFeatures": list(AGENT_FEATURES)}
        # Each field is replaced whole, and null removes one. The conditions beside them are the scheduler's.
        fields = self._not_on_hub(status)
        has_news = bool(fields.keys() - self._pruned)
        if has_news or (is_due and (is_in_doubt or not await self._lease.renew())):
            fields["lastUpdateTime"] = format_time(time.time())
            change = [{"op": "add", "path": f"/status/{name}", "value": value} for name, value in fields.items()]
            if last := self._on_hub.get("lastUpdateTime"):
                change.insert(0, {"op": "test", "path": "/status/lastUpdateTime", "value": last})
            self._on_hub = (await self._hub.patch(CLUSTERS, self._name, change, subresource="status"))["status"]
            self._pruned = self._not_on_hub(status).keys() - self._on_hub.keys()
            # An older hub drops what it does not know from inside a field, and sending that again would not help.
            self._on_hub |= {name: status[name] for name in status.keys() & self._on_hub.keys() & fields.keys()}
            self._surveyor.hear(self._on_hub)
            self._lease.reported()
        if is_due:
            self._last_beat = started
        is_behind = self._not_on_hub(status).keys() - self._pruned or is_piece(dig(status, "rewind", "running") or "")
        wait = _RETRY_SECONDS if is_behind else self._last_beat + self._interval - time.monotonic()
        self._queue.add_after(None, max(wait, 0))

    def _not_on_hub(self, status: Obj) -> Obj:
        if "nodePools" not in self._on_hub:
            return dict(status)
        return {name: value for name, value in status.items() if (self._on_hub.get(name) or None) != (value or None)}

    def _inventory(self) -> Obj:
        copies, token = self._controller.copies, self._schedules.rewind_token
        if token is None:
            strays = sorted(
                str(Key.of(obj)) for obj in copies.all(skip=self._schedules.knows) if was_written_by_agent(obj)
            )
            return {"strays": strays[:_MOST_STRAYS]}
        # A list that is too large for one status is sent piece by piece, over and over until it is answered.
        pieces = in_pieces(RUNNING.pack(running(self._controller)))
        packed, self._pieces_sent = pieces[self._pieces_sent % len(pieces)], self._pieces_sent + 1
        return {
            "strays": [],
            "rewind": {"sequence": self._schedules.highest_sequence, "token": token, "running": packed},
        }
