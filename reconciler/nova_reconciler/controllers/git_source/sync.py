"""Syncs each GitSource when it is due, or when something calls for it: fetch, read, and admit the whole commit."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError

from nova_kube.client import Client
from nova_kube.queue import WorkQueue, backoff
from nova_reconciler.controllers.git_source.admission import Admission, Commit, SpecChanged
from nova_reconciler.controllers.git_source.contents import fingerprint
from nova_reconciler.controllers.git_source.delta import CannotPrune
from nova_reconciler.controllers.git_source.field_holds import holds_of
from nova_reconciler.controllers.git_source.hub_writer import HubWriter
from nova_reconciler.controllers.git_source.reading import SIDE_BY_SIDE, Reading, Readings
from nova_reconciler.controllers.git_source.records import Records
from nova_reconciler.controllers.git_source.siblings import Siblings
from nova_reconciler.controllers.git_source.state import Attempt, SourceState, source_key
from nova_reconciler.controllers.git_source.terminating import holds_any
from nova_reconciler.controllers.scheduling.loop import PlanningLoop
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.chunks import chunk_key, source_of
from nova_reconciler.hub.inputs import explain_invalid
from nova_reconciler.hub.inventory import forget_lists
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.hub.restore_record import RESTORE_RECORD, last_restore
from nova_reconciler.hub.revisions import Revisions
from nova_reconciler.hub.rollouts import is_rollouts
from nova_reconciler.sources.errors import GitError, InputError, Unfetched
from nova_reconciler.sources.git.signatures import Unverified
from nova_reconciler.sources.sops.ciphertexts import Undecrypted
from nova_schemas import names
from nova_schemas.git_source import GitSource, dependency_cycle
from nova_schemas.kinds import CLUSTER, GIT_SOURCE
from nova_schemas.objects import CRD, Key, annotations_of, dig, is_true, map_at, maps_at
from nova_schemas.packed import Unreadable
from nova_schemas.times import parse_duration

log = logging.getLogger(__name__)
_LONGEST_RETRY = 15.0
_RETRIED_SOON = ("FetchFailed", "CannotPrune", "Terminating", "AwaitingHandover", "AwaitingApproval")
# An agent takes a moment to report a CRD that has only just been installed.
_KIND_PATIENCE = 5.0
_REASONS = {Undecrypted: "DecryptionFailed", Unfetched: "FetchFailed"}


class GitSync:
    def __init__(
        self,
        client: Client,
        writer: HubWriter,
        cache: HubCache,
        revisions: Revisions,
        planning: PlanningLoop,
        cache_dir: Path,
    ) -> None:
        self.states: dict[str, SourceState] = {}
        self.queue = WorkQueue[str](
            "git", self._reconcile, SIDE_BY_SIDE, longest_backoff=3, on_failure=self._on_failure, subject=source_key
        )
        self.holds = writer.holds
        self.on_attempt: list[Callable[[str], None]] = []
        self._cache, self._revisions, self._records = cache, revisions, Records(client, cache)
        self._readings = Readings(cache, revisions, planning, cache_dir)
        siblings = Siblings(cache, self.states, self._readings)
        self._admission = Admission(cache, writer, self._records, revisions, siblings, planning, self.queue.add_after)
        cache.listen(self._on_change)

    def _on_change(self, key: Key, old: HubObject | None, new: HubObject | None) -> None:
        if fingerprint(old) != fingerprint(new):
            for synced in self.states.values():
                synced.contents.doubt(key)
        if old and (new is None or old.uid != new.uid or (new.is_terminating and not old.is_terminating)):
            self._rewrite(key, old)
        elif old and new and key.group_kind == CRD and _is_established(new) and not _is_established(old):
            # Another source, or a person, has put back the kind of this source's objects.
            self._rewrite(key, new, only_failing=True)
        if key.group_kind == GIT_SOURCE:
            self._on_source_change(key.name, old, new)
        elif key == RESTORE_RECORD and (restore := last_restore(self._cache.objects)):
            sources = self._cache.of_kind(GIT_SOURCE).items()
            for name in (key.name for key, source in sources if source.status.get("restore") != restore.id):
                self.queue.add(name)
        elif (either := new or old) and (owner := source_of(key, either)) and not is_rollouts(owner):
            self._on_chunk_change(owner, key, is_gone=new is None)
        if key.namespace == names.SYSTEM_NAMESPACE and key.kind == "Secret" and fingerprint(old) != fingerprint(new):
            for user, source in self._cache.of_kind(GIT_SOURCE).items():
                if key.name in _keys_of(source):
                    self.queue.add(user.name)
        if new and _kinds_told_by(key, new) != (old and _kinds_told_by(key, old)):
            for name in (name for name, state in self.states.items() if state.unknown_kinds):
                self.queue.add(name)
        if key.group_kind in (CLUSTER, CRD) and _offered_by(old) != _offered_by(new):
            for name in (name for name, state in self.states.items() if _heeds_capabilities(state)):
                # An operator's CRDs come many at a time.
                self.queue.add_after(name, 1)

    def _on_source_change(self, name: str, old: HubObject | None, new: HubObject | None) -> None:
        if not old or not new or old.source.digest != new.source.digest:
            # What a deleted source owned is free for the others. A cycle concerns every source in it.
            is_shared = new is None or _dependencies(new) != _dependencies(old)
            for other in (name, *(self.states if is_shared else ())):
                self.queue.add(other)
        if old and new and (state := self.states.get(name)):
            kept = holds_of(new)
            if released := {hold.key for mark, hold in holds_of(old).items() if mark not in kept}:
                state.released |= released
                self.queue.add(name)

    def _on_chunk_change(self, owner: str, key: Key, *, is_gone: bool) -> None:
        """A chunk may outlive its source, or be deleted while its revision runs."""
        state = self.states.get(owner)
        needed = state.builder.last.chunks if state and state.builder.last and is_gone else ()
        if (state is None and not is_gone) or any(key == chunk_key(owner, name) for name in needed):
            self.queue.add(owner)

    def _rewrite(self, key: Key, obj: HubObject, *, only_failing: bool = False) -> None:
        for name, state in self.states.items():
            if only_failing and (not state.attempt or state.attempt.reason == "Synced"):
                continue
            if key in state.contents.keys or holds_any(key, obj, state.contents.keys):
                # Deletions come in bursts, and whatever deletes an object may do so again each time it is written.
                self.queue.add_after(name, backoff(state.rewrites + 2, _LONGEST_RETRY))

    def _on_failure(self, name: str, message: str) -> None:
        if state := self.states.get(name):
            self._report(name, state, replace(state.begun, errors=(message,)))

    def _report(self, name: str, state: SourceState, attempt: Attempt) -> None:
        state.attempt = attempt
        for listener in self.on_attempt:
            listener(name)

    async def _reconcile(self, name: str) -> None:
        turns = [(handovers, handovers.asking(name)) for handovers in (self._admission.before, self._admission.after)]
        # A sync that is broken off is no answer: it has yet to record what it gives up, and is retried at once.
        try:
            await self._sync(name)
        except SpecChanged:
            self.queue.add(name)
            return
        for handovers, asking in turns:
            handovers.answer(name, asking)
        await self._records.tidy(name, self.states.get(name))

    async def _sync(self, name: str) -> None:
        await self._cache.until_live()
        if (obj := self._cache.objects.get(source_key(name))) is None:
            self.states.pop(name, None)
            self._admission.before.forget(name)
            self._admission.after.forget(name)
            forget_lists(name)
            return
        if name not in self.states or self.states[name].uid != obj.uid:
            state = SourceState(obj.uid)
            state.contents.recall(await self._records.written(obj))
            state.charts = await self._records.charts(obj)
            self.states[name] = state
        state, request = self.states[name], annotations_of(obj.raw).get(names.SYNC_REQUESTED)
        state.begun = Attempt("SyncFailed", request=request, generation=obj.generation)
        if attempt := await self._attempt(name, obj, state):
            self._report(name, state, replace(attempt, request=request, generation=obj.generation))

    async def _attempt(self, name: str, obj: HubObject, state: SourceState) -> Attempt | None:
        """None if there is nothing to say before the next one, which is queued."""
        try:
            spec = GitSource.from_hub(obj.item.manifest or {}).spec
        except ValidationError as error:
            return Attempt("InvalidSpec", (obj.item.problem or explain_invalid(error),))
        if spec.suspend:
            return Attempt("Suspended")
        depends_on = {key.name: _dependencies(source) for key, source in self._cache.of_kind(GIT_SOURCE).items()}
        if cycle := dependency_cycle(name, depends_on) if spec.depends_on else None:
            return Attempt("DependencyCycle", (cycle,))
        interval, restore, commit = parse_duration(spec.interval), last_restore(self._cache.objects), None
        try:
            reading = self._readings.of(name, spec, state)
            commit = await reading.fetch()
            state.begun = replace(state.begun, commit=commit)
            if commit != obj.status.get("appliedCommit"):
                # One commit may change them too, and this source's rollout waits for that.
                for other in (other for other in spec.depends_on if other in self.states):
                    self.queue.add(other)
            await reading.verify(commit)
            await self._revisions.admitted(self._cache)
            await self._read(name, obj, state, reading, commit)
            if self._awaits_kinds(name, state, reading):
                return None
            found = Commit(name, spec, map_at(obj.raw, "spec"), state, commit, restore.id if restore else None)
            attempt = await self._admission.admit(found)
        except GitError as error:
            reason = "VerificationFailed" if isinstance(error, Unverified) else "FetchFailed"
            attempt = Attempt(reason, (str(error),), commit)
        except InputError as error:
            reasons = (why for form, why in _REASONS.items() if any(isinstance(p, form) for p in error.problems))
            attempt = Attempt(next(reasons, "InvalidCommit"), tuple(map(str, error.problems)), commit)
        except CannotPrune as error:
            attempt = Attempt("CannotPrune", (str(error),), commit)
        except Unreadable as error:
            attempt = Attempt("UnreadableInventory", (str(error),), commit)
        if attempt:
            self.queue.add_after(name, min(interval, _LONGEST_RETRY) if attempt.reason in _RETRIED_SOON else interval)
        return attempt

    async def _read(self, name: str, obj: HubObject, state: SourceState, reading: Reading, commit: str) -> None:
        if state.applied is None and obj.status.get("holds") and (applied := obj.status.get("appliedCommit")):
            # Whether this commit changes a held field shows only beside the last one.
            try:
                state.applied = await reading.documents(applied)
            except (GitError, InputError):
                log.warning("GitSource %s keeps its holds, since commit %s cannot be read again", name, applied[:8])
        if state.read_as != reading.identity(commit):
            state.contents.replace(await reading.documents(commit, charts := reading.charts()))
            state.read_as, state.charts = reading.identity(commit), charts
        elif (corrected := reading.with_known_scopes(state.contents.documents)) is not state.contents.documents:
            state.contents.replace(corrected)
        state.contents.forget(state.released)
        state.released.clear()
        await self._records.store_charts(name, state)

    def _awaits_kinds(self, name: str, state: SourceState, reading: Reading) -> bool:
        unknown, now = reading.unknown_kinds(state.contents.documents), asyncio.get_running_loop().time()
        if unknown - state.unknown_kinds:
            state.patience = now + _KIND_PATIENCE
        state.unknown_kinds = unknown
        if is_early := bool(unknown) and now < state.patience:
            self.queue.add_after(name, state.patience - now)
        return is_early


def _keys_of(source: HubObject) -> list[object]:
    """The Secrets that decide how its commit is read."""
    spec = map_at(source.raw, "spec")
    uses = [spec.get("decryption"), spec.get("verify"), *maps_at(spec, "chartRepositories")]
    return [dig(use, "secretRef", "name") for use in uses]


def _dependencies(source: HubObject | None) -> list[str]:
    return (source and dig(source.raw, "spec", "dependsOn")) or []


def _is_established(crd: HubObject) -> bool:
    return is_true(crd.status, "Established")


def _offered_by(obj: HubObject | None) -> object:
    """What changes when a Cluster or a CRD may change what some chart sees."""
    return obj and (obj.source.digest, obj.status.get("apis"), obj.status.get("gitVersion"))


def _heeds_capabilities(state: SourceState) -> bool:
    """A chart may also have failed for want of an API."""
    has_failed = state.attempt and any("helm failed" in error for error in state.attempt.errors)
    return bool(has_failed) or any(render.capabilities for render in state.charts.renders.values())


def _kinds_told_by(key: Key, obj: HubObject) -> object:
    """What changes when the object may say something new about custom kinds."""
    if key.group_kind == CLUSTER:
        return obj.status.get("customKinds")
    return obj.status.get("appliedCommit") if key.group_kind == GIT_SOURCE else obj.defines
