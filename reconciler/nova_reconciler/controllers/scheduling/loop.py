"""The scheduler's main loop: take in changes, plan if they call for it, advance, and write Schedules."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from nova_kube.client import Client
from nova_kube.errors import KubeError
from nova_kube.failures import notify, record
from nova_kube.queue import WorkQueue
from nova_kube.tasks import give_way
from nova_reconciler.advancing.fleet_state import FleetState, Periods
from nova_reconciler.controllers.scheduling.guarded_planner import GuardedPlanner
from nova_reconciler.controllers.scheduling.intake import Intake
from nova_reconciler.controllers.scheduling.restore import Restore
from nova_reconciler.controllers.scheduling.rollouts import Rollouts
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.delivery import Delivery, with_failures
from nova_reconciler.hub.finished_jobs import FinishedStore
from nova_reconciler.hub.holds import Copies, heirs_on, holds_on, maybe_unrecorded
from nova_reconciler.hub.imports import Imports
from nova_reconciler.hub.inputs import Inputs
from nova_reconciler.hub.revisions import Revisions
from nova_reconciler.hub.schedules import ScheduleStore
from nova_reconciler.planning.result import Plan
from nova_reconciler.planning.snapshot import Options
from nova_schemas.objects import Key

log = logging.getLogger(__name__)
_RECHECK_SECONDS, _IMPORT_RETRY_SECONDS = 0.5, 2.0
_MOST_AT_ONCE = 2000
_LOOP = "planning"


class PlanningLoop:
    """One step runs at a time, so the first change goes out at once and later ones coalesce."""

    def __init__(
        self,
        client: Client,
        cache: HubCache,
        store: ScheduleStore,
        revisions: Revisions,
        options: Options,
        periods: Periods,
        quiet_period: float,
    ) -> None:
        self.inputs = inputs = Inputs(options)
        self.fleet_state = FleetState(Plan({}, [], {}), {}, {}, {})
        """As of the last step. What could not be delivered is Pending in its plan."""
        self.on_step: list[Callable[[Plan, Collection[Key]], None]] = []
        """Called with the plan before the step, and the keys whose placement, revision or copies changed."""
        self.copies, self.on_standing = store.standing, store.on_standing
        self.on_planned: list[Callable[[float], None]] = []
        """Called with the seconds that a plan took."""
        self.last_admission = 0.0
        self._cache, self._store, self._periods = cache, store, periods
        self._queue = WorkQueue[None](_LOOP, self._step, longest_backoff=2, on_failure=self._stalled)
        self._intake = Intake(cache, revisions, inputs, quiet_period, self._wake)
        self._restore = Restore(client, cache, store, inputs, self._wake)
        self._finished = FinishedStore(client, cache, inputs)
        self._imports = Imports(client, cache, store, inputs)
        self._rollouts = Rollouts(client, cache, inputs, quiet_period, self._wake)
        self._planner, self._delivery = GuardedPlanner(), Delivery(store)
        self._reported: set[Key] = set()
        """Objects that have changed, or whose copies have, since they were last taken in."""
        self._to_advance: set[Key] = set()
        self._plan = self.fleet_state.plan
        self._shown: tuple[Plan, Mapping[Key, str]] = self._plan, {}
        self._told: tuple[Plan, Mapping[Key, str]] = self._shown
        self._waiters: list[asyncio.Future[None]] = []
        store.on_readability.append(lambda: self._wake(0))
        store.on_standing.append(self._copy_changed)

    async def run(self) -> None:
        self._queue.add(None)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._finished.queue.run())
            tasks.create_task(self._rollouts.checks.queue.run())
            await self._queue.run()

    async def caught_up(self) -> None:
        """Returns once a step has planned everything that was admissible when this was called."""
        self._waiters.append(waiter := asyncio.get_running_loop().create_future())
        self._queue.add(None)
        await waiter

    def _wake(self, seconds: float | None) -> None:
        if seconds is not None:
            self._queue.add_after(None, max(seconds, 0))

    def _copy_changed(self, key: Key, *_: object) -> None:
        self._reported.add(key)
        self._queue.add(None)

    async def _step(self, _: None) -> None:
        await self._cache.until_live()
        await self._store.informer.live.wait()
        await self._store.catch_up(self.inputs.members)
        waiters = list(self._waiters)
        await self._take_in()
        if await self._restore.is_under_way():
            self._wake(_RECHECK_SECONDS)
            return
        await self._answer_imports()
        # Answering a restore or an import changes the copies.
        await self._take_in()
        withheld = self._hold()
        self._rollouts.look()
        fleet_state = await self._staged(await self._planned(self._store.standing))
        await self._deliver(fleet_state, withheld, waiters)
        await self._rollouts.keep_history()

    async def _take_in(self) -> None:
        earlier = set(self._intake.failed)
        self._admit(await self._intake.read_revisions())
        # The rest is taken in without a pause, so that the inputs are of one moment.
        while len(self._reported) > _MOST_AT_ONCE:
            self._set_copies({self._reported.pop() for _ in range(_MOST_AT_ONCE)}, self._store.standing, earlier)
            await give_way()
        self._admit(await self._intake.take_in(time.monotonic))
        changed, self._reported = self._reported | self.inputs.remembered, set()
        self._set_copies(changed, self._store.standing, earlier)

    def _admit(self, keys: set[Key]) -> None:
        if keys:
            self.last_admission = time.monotonic()
            self._reported |= keys

    def _set_copies(self, keys: set[Key], copies: Copies, failed_before: Collection[Key]) -> None:
        for key in keys:
            try:
                self.inputs.set_standing(key, copies.get(key, {}))
            except Exception as error:
                self._intake.fail(key, error, is_news=key not in failed_before)
        self._to_advance |= keys

    def _hold(self) -> dict[Key, str]:
        """Returns the objects of which not even the present entries may be trusted."""
        inputs = self.inputs
        withheld = maybe_unrecorded(self._store, inputs) | self._intake.failed
        held = holds_on(self._cache, inputs, self._store.standing, whole=self._intake.whole)
        inputs.set_held(held | withheld, heirs_on(self._cache))
        inputs.forget_deleted_runs()
        # Nothing announces that a kind can be listed again.
        self._wake(_RECHECK_SECONDS if not inputs.unsourced.isdisjoint(held) else None)
        return withheld

    async def _staged(self, fleet_state: FleetState) -> FleetState:
        """Each rollout is decided from a plan that has the objects of all its revisions."""
        rollouts, copies = self._rollouts, fleet_state.standing
        if due := rollouts.take_in(fleet_state, self._to_advance):
            copies = dict(copies)
            await rollouts.prepare(due)
            await rollouts.decide(due, await self._entitled(copies))
        return await self._entitled(copies)

    async def _entitled(self, copies: Copies) -> FleetState:
        self._set_copies(self.inputs.set_rollouts(self._rollouts.entitlements), copies, self._intake.failed.keys())
        return await self._planned(copies)

    async def _planned(self, copies: Copies) -> FleetState:
        inputs, planner = self.inputs, self._planner
        if inputs.is_stale or (planner.retry_at is not None and planner.retry_at <= time.monotonic()):
            # The copies may change while the plan is made. A step acts on what it planned from.
            copies = dict(copies)
            await self._replan()
        self._wake(planner.retry_at and planner.retry_at - time.monotonic())
        return inputs.fleet_state(self._plan, copies, self._periods)

    async def _deliver(
        self, fleet_state: FleetState, withheld: Mapping[Key, str], waiters: list[asyncio.Future[None]]
    ) -> None:
        left_out = {key: reason for key, reason in self._planner.left_out.items() if key in self.inputs.sources}
        keys, now = self._to_advance, time.time()
        step = await self._delivery.advance(fleet_state, keys, withheld.keys() | left_out.keys(), now)
        # Those who hear of each write look up its placement.
        self._show(fleet_state, self._shown[1])
        await self._delivery.write(step)
        self._to_advance = set()
        self._show(fleet_state, self._delivery.reasons | left_out | self._intake.failed)
        self._tell(keys, waiters)
        self._wake(step.wake and step.wake - now)
        self._wake(self._store.next_try)

    async def _answer_imports(self) -> None:
        """What an import asks for is held until it is answered, so the rest need not wait."""
        if not self._store.unreadable:
            try:
                await self._imports.answer()
            except KubeError as error:
                log.warning("answering an import: %s", error)
                await self._store.catch_up(self.inputs.members)
                self._queue.add_after(None, _IMPORT_RETRY_SECONDS)

    async def _replan(self) -> None:
        inputs, before, started = self.inputs, self._plan.placements, time.monotonic()
        self._to_advance |= inputs.unsourced
        snapshot, changed = inputs.snapshot(), inputs.take_changed()

        def planned() -> tuple[Plan, list[Key]]:
            plan = self._planner.plan(snapshot, changed, started)
            return plan, [key for key in self._planner.decided if before.get(key) != plan.placements.get(key)]

        self._plan, differing = await asyncio.to_thread(planned)
        notify(_LOOP, None, self.on_planned, time.monotonic() - started)
        for key, error in self._planner.errors:
            record(_LOOP, key, error)
        self._to_advance.update(differing, self._plan.handovers)
        inputs.hand_over_runs(self._plan.handovers)
        self._wake(0 if inputs.remembered else None)

    def _stalled(self, _: None, message: str) -> None:
        """No one object is to blame, so each that waits says so."""
        waiting = dict.fromkeys(self._to_advance, f"the scheduler cannot plan, because of {message}")
        self._show(self.fleet_state, self._delivery.reasons | waiting)
        self._tell(set(), list(self._waiters))

    def _show(self, fleet_state: FleetState, failures: Mapping[Key, str]) -> None:
        sources, (plan, earlier) = self.inputs.sources, self._shown
        failures = {key: reason for key, reason in failures.items() if key in sources}
        is_same = plan is self._plan and earlier == failures
        shown, self._shown = (
            self.fleet_state.plan if is_same else with_failures(self._plan, failures),
            (self._plan, failures),
        )
        self.fleet_state = replace(fleet_state, plan=shown, sources=sources, standing=self._store.standing)

    def _tell(self, keys: set[Key], waiters: list[asyncio.Future[None]]) -> None:
        (before, earlier), failures = self._told, self._shown[1]
        self._told = self.fleet_state.plan, failures
        notify(_LOOP, None, self.on_step, before, keys | {key for key, _ in failures.items() ^ earlier.items()})
        for waiter in waiters:
            self._waiters.remove(waiter)
            if not waiter.done():
                waiter.set_result(None)
