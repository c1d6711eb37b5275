"""Reads this cluster's Schedules from the hub for the ObjectController, and writes its outcomes to their status."""

import asyncio
import contextlib
import logging
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass

from nova_agent.apply.checkpoint import Checkpoint
from nova_agent.apply.controller import ObjectController
from nova_kube.client import Client
from nova_kube.errors import ApiError, Conflict
from nova_kube.informer import Informer
from nova_kube.nova_resources import SCHEDULES
from nova_kube.queue import WorkQueue
from nova_schemas.bundle import ENTRIES, Entry
from nova_schemas.names import cluster_namespace
from nova_schemas.objects import Key, Obj
from nova_schemas.packed import Unreadable
from nova_schemas.report import OUTCOMES, bounded_report
from nova_schemas.schedule import Schedule

log = logging.getLogger(__name__)
# A scheduler that died in the middle of a batch never sends the rest.
_BATCH_TIMEOUT = 2.0
# Reports wait a moment, so that they queue behind delivery and carry many changes each.
_REPORT_DELAY = 0.2


@dataclass
class _Shard:
    sequence: int
    entries: dict[Key, Entry]
    unpacked: dict[bytes, Entry]


def _is_behind(schedules: dict[str, Schedule], acknowledged: dict[str, int]) -> bool:
    """Only this agent writes observedSequence, so a hub that shows a lower one has gone back in time."""
    return any(
        name not in schedules or schedules[name].status.observed_sequence < sequence
        for name, sequence in acknowledged.items()
    )


