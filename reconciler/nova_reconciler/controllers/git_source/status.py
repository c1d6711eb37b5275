"""Publishes how each GitSource's last sync ended, and how far its commit has rolled out."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from nova_kube.client import Client
from nova_kube.errors import NotFound
from nova_kube.nova_resources import GIT_SOURCES
from nova_kube.queue import WorkQueue
from nova_reconciler.advancing.rollouts.entitlements import Entitlements, attempt_of
from nova_reconciler.controllers.conditions import with_conditions
from nova_reconciler.controllers.git_source.progress import brief
from nova_reconciler.controllers.git_source.state import Attempt, SourceState, source_key
from nova_reconciler.controllers.git_source.sync import GitSync
from nova_reconciler.controllers.scheduling.loop import PlanningLoop
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.inventory import listed
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.planning.result import Plan
from nova_schemas.git_source import Rollout
from nova_schemas.kinds import NOVA_GROUPS
from nova_schemas.objects import Key, Obj, digest
from nova_schemas.packed import Unreadable
from nova_schemas.text import plural

_DELAY = 0.2
# A source is not left blank, or green at an earlier commit, while the planner is stuck.
_PLANNING_PATIENCE = 5.0


def _readiness(attempt: Attempt, rollout: Rollout | None, staged: Entitlements | None) -> tuple[bool, str, str]:
    if attempt.reason != "Synced":
        return False, attempt.reason, "; ".join(brief(attempt.errors)[:3])
    if rollout is None:
        return False, "Progressing", "the commit is on the hub, and the scheduler has not planned it yet"
    if staged and staged.failure:
        return False, "RolledBack" if staged.status.is_returning else "RolloutFailed", staged.failure
    if staged and staged.awaited and not (rollout.degraded or rollout.pending):
        return False, "Progressing" if staged.status.state == "Complete" else staged.status.state, staged.awaited
    if rollout.conflicts:
        return False, "Conflict", rollout.pending_objects[0]
    if rollout.progressing:
        return False, "Degraded" if rollout.degraded else "Progressing", rollout.progressing_objects[0]
    if rollout.pending:
        return False, "Pending", rollout.pending_objects[0]
    others = {"not assessed": rollout.not_assessed, "suspended": rollout.suspended, "unmatched": rollout.unmatched}
    rest = "".join(f", {count} {word}" for word, count in others.items() if count)
    return True, "RolledOut", f"{plural(rollout.ready, 'object')} ready at {rollout.commit[:8]}{rest}"


def _is_never_planned(key: Key, obj: HubObject | None) -> bool:
    return key.group in NOVA_GROUPS or (obj is not None and obj.is_hubs_own)


class SourceStatus:
    def __init__(self, client: Client, cache: HubCache, planning: PlanningLoop, sync: GitSync) -> None:
        self._client, self._cache, self._planning, self._sync = client, cache, planning, sync
        self.queue = WorkQueue("source status", self._publish, workers=2, subject=source_key)
        sync.on_attempt.append(self.queue.add)
        planning.on_step.append(self._on_step)
        planning.on_standing.append(lambda key, *_: self._changed.add(key))
        self._changed: set[Key] = set()
        """Objects that the tallies have yet to hear of."""
        self._rollouts = planning.fleet_state.rollouts
        cache.listen(self._on_change)

    def _on_change(self, key: Key, old: HubObject | None, new: HubObject | None) -> None:
        """No step tells of an object that no plan has."""
        if (old is None or new is None) and _is_never_planned(key, old or new):
            self._changed.add(key)
            for name in self._sync.states:
                self.queue.add_after(name, _DELAY)

    def _stays_on_hub(self, key: Key) -> bool:
        obj = self._cache.objects.get(key)
        return _is_never_planned(key, obj) if obj else not self._cache.is_watched(key.group_kind)

    async def _is_planned(self) -> bool:
        try:
            await asyncio.wait_for(self._planning.caught_up(), _PLANNING_PATIENCE)
        except TimeoutError:
            return False
        return True

    def _on_step(self, before: Plan, keys: Collection[Key]) -> None:
        self._changed.update(keys)
        self._reopen()
        rollouts, self._rollouts = self._rollouts, self._planning.fleet_state.rollouts
        if keys or self._planning.fleet_state.plan is not before or rollouts is not self._rollouts:
            for name in self._sync.states:
                self.queue.add_after(name, _DELAY)

    def _reopen(self) -> None:
        by_scope: defaultdict[str, list[Key]] = defaultdict(list)
        while self._changed:
            key = self._changed.pop()
            by_scope[key.scope].append(key)
        for name, state in self._sync.states.items() if by_scope else ():
            state.tally.reopen(by_scope.get("", ()))
            state.tally.reopen(by_scope.get(name, ()))

    async def _work_ahead(self, name: str, obj: HubObject, state: SourceState) -> None:
        self._reopen()
        with contextlib.suppress(Unreadable):
            if revision := self._planning.inputs.revisions.get(name):
                await state.tally.work_ahead(lambda: self._planning.fleet_state, revision.keys, lambda _: False)
            elif not obj.status.get("applyingCommit"):
                inventory = listed(obj, "inventory")
                await state.tally.work_ahead(lambda: self._planning.fleet_state, inventory, self._stays_on_hub)

    def _count(self, name: str, obj: HubObject, state: SourceState, commit: str) -> Rollout | None:
        inputs, fleet_state = self._planning.inputs, self._planning.fleet_state
        revision = inputs.revisions.get(name)
        if obj.status.get("revision") != (revision.name if revision else None):
            return None
        if revision is None:
            return state.tally.count(fleet_state, commit, listed(obj, "inventory"), state.pruned, self._stays_on_hub)

        def locate(key: Key) -> str:
            document = (state.applied or {}).get(key.plain)
            return f"{document.file}:{document.line}: " if document else ""

        pruned = [key for key in inputs.unsourced if key.scope == name]
        return state.tally.count(fleet_state, commit, revision.keys, pruned, locate=locate)

    def _staged(self, name: str, obj: HubObject) -> Entitlements | None:
        """Of the unfinished rollouts that have any of its objects, the one that most needs a person."""
        fleet_state, revision = self._planning.fleet_state, self._planning.inputs.revisions.get(name)
        keys, members = revision.keys if revision else listed(obj, "inventory"), fleet_state.membership.members
        unfinished = (rollout for rollout in fleet_state.rollouts.values() if rollout.awaited)
        own = (found for found in unfinished if found.subject == name or not keys.isdisjoint(members[found.subject]))
        return min(own, key=lambda found: (not found.failure, found.status.state == "Progressing"), default=None)

    async def _publish(self, name: str) -> None:
        state, before = self._sync.states.get(name), self._cache.objects.get(source_key(name))
        if not state or not before or not (attempt := state.attempt):
            return
        applied, rollout, staged = before.status.get("appliedCommit"), None, None
        await self._work_ahead(name, before, state)
        if not (is_planned := await self._is_planned()):
            self.queue.add_after(name, _DELAY)
        obj, fleet_state = self._cache.objects.get(source_key(name)), self._planning.fleet_state
        # A sync that has begun meanwhile publishes when it ends.
        if (
            not obj
            or any(obj.status.get(field) != before.status.get(field) for field in ("appliedCommit", "revision"))
            or (attempt.reason == "Synced" and attempt.commit != applied)
        ):
            return
        self._reopen()
        state.pruned = {
            key for key in state.pruned if key in fleet_state.standing and key not in self._planning.inputs.defined
        }
        is_written = applied and not obj.status.get("applyingCommit")
        if not is_written and attempt.reason == "Synced":
            return
        if applied and is_written and is_planned:
            with contextlib.suppress(Unreadable):
                rollout = self._count(name, obj, state, applied)
        if attempt.reason == "Synced" and (damage := self._planning.inputs.unreadable.get(name)):
            attempt = replace(attempt, reason="UnreadableRevision", errors=(damage,))
        if rollout and (staged := self._staged(name, obj)):
            rollout.staging, rollout.failed = staged.awaited or "", bool(staged.failure)
            rollout.attempt = digest([staged.subject, attempt_of(staged.status), staged.status.stage])
        readiness = _readiness(attempt, rollout, staged)
        synced = attempt.reason == "Synced"
        status: Obj = {
            "conditions": with_conditions(
                obj.status, ("Ready", *readiness), ("Synced", synced, attempt.reason, "" if synced else readiness[2])
            ),
            "observedGeneration": attempt.generation,
            "attemptedCommit": attempt.commit or obj.status.get("attemptedCommit"),
            "handledSyncRequest": attempt.request,
            "errors": brief(attempt.errors) or None,
            "rollout": rollout and rollout.dump(),
        }
        # A commit may be applied in part, as when another source owns some of its objects.
        is_partial = obj.status.get("claims") or (attempt.commit == applied and not synced)
        if rollout and not rollout.progressing and not rollout.pending and not is_partial and not rollout.staging:
            status["rolledOutCommit"] = applied
        if any(obj.status.get(field) != value for field, value in status.items()):
            with contextlib.suppress(NotFound):
                self._cache.put(await self._client.patch(GIT_SOURCES, name, {"status": status}, subresource="status"))
