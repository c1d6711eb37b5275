"""Admits a commit that has been read: to the hub's objects, or as a direct source's revision. One write ends it."""

import asyncio
import contextlib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from nova_reconciler.controllers.git_source.contents import Contents
from nova_reconciler.controllers.git_source.delta import Delta, delta_of
from nova_reconciler.controllers.git_source.departures import Departures, Heirs
from nova_reconciler.controllers.git_source.handover import Handovers
from nova_reconciler.controllers.git_source.hub_writer import HubWriter
from nova_reconciler.controllers.git_source.records import Records
from nova_reconciler.controllers.git_source.siblings import Elsewhere, Siblings
from nova_reconciler.controllers.git_source.state import Attempt, SourceState, source_key
from nova_reconciler.controllers.git_source.terminating import closed_containers, still_terminating
from nova_reconciler.controllers.scheduling.loop import PlanningLoop
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.chunks import Chunked
from nova_reconciler.hub.inventory import departures, listed, relisted, with_departures
from nova_reconciler.hub.objects import HubObject
from nova_reconciler.hub.revision_builder import changed_jobs
from nova_reconciler.hub.revisions import Revision, Revisions
from nova_reconciler.sources.deletions import is_mass_deletion
from nova_reconciler.sources.errors import InputError
from nova_schemas import names
from nova_schemas.git_source import GitSourceSpec
from nova_schemas.kinds import GIT_SOURCE, NOVA_GROUPS
from nova_schemas.objects import Key, Obj, annotations_of, map_at
from nova_schemas.packed import Unreadable
from nova_schemas.text import plural


class SpecChanged(Exception):
    """Since the sync began, by an edit or a restore of the hub."""


@dataclass(frozen=True)
class Commit:
    source: str
    spec: GitSourceSpec
    stored_spec: Obj
    state: SourceState
    sha: str
    restore: str | None
    """The hub's last restore when the sync began. One that began earlier proves nothing."""

    @property
    def scope(self) -> str:
        return self.source if self.spec.destination else ""

    def check_spec(self, source: HubObject) -> None:
        """The spec decides what is pruned, so an outdated one must not be acted on."""
        if map_at(source.raw, "spec") != self.stored_spec:
            raise SpecChanged


@dataclass
class _Change:
    """What a commit does to the hub's objects, and to those that have none there."""

    delta_for: Callable[[HubObject], Delta]
    delta: Delta
    elsewhere: Elsewhere
    departures: Departures = field(default_factory=Departures)
    is_mass_deletion: bool = False

    @property
    def doubtful(self) -> set[Key]:
        return self.delta.doubtful.union(key for key, heir in self.departures.leaving.items() if heir is None)


