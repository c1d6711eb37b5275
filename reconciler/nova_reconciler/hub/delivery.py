"""Advances and writes what it can. A unit that cannot be rendered, or a cluster that cannot be written, waits alone."""

import asyncio
import contextlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from nova_kube.errors import KubeError
from nova_kube.failures import record
from nova_kube.queue import backoff
from nova_kube.tasks import each
from nova_reconciler.advancing.advance import advance
from nova_reconciler.advancing.fleet_state import FleetState, Step
from nova_reconciler.hub.schedules import ScheduleStore
from nova_reconciler.hub.shards import why_too_large
from nova_reconciler.planning.result import Placement, Plan
from nova_schemas.bundle import ENTRIES
from nova_schemas.objects import Key

_LONGEST_PAUSE = 60.0
# More copies than this would stall the event loop. For fewer, a thread would only delay them.
_MOST_INLINE = 500
Unit = tuple[Key, ...]


class _Failure(NamedTuple):
    reason: str
    tries: int
    retry_at: float


class _Rendering:
    """One step, less the units that raise or are too large."""

    def __init__(self, fleet_state: FleetState, now: float, earlier: Mapping[Key, _Failure]) -> None:
        self.step = Step()
        self.texts: dict[str, dict[Key, bytes]] = {}
        self.failed: dict[Key, _Failure] = {}
        self._fleet_state, self._now, self._earlier = fleet_state, now, earlier

    def add(self, units: list[Unit]) -> None:
        try:
            part = advance(self._fleet_state, (key for unit in units for key in unit), self._now)
            texts = {
                cluster: {key: ENTRIES.encode(entry) for key, entry in changes.items() if entry}
                for cluster, changes in part.changes.items()
            }
        except Exception as error:
            if half := len(units) // 2:
                self.add(units[:half])
                self.add(units[half:])
            else:
                (first, *_), *_ = units
                cause = record("planning", first, error, is_news=first not in self._earlier)
                self._fail(first, f"it cannot be delivered, because of {cause}")
            return
        for cluster, encoded in texts.items():
            for key, text in encoded.items():
                if key not in self.failed and (excess := why_too_large(text)):
                    self._fail(key, f"it is too large to be sent to {cluster}: {excess}")
        step = self.step
        for cluster, changes in part.changes.items():
            if deliverable := {key: entry for key, entry in changes.items() if key not in self.failed}:
                step.changes.setdefault(cluster, {}).update(deliverable)
                self.texts.setdefault(cluster, {}).update(texts[cluster])
        step.unsettled |= part.unsettled.difference(self.failed)
        step.wake = min(filter(None, (step.wake, part.wake)), default=None)

    def _fail(self, culprit: Key, reason: str) -> None:
        for key in _units(self._fleet_state.plan, [culprit])[0]:
            tries = self._earlier[key].tries + 1 if key in self._earlier else 1
            said = reason if key == culprit else f"{culprit}: {reason}"
            self.failed[key] = _Failure(said, tries, self._now + backoff(tries + 4, _LONGEST_PAUSE))


