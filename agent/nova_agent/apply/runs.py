"""Which jobs have run on this cluster. A job's object may be gone when it ends, and the hub may forget."""

import time
from dataclasses import replace

from nova_agent.apply.checkpoint import Checkpoint
from nova_schemas.bundle import Entry
from nova_schemas.objects import Key, dig
from nova_schemas.report import Running

# The record has to fit in a ConfigMap. Only a restore needs it, and only for what has finished since the backup.
_MOST_FINISHED = 5000


def _ttl(entry: Entry) -> int | None:
    seconds = dig(entry.manifest, "spec", "ttlSecondsAfterFinished")
    return seconds if isinstance(seconds, int) else None


def expires(entry: Entry) -> bool:
    return _ttl(entry) is not None


def may_have_finished(run: Running) -> bool:
    """For a run whose object is not on the cluster."""
    return run.finished or time.time() >= run.earliest_expiry


class Runs:
    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint

    def get(self, key: Key) -> Running | None:
        found = self._checkpoint.runs.get(key)
        return None if found is None or found.deleted else found

    async def starting(self, entry: Entry) -> None:
        """Written ahead for a job that may start, end and vanish before the agent looks again."""
        if (ttl := _ttl(entry)) is not None:
            self._checkpoint.set_run(entry.key, replace(_record(entry, ""), earliest_expiry=time.time() + ttl))
            await self._checkpoint.save()

    async def stopping(self, key: Key) -> None:
        """Written ahead too, so that the agent's own deletion never passes for an expiry."""
        if self.abandoned(key):
            await self._checkpoint.save()

    def abandoned(self, key: Key) -> bool:
        if (found := self.get(key)) and not found.finished:
            self._checkpoint.set_run(key, None)
            return True
        return False

    def finished(self, entry: Entry, uid: str | None, *, failed: bool) -> None:
        runs, found = self._checkpoint.runs, self.get(entry.key)
        if found and found.finished:
            # It may have ended while a restored hub could not yet say which run it was.
            if entry.finished and entry.run and not found.run:
                self._checkpoint.set_run(entry.key, replace(found, run=entry.run, source_uid=entry.source_uid))
            return
        if entry.finished and not found and len(runs) >= _MOST_FINISHED:
            return
        self._checkpoint.set_run(entry.key, replace(_record(entry, uid or ""), finished=True, failed=failed))
        if len(runs) > _MOST_FINISHED:
            self._checkpoint.set_run(next(key for key, run in runs.items() if run.finished), None)

    def deleted(self, key: Key) -> None:
        """Its hub object is gone, so another job of this name is a new run. A restore may bring this one back."""
        if not self.abandoned(key) and (found := self.get(key)):
            self._checkpoint.set_run(key, replace(found, deleted=True))

    def is_earlier_run(self, entry: Entry, uid: str) -> bool:
        """Whether this copy was kept when the job of which it was a run was deleted."""
        found = self._checkpoint.runs.get(entry.key)
        return bool(found and found.deleted and found.uid == uid and found.source_uid != entry.source_uid)


def _record(entry: Entry, uid: str) -> Running:
    return Running(entry.key, entry.manifest["apiVersion"], uid, run=entry.run, source_uid=entry.source_uid)
