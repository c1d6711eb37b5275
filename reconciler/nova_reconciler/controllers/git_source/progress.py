"""How far a source's objects have got. Each is looked at again only when something of it changes."""

import bisect
from collections.abc import Callable, Collection, Iterable

from nova_kube.tasks import give_way
from nova_reconciler.advancing.fleet_state import FleetState
from nova_reconciler.advancing.progress import UNPLACED, caveats, shortfall
from nova_schemas.git_source import Rollout
from nova_schemas.objects import Key
from nova_schemas.text import printable, shorten

_LISTED, _MOST_AT_ONCE = 25, 500


def brief(lines: Collection[str], total: int | None = None) -> list[str]:
    """`total` is how many there are, if `lines` has only the first."""
    shown = [shorten(printable(line), 1000) for line in list(lines)[:_LISTED]]
    more = (len(lines) if total is None else total) - len(shown)
    return shown + ([f"and {more} more"] if more else [])


class _Lines:
    """A line for each of some objects, in key order."""

    def __init__(self) -> None:
        self._keys: list[Key] = []
        self._lines: dict[Key, str] = {}

    def __len__(self) -> int:
        return len(self._keys)

    def add(self, key: Key, line: str = "") -> None:
        bisect.insort(self._keys, key)
        self._lines[key] = line

    def discard(self, key: Key) -> None:
        if self._lines.pop(key, None) is not None:
            del self._keys[bisect.bisect_left(self._keys, key)]

    def first(self, locate: Callable[[Key], str]) -> list[str]:
        return [locate(key) + self._lines[key] for key in self._keys[:_LISTED]]


class ProgressTally:
    def __init__(self) -> None:
        self._inventory: frozenset[Key] = frozenset()
        self._fleet: dict[str, object] = {}
        self._open: set[Key] = set()
        """Yet to be sorted into one of the following."""
        self._sorted = [_Lines() for _ in range(9)]
        self._ready, self._not_assessed, self._suspended, self._unmatched = self._sorted[:4]
        self._degraded, self._unproven, self._progressing, self._conflicts, self._pending = self._sorted[4:]

    def reopen(self, keys: Iterable[Key]) -> None:
        """For objects whose manifest, placement or copies have changed."""
        self._open.update(keys)

    def _look(self, fleet_state: FleetState, inventory: frozenset[Key]) -> None:
        fleet: dict[str, object] = {
            name: (m.liveness, fleet_state.sleeps(name)) for name, m in fleet_state.clusters.items()
        }
        if fleet != self._fleet:
            self._open |= self._inventory
        if inventory is not self._inventory:
            self._open |= inventory ^ self._inventory
        self._fleet, self._inventory = fleet, inventory

    async def work_ahead(
        self, fleet_state: Callable[[], FleetState], inventory: frozenset[Key], stays_on_hub: Callable[[Key], bool]
    ) -> None:
        """Sorts most of a large change in turns, so that `count` does not stall the loop."""
        self._look(fleet_state(), inventory)
        for _ in range(len(self._open) // _MOST_AT_ONCE):
            for key in [self._open.pop() for _ in range(_MOST_AT_ONCE)]:
                self._sort(fleet_state(), key, stays_on_hub)
            await give_way()

    def count(
        self,
        fleet_state: FleetState,
        commit: str,
        inventory: frozenset[Key],
        pruned: Iterable[Key],
        stays_on_hub: Callable[[Key], bool] = lambda _: False,
        locate: Callable[[Key], str] = lambda _: "",
    ) -> Rollout:
        """`stays_on_hub` is for objects that are there although no plan has them, such as policies."""
        self._look(fleet_state, inventory)
        opened, self._open = self._open, set()
        for key in opened:
            self._sort(fleet_state, key, stays_on_hub)
        left = ((key, shortfall(fleet_state, key)) for key in sorted(pruned) if key not in inventory)
        leaving = [f"{key.plain}: {found}" for key, found in left if found and found.reason != "Missing"]
        progressing = len(self._degraded) + len(self._unproven) + len(self._progressing) + len(leaving)
        unproven = self._unproven.first(locate)
        pending = len(self._conflicts) + len(self._pending)
        return Rollout(
            commit=commit,
            objects=sum(map(len, self._sorted)),
            ready=len(self._ready),
            progressing=progressing,
            degraded=len(self._degraded),
            conflicts=len(self._conflicts),
            pending=pending,
            unmatched=len(self._unmatched),
            progressing_objects=brief(
                self._degraded.first(locate) + unproven + self._progressing.first(locate) + leaving, progressing
            ),
            pending_objects=brief(self._conflicts.first(locate) + self._pending.first(locate), pending),
            unmatched_objects=brief(self._unmatched.first(locate), len(self._unmatched)),
            not_assessed=len(self._not_assessed),
            not_assessed_objects=brief(self._not_assessed.first(locate), len(self._not_assessed)),
            suspended=len(self._suspended),
            suspended_objects=brief(self._suspended.first(locate), len(self._suspended)),
            unproven_objects=brief(unproven, len(self._unproven)),
        )

    def _sort(self, fleet_state: FleetState, key: Key, stays_on_hub: Callable[[Key], bool]) -> None:
        for lines in self._sorted:
            lines.discard(key)
        placement = fleet_state.plan.placements.get(key)
        if key not in self._inventory or (placement is None and stays_on_hub(key)):
            return
        if found := shortfall(fleet_state, key):
            # No hub has checked a direct source's object, so a cluster's refusal is the first that anyone hears.
            is_failing = found.reason in ("Degraded", "RolloutFailed") or (found.reason == "ApplyFailed" and key.scope)
            lines = self._pending if found.reason in UNPLACED else self._degraded if is_failing else self._progressing
            lines = self._unproven if found.reason == "Unproven" else lines
            is_taken = placement and found.reason == "Conflict" and found.cluster is None
            (self._conflicts if is_taken else lines).add(key, f"{key.plain}: {found}")
            # These depend on other objects, and may end without a change to this one.
            if found.reason in ("Leaving", "Held", "Missing"):
                self._open.add(key)
        elif placement and placement.state == "Unmatched":
            self._unmatched.add(key, str(key))
        elif caveat := next(iter(caveats(fleet_state, key)), None):
            (self._suspended if caveat.reason == "Suspended" else self._not_assessed).add(key, f"{key.plain}: {caveat}")
        elif placement and placement.state == "Placed":
            self._ready.add(key)