class Delivery:
    def __init__(self, store: ScheduleStore) -> None:
        self._store = store
        self._failed: dict[Key, _Failure] = {}
        self._withheld: set[Key] = set()
        self._unsettled: set[Key] = set()
        self._unwritten: dict[str, set[Key]] = {}
        self._texts: dict[str, dict[Key, bytes]] = {}

    @property
    def reasons(self) -> dict[Key, str]:
        """Why each object that is planned does not reach its clusters."""
        reasons = {}
        for cluster, keys in self._unwritten.items():
            if obstacle := self._store.obstacle(cluster):
                reasons.update(dict.fromkeys(keys, f"it cannot be sent to {cluster}: {obstacle}"))
        return reasons | {key: failure.reason for key, failure in self._failed.items()}

    async def advance(
        self, fleet_state: FleetState, keys: Collection[Key], withheld: Collection[Key], now: float
    ) -> Step:
        """Also takes up whatever is due another try. Nothing changes for the units of `withheld`."""
        due = {key for key, failure in self._failed.items() if failure.retry_at <= now}
        due.update(*(waiting for cluster, waiting in self._unwritten.items() if self._store.may_write(cluster)))
        units = _units(fleet_state.plan, due.union(keys, self._unsettled, self._withheld.difference(withheld)))
        self._withheld = set(withheld)
        earlier = {}
        if self._failed or self._unwritten:
            seen = {key for unit in units for key in unit}
            earlier = {key: self._failed.pop(key) for key in seen & self._failed.keys()}
            self._unwritten = {cluster: waiting - seen for cluster, waiting in self._unwritten.items()}
        if withheld:
            units = [unit for unit in units if self._withheld.isdisjoint(unit)]
        is_long = _has_many_copies(fleet_state.plan, units)
        if is_long:
            # Reports go on arriving meanwhile.
            fleet_state = replace(fleet_state, standing=dict(fleet_state.standing), finished=dict(fleet_state.finished))
        rendering = _Rendering(fleet_state, now, earlier)
        if is_long:
            await asyncio.to_thread(rendering.add, units)
        elif units:
            rendering.add(units)
        step, self._texts = rendering.step, rendering.texts
        self._failed |= rendering.failed
        self._keep_running(step)
        if retry_at := min((failure.retry_at for failure in self._failed.values()), default=None):
            step.wake = min(step.wake or retry_at, retry_at)
        return step

    def _keep_running(self, step: Step) -> None:
        """A copy is not stopped for a successor that cannot be told to start."""
        for cluster in filter(self._store.is_troubled, list(step.changes)):
            for key, entry in step.changes[cluster].items():
                for other, changes in step.changes.items() if entry and entry.action == "Wait" else ():
                    if other != cluster:
                        changes.pop(key, None)

    async def write(self, step: Step) -> None:
        async def send(cluster: str) -> None:
            changes = step.changes[cluster]
            with contextlib.suppress(KubeError):
                if changes and self._store.may_write(cluster):
                    await self._store.write(cluster, changes, texts=self._texts[cluster])
                    return
            self._unwritten.setdefault(cluster, set()).update(changes)

        await each(step.changes, send)
        self._texts, self._unsettled = {}, step.unsettled
        self._unwritten = {cluster: waiting for cluster, waiting in self._unwritten.items() if waiting}
        self._store.forget_refusals(but=self._unwritten)


def _units(plan: Plan, keys: Iterable[Key]) -> list[Unit]:
    units: dict[int, Unit] = {}
    for key in keys:
        placement = plan.placements.get(key)
        unit = placement.unit if placement and placement.unit else (key,)
        units[id(unit)] = unit
    return list(units.values())


def _has_many_copies(plan: Plan, units: Iterable[Unit]) -> bool:
    found = (plan.placements.get(key) for unit in units for key in unit)
    return any(total > _MOST_INLINE for total in accumulate(len(p.clusters) or 1 if p else 1 for p in found))


def undeliverable(fleet_state: FleetState, now: float) -> dict[Key, str]:
    """What the scheduler cannot send, whatever the hub allows. For commands that make their own plan."""
    outdated = [
        key
        for key, placement in fleet_state.plan.placements.items()
        if not all(fleet_state.up_to_date(placement, cluster) for cluster in placement.clusters)
    ]
    rendering = _Rendering(fleet_state, now, {})
    rendering.add(_units(fleet_state.plan, outdated))
    return {key: failure.reason for key, failure in rendering.failed.items()}


def with_failures(plan: Plan, reasons: Mapping[Key, str]) -> Plan:
    """The plan as statuses show it: what cannot be delivered is Pending, with the reason."""
    if not reasons:
        return plan
    placements = dict(plan.placements)
    for key, reason in reasons.items():
        placement = placements.get(key) or Placement(key, "Pending", reason, unit=(key,))
        if placement.state != "Ignored":
            placements[key] = replace(placement, state="Pending", reason=reason)
    return replace(plan, placements=placements)