class Admission:
    def __init__(
        self,
        cache: HubCache,
        writer: HubWriter,
        records: Records,
        revisions: Revisions,
        siblings: Siblings,
        planning: PlanningLoop,
        sync_after: Callable[[str, float], None],
    ) -> None:
        self._cache, self._writer, self._records, self._revisions = cache, writer, records, revisions
        self._siblings, self._planning, self._sync_after = siblings, planning, sync_after
        self.before, self.after = Handovers(sync_after), Handovers(sync_after)
        """Other sources' turns: before a commit that takes names they have, and after one that leaves them some."""
        self._terminating: dict[Key, HubObject] = {}
        # Two sources must not both find an object free. Held only to record who owns what.
        self._owning = asyncio.Lock()
        cache.listen(self._on_change)

    def _on_change(self, key: Key, _: HubObject | None, new: HubObject | None) -> None:
        self._terminating.pop(key, None)
        if new and new.is_terminating:
            self._terminating[key] = new

    async def admit(self, commit: Commit) -> Attempt | None:
        """None if there is nothing to say before the next sync, which is queued. Raises SpecChanged."""
        name, state = commit.source, commit.state
        was_heard, was_answered = self.before.is_answered(name), self.after.is_answered(name)
        await self._cache.until_live()
        revisions = await self._revisions.admitted(self._cache)
        if (source := self._cache.objects.get(source_key(name))) is None:
            return Attempt("Deleted")
        commit.check_spec(source)
        revision = await self._revision(commit, revisions.get(name))
        namesakes = self._namesakes(commit, source, revisions)
        is_waiting = self.before.awaits(name, commit.sha, namesakes, was_answered=was_heard)
        if is_waiting and not self.before.asking(name):
            return None
        is_approved = annotations_of(source.raw).get(names.APPROVED_COMMIT) == commit.sha
        change = await self._change(commit, source, revisions, is_approved=is_approved)
        if closed := closed_containers(self._terminating, change.delta.wanted):
            return Attempt("Terminating", tuple(closed), commit.sha)
        if change.is_mass_deletion and not is_approved:
            return Attempt("AwaitingApproval", _to_approve(name, change), commit.sha)
        if is_waiting:
            await self._announce(source, change)
            return None
        if revision:
            await self._records.store(name, state, revision)
        if (source := await self._write(commit, source, change)) is None:
            self._sync_after(name, 0)
            return None
        delta = change.delta
        await self._records.set_status(
            source,
            applyingCommit=None,
            appliedCommit=commit.sha,
            revision=revision.name if revision else None,
            restore=commit.restore,
            **({"written": None} if revision else {}),
            **relisted(source, "inventory", delta.inventory),
            **relisted(source, "claims", frozenset(delta.conflicts)),
            **with_departures(source, change.departures.leaving),
        )
        state.applied = state.contents.documents
        state.is_tidy &= bool(revision) == (name in revisions)
        for heir in delta.heirs:
            self._sync_after(heir, 0)
        others = delta.owners.union(delta.moved.values(), change.departures.awaited.values())
        if self.after.awaits(name, commit.sha, others, was_answered=was_answered):
            return None
        return replace(self._outcome(name, change), commit=commit.sha)

    async def _announce(self, source: HubObject, change: _Change) -> None:
        """Sources that swap objects wait for each other. Whichever goes first must find the other's on record."""
        moved = {key: heir for key, heir in change.departures.leaving.items() if heir not in (None, key.scope)}
        if news := with_departures(source, {**departures(source), **moved}):
            # A commit that the hub refuses gives nothing away.
            await self._writer.check(change.delta.changed, ())
            await self._records.set_status(source, **news)

    async def _revision(self, commit: Commit, previous: Revision | None) -> Chunked | None:
        state, spec = commit.state, commit.spec
        if spec.destination is None:
            return None
        documents = state.contents.documents
        built = await asyncio.to_thread(
            state.builder.build, documents, spec.destination, state.unknown_kinds, spec.prune
        )
        if previous and previous.name != built.name:
            started = partial(self._started, commit.source, previous)
            if problems := list(changed_jobs(documents.values(), started)):
                raise InputError(problems)
        return built

    def _started(self, scope: str, revision: Revision, plain: Key) -> Obj | None:
        key = plain.within(scope)
        copies = self._planning.copies.get(key, {}).values()
        has_started = key in self._planning.inputs.finished or any(c.outcome is None or c.outcome.uid for c in copies)
        return revision.objects[key].item.manifest if has_started and key in revision.objects else None

    def _namesakes(self, commit: Commit, source: HubObject, revisions: Mapping[str, Revision]) -> set[str]:
        """Sources of another scope that have names which this commit adds. It may be that their files have moved."""
        others = {name: revision.plain_keys for name, revision in revisions.items()}
        own = others.pop(commit.source, frozenset())
        for key, other in self._cache.of_kind(GIT_SOURCE).items() if commit.scope else ():
            if key.name != commit.source and key.name not in others:
                others[key.name] = _inventory(other)
        if not others:
            return set()
        added = {key for key in commit.state.contents.keys - own - _inventory(source) if key.group not in NOVA_GROUPS}
        return {name for name, keys in others.items() if not keys.isdisjoint(added)}

    async def _change(
        self, commit: Commit, source: HubObject, revisions: Mapping[str, Revision], *, is_approved: bool
    ) -> _Change:
        name, spec, contents = commit.source, commit.spec, commit.state.contents
        had, earlier = self._had(commit, source, revisions.get(name))
        dropped = {key.within(name) for key in (had - contents.keys if commit.scope else had)}

        def admitted(other: str) -> Collection[Key]:
            stored = self._cache.objects.get(source_key(other))
            return revisions[other].plain_keys if other in revisions else _inventory(stored) if stored else ()

        def worked_out(elsewhere: Elsewhere) -> _Change:
            elsewhere.defined[name] = contents.keys
            elsewhere.direct.update([name] if commit.scope else [])
            heirs, on_hub = Heirs(name, elsewhere, admitted), Contents() if commit.scope else contents

            def delta_for(stored: HubObject) -> Delta:
                return delta_of(self._cache, stored, on_hub, elsewhere, heirs.of, prune=spec.prune)

            delta = delta_for(source)
            found = heirs.sort(dropped | delta.bequeathed, earlier)
            gone, left = ({key.plain for key in keys} for keys in (found.gone, (*found.leaving, *earlier)))
            is_mass = spec.prune and is_mass_deletion(gone, had | left, contents.keys | (left - gone))
            if spec.prune and not commit.scope:
                # The scope that would prune these ends with this commit.
                found.leaving |= {key: name for key in found.gone if key.scope == name}
            return _Change(delta_for, delta, elsewhere, found, delta.is_mass_deletion or is_mass)

        change = worked_out(Elsewhere())
        if change.delta.unclaimed or (change.departures.gone and (spec.prune or earlier)):
            left = change.delta.unclaimed | change.departures.gone
            elsewhere = await self._siblings.of(name, spec.url, commit.sha, contents.documents, left)
            if is_approved:
                elsewhere.unknown.clear()
            change = worked_out(elsewhere)
        return change

    def _had(
        self, commit: Commit, source: HubObject, previous: Revision | None
    ) -> tuple[frozenset[Key], dict[Key, str | None]]:
        """The plain keys of its last revision, and the objects that left it earlier and have not been taken over."""
        copies, finished = self._planning.copies, self._planning.inputs.finished
        had = previous.plain_keys if previous else frozenset()
        if previous is None and source.status.get("revision"):
            had = frozenset(key.plain for key in copies if key.scope == commit.source)
        return had, {
            key: heir
            for key, heir in departures(source).items()
            if key in copies or key in finished or key in self._terminating
            if not (key.scope == commit.scope and key.plain in commit.state.contents.keys)
        }

    async def _write(self, commit: Commit, source: HubObject, change: _Change) -> HubObject | None:
        """Returns the source as it then is, or None if another has come between."""
        name, state, delta, holds = commit.source, commit.state, change.delta, self._writer.holds
        overtaken = holds.overtaken(source, state.applied or {}, {} if commit.scope else state.contents.documents)
        ending = {
            mark: hold
            for mark, hold in overtaken.items()
            if hold.key not in delta.moved and hold.key not in delta.doubtful
        }
        await self._writer.check(delta.changed, ending.values())
        writes = bool(delta.changed or delta.doomed)
        if writes or ending or delta.inventory != listed(source, "inventory"):
            async with self._owning:
                await self._cache.until_live()
                now = self._cache.objects.get(source_key(name))
                if now is None or now.uid != state.uid or not delta.agrees_with(change.delta_for(now)):
                    return None
                commit.check_spec(now)
                await holds.end(name, ending, delta.heirs)
                # Written ahead. While it stands, the planner takes in no change to these objects.
                ahead = relisted(now, "inventory", listed(now, "inventory") | delta.wanted)
                source = await self._records.set_status(
                    now, **ahead, **({"applyingCommit": commit.sha} if writes else {})
                )
        state.rewrites = state.rewrites + 1 if writes and source.status.get("appliedCommit") == commit.sha else 0
        if writes:
            cache = self._cache
            await self._writer.write(delta.changed, delta.doomed)
            # One that has been deleted again since is still to be written.
            stored = [d for d in delta.changed if d.key in cache.objects or not cache.is_watched(d.key.group_kind)]
            state.contents.wrote(stored, cache.objects)
            state.pruned |= delta.doomed
        return source

    def _outcome(self, name: str, change: _Change) -> Attempt:
        """Of a commit that has been admitted."""
        delta = change.delta
        problems = {
            "AwaitingApproval": _to_approve(name, change) if change.doubtful else (),
            "Conflict": delta.conflicts.values(),
            "AwaitingHandover": [
                f"{key.plain} has moved to GitSource {heir}, and stays as it is until that source has synced it"
                for key, heir in sorted((delta.moved | change.departures.awaited).items())
            ],
            "Terminating": still_terminating(self._terminating, delta.wanted),
        }
        reason = next((reason for reason, lines in problems.items() if lines), "Synced")
        return Attempt(reason, tuple(line for lines in problems.values() for line in lines))


def _inventory(source: HubObject) -> frozenset[Key]:
    """Its own sync reports one that cannot be read."""
    with contextlib.suppress(Unreadable):
        return listed(source, "inventory")
    return frozenset()


def _to_approve(name: str, change: _Change) -> tuple[str, ...]:
    doomed = (change.delta.doomed - change.delta.bequeathed) | change.doubtful | change.departures.gone
    return (
        f"it would delete {plural(len(doomed), 'object')}; if that is meant, run `novactl source approve {name}`",
        *(
            f"what it would delete may have moved to GitSource {other}, which cannot be read: {cause}"
            for other, cause in sorted(change.elsewhere.unknown.items())
        ),
    )