class ScheduleClient:
    def __init__(self, hub: Client, cluster: str, controller: ObjectController, checkpoint: Checkpoint) -> None:
        self._hub, self._namespace = hub, cluster_namespace(cluster)
        self._controller, self._checkpoint = controller, checkpoint
        self.informer = Informer(hub, SCHEDULES, Schedule.from_hub, self._on_schedule, namespace=self._namespace)
        self.rewind_token: str | None = None
        """Set while the hub is behind what this cluster has applied."""
        self.on_rewind: Callable[[], None] = lambda: None
        self.is_loaded = asyncio.Event()
        self._shards: dict[str, _Shard] = {}
        self._shard_of: dict[Key, str] = {}
        self._reported: dict[str, str] = {}
        self._changed: set[Key] = set()
        self._batch_seen: tuple[int, float] = (0, 0)
        self._reads = WorkQueue[None]("schedules", self._read)
        self._reports = WorkQueue("report", self._report, workers=2)
        controller.on_outcome = self._on_outcome

    @property
    def highest_sequence(self) -> int:
        return max([0, *self._checkpoint.acknowledged.values(), *(shard.sequence for shard in self._shards.values())])

    def knows(self, key: Key) -> bool:
        return key in self._shard_of and not self._shards[self._shard_of[key]].entries[key].is_stray

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for loop in (self.informer, self._reads, self._reports, self._checkpoint.saving):
                tasks.create_task(loop.run())
            await self.informer.synced.wait()
            self._reads.add(None)

    async def look_for_restore(self) -> None:
        """Asks the hub itself, since a watch may not have noticed yet."""
        if self.rewind_token is None:
            acknowledged = dict(self._checkpoint.acknowledged)
            listed = map(Schedule.from_hub, await self._hub.list_all(SCHEDULES, self._namespace))
            if _is_behind({schedule.name: schedule for schedule in listed}, acknowledged) and not self.rewind_token:
                self._set_rewind(secrets.token_hex(8))
                self._hub.break_watches()

    def _set_rewind(self, token: str | None) -> None:
        if token:
            log.warning("the hub was restored or replaced; changing nothing until the scheduler knows what runs here")
        self.rewind_token, self._controller.frozen = token, token is not None
        self.on_rewind()

    def _on_schedule(self, key: Key, _: Schedule | None, new: Schedule | None) -> None:
        self._reads.add(None)
        # A restore may take back only a report, which no sequence shows.
        if new and new.status.report != self._reported.get(key.name, new.status.report):
            self._reports.add_after(key.name, _REPORT_DELAY)

    def _on_outcome(self, key: Key) -> None:
        if key in self._shard_of:
            self._reports.add_after(self._shard_of[key], _REPORT_DELAY)

    def _schedules(self) -> dict[str, Schedule]:
        return {key.name: schedule for key, schedule in self.informer.items.items()}

    async def _read(self, _: None) -> None:
        schedules = self._schedules()
        if self._check_rewind(schedules):
            self.is_loaded.set()
            return
        fresh = {
            name: schedule
            for name, schedule in schedules.items()
            if name not in self._shards or self._shards[name].sequence != schedule.spec.sequence
        }
        if fresh and self._awaits_batch(schedules):
            return
        for name, schedule in fresh.items():
            try:
                known = self._shards[name].unpacked if name in self._shards else {}
                entries = ENTRIES.unpack_changes(schedule.spec.bundle, known)
            except Unreadable as error:
                log.error("leaving Schedule %s unread, because %s", name, error)
                continue
            if not self.is_loaded.is_set() and schedule.status.report:
                # An agent writes its own report again, so one that is damaged costs only the history of drift.
                with contextlib.suppress(Unreadable):
                    self._controller.outcomes.update({o.key: o for o in OUTCOMES.unpack(schedule.status.report)})
            self._store_shard(
                name, _Shard(schedule.spec.sequence, {entry.key: entry for entry in entries.values()}, entries)
            )
        self._dispatch()
        self.is_loaded.set()

    def _store_shard(self, name: str, shard: _Shard) -> None:
        old = self._shards.get(name)
        self._changed |= {key for key, entry in shard.entries.items() if not old or old.entries.get(key) is not entry}
        self._changed |= old.entries.keys() - shard.entries.keys() if old else set()
        self._shards[name] = shard
        self._reports.add_after(name, _REPORT_DELAY)

    def _dispatch(self) -> None:
        """Tells the controller of every entry that has changed or left."""
        unsent = dict.fromkeys(self._changed).keys()
        # An entry is in two shards for a moment when it changes shard. The newer one counts.
        found = {
            key: (name, shard.entries[key])
            for name, shard in sorted(self._shards.items(), key=lambda pair: pair[1].sequence)
            for key in shard.entries.keys() & unsent
        }
        changed = []
        for key in sorted(unsent):
            name, entry = found.get(key, ("", None))
            if entry:
                self._shard_of[key] = name
                self._checkpoint.kinds.add((entry.manifest["apiVersion"], key.kind))
                changed.append(entry)
            else:
                self._shard_of.pop(key, None)
                self._controller.forget(key)
        self._changed.clear()
        self._controller.accept(changed)

    def _awaits_batch(self, schedules: dict[str, Schedule]) -> bool:
        newest = max((schedule.spec for schedule in schedules.values()), key=lambda spec: spec.sequence)
        if sum(schedule.spec.sequence == newest.sequence for schedule in schedules.values()) >= newest.batch:
            return False
        if self._batch_seen[0] != newest.sequence:
            self._batch_seen = newest.sequence, time.monotonic()
        left = self._batch_seen[1] + _BATCH_TIMEOUT - time.monotonic()
        if left > 0:
            self._reads.add_after(None, left)
        return left > 0

    def _check_rewind(self, schedules: dict[str, Schedule]) -> bool:
        """Starts or ends a rewind as these Schedules require, and says whether one is under way."""
        if self.rewind_token:
            if not schedules or any(s.spec.rewind_token != self.rewind_token for s in schedules.values()):
                return True
            log.info("the scheduler has caught up with this cluster; resuming")
            self._changed |= self._shard_of.keys()
            self._shards.clear()
            self._shard_of.clear()
            self._checkpoint.acknowledged = {}
            self._set_rewind(None)
        elif _is_behind(schedules, self._checkpoint.acknowledged) or any(
            name in schedules and schedules[name].spec.sequence < shard.sequence for name, shard in self._shards.items()
        ):
            self._set_rewind(secrets.token_hex(8))
        return self._controller.frozen

    async def _report(self, name: str) -> None:
        await self.informer.live.wait()
        schedules = self._schedules()
        schedule, shard = schedules.get(name), self._shards.get(name)
        if self._check_rewind(schedules) or not schedule or not shard or name not in self._shards:
            return
        outcomes = [self._controller.outcomes[key] for key in shard.entries if key in self._controller.outcomes]
        self._reported[name] = bounded_report(outcomes)
        status = {"observedSequence": shard.sequence, "report": self._reported[name]}
        if status != schedule.status.dump():
            change: list[Obj] = [{"op": "add", "path": "/status", "value": status}]
            if known := schedule.status.observed_sequence:
                # So that a report never covers up a restore.
                change.insert(0, {"op": "test", "path": "/status/observedSequence", "value": known})
            try:
                reply = await self._hub.patch(SCHEDULES, name, change, self._namespace, subresource="status")
            except ApiError as error:
                raise Conflict(error.code, str(error)) if error.code == 422 else error from None
            self.informer.put(reply)
        if self._schedules().get(name, schedule).status.observed_sequence >= shard.sequence:
            self._checkpoint.acknowledged[name] = shard.sequence
            self._checkpoint.changed()
