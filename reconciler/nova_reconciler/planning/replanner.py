"""Plans a series of snapshots, each at the cost of what changed. Every result equals `plan(snapshot)`.

An object is at rest if it runs as planned and deciding it neither read nor changed the ledger. Its placement then
follows from its neighbours, the policies and the clusters' labels and states, and stands until one of those changes.
"""

from collections.abc import Iterable
from dataclasses import replace

from nova_reconciler.planning.capacity.holdings import Holdings
from nova_reconciler.planning.checks import fleet_warnings
from nova_reconciler.planning.draft import Draft
from nova_reconciler.planning.neighbours import Neighbours
from nova_reconciler.planning.planner import drafted
from nova_reconciler.planning.result import Placement, Plan, PlanWarning
from nova_reconciler.planning.setting import Setting
from nova_reconciler.planning.snapshot import Snapshot
from nova_schemas.bundle import PodSet
from nova_schemas.objects import NAMESPACE, Key


class Replanner:
    def __init__(self) -> None:
        self.decided: set[Key] = set()
        """The keys that the last plan looked at. No other placement has changed."""
        self._setting: Setting | None = None
        self._held: dict[Key, str] = {}
        self._heirs: dict[Key, str] = {}
        self._forget(())

    def _forget(self, group_labels: Iterable[str], *, is_draining: bool = False) -> None:
        self._neighbours = Neighbours(set(group_labels), is_draining=is_draining)
        self._resting = Holdings()
        self._restless: set[Key] = set()
        self._placements: dict[Key, Placement] = {}
        self._warnings: set[PlanWarning] = set()

    def plan(self, snapshot: Snapshot, changed: Iterable[Key]) -> Plan:
        """`changed` has every key whose item or copies differ from the last snapshot's."""
        active = self.decided = self._to_decide(snapshot, set(changed))
        self._resting.release(active)
        self._resting.items = snapshot.items
        items = {key: snapshot.items[key] for key in active if key in snapshot.items}
        current = {key: snapshot.current[key] for key in active if key in snapshot.current}
        draft = drafted(replace(snapshot, items=items, current=current), others=self._resting)

        self._restless = {key for key in items.keys() | current.keys() if not _is_at_rest(draft, key)}
        self._restless.update(draft.handovers)
        self._resting.adopt(draft.ledger.holdings, active - self._restless)
        placements = self._placements | draft.placements
        is_in_order = len(placements) == len(self._placements)
        for key in active - items.keys():
            placements.pop(key, None)
        self._placements = placements if is_in_order else {key: placements[key] for key in sorted(placements)}
        self._warnings = {warning for warning in self._warnings if warning.key not in active} | draft.warnings
        warnings = sorted(self._warnings.union(fleet_warnings(snapshot, self._placements)))
        return Plan(self._placements, warnings, draft.ledger.usage(), handovers=draft.handovers)

    def _to_decide(self, snapshot: Snapshot, changed: set[Key]) -> set[Key]:
        setting = Setting.of(snapshot)
        if setting != self._setting:
            concerned = setting.concerned(self._setting, snapshot, self._placements) if self._setting else None
            if concerned is None:
                concerned = snapshot.items.keys() | snapshot.current.keys() | self._placements.keys()
                self._forget(setting.group_labels, is_draining=setting.is_draining)
            changed |= concerned
        changed |= {key for key, _ in snapshot.held.items() ^ self._held.items()}
        changed |= {key for key, _ in snapshot.heirs.items() ^ self._heirs.items()}
        self._setting, self._held, self._heirs = setting, dict(snapshot.held), dict(snapshot.heirs)
        # A Namespace's labels decide which policies match in it.
        if relabelled := {key.name for key in changed if key.group_kind == NAMESPACE}:
            changed |= {key for key in snapshot.items if key.namespace in relabelled}
        former = self._neighbours.around(changed)
        for key in changed:
            self._neighbours.put(key, snapshot.items.get(key), has_copies=key in snapshot.current)
        return self._neighbours.around(former | self._restless)


def _is_at_rest(draft: Draft, key: Key) -> bool:
    placement, copies = draft.placements.get(key), draft.snapshot.current.get(key, {})
    if placement is None or placement.state == "Pending" or key in draft.contenders:
        return False
    workload = draft.snapshot.items[key].workload
    return (
        copies.keys() == placement.clusters.keys()
        and all(map(_is_plain, workload.pods if workload else ()))
        and all(
            copy.share == placement.clusters[cluster].share
            and not (copy.move.retiring or copy.share.over_capacity)
            and all(map(_is_plain, copy.share.pods))
            for cluster, copy in copies.items()
        )
    )


def _is_plain(pods: PodSet) -> bool:
    """Whether their demand is the same on any nodes, and means nothing to other pods but room."""
    return pods.count is not None and not pods.devices and not pods.constraints.get("apart")
