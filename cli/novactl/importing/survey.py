"""Decides which running copies can be adopted as they are. It writes nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nova_kube.errors import ApiError, UnknownKind
from nova_kube.tasks import each
from nova_reconciler.hub.imports import Sighting
from nova_reconciler.planning.rendering.render import render
from nova_reconciler.planning.result import Placement
from nova_reconciler.planning.snapshot import Snapshot
from nova_schemas.bundle import Entry
from nova_schemas.objects import CRD, NAMESPACE, Key, digest
from nova_schemas.text import shorten
from novactl.importing.differences import before_and_after, changes_to
from novactl.importing.findings import Change, Obstacle
from novactl.importing.rehearsal import rehearse
from novactl.importing.server import Copies, Server
from novactl.reports.phrases import listed

# Clusters have these for many reasons, so one that the plan does not want is no sign of a wrong policy.
SHARED_KINDS = (NAMESPACE, CRD)
LONGEST_REFUSAL = 300


@dataclass
class Survey:
    sightings: list[Sighting] = field(default_factory=list)
    entries: dict[tuple[Key, str], Entry] = field(default_factory=dict)
    """What the agent will be told to apply over each copy that is adopted."""
    obstacles: dict[Key, Obstacle] = field(default_factory=dict)
    changes: dict[Key, tuple[Change, ...]] = field(default_factory=dict)


class Surveyor:
    """`foreign` has the copies that are not Nova's yet, and `own` the clusters on which an object is."""

    def __init__(
        self,
        snapshot: Snapshot,
        servers: Mapping[str, Server],
        foreign: Copies,
        own: Mapping[Key, set[str]],
        *,
        allow_changes: bool,
    ) -> None:
        self._snapshot, self._servers, self._foreign, self._own = snapshot, servers, foreign, own
        self._allow_changes = allow_changes
        self._previews: dict[tuple[Key, str, str], list[Change]] = {}
        self._survey = Survey()

    async def survey(self) -> Survey:
        """Holding one object may hold its group and its dependencies, so this goes on until no more are held."""
        survey = self._survey
        candidates = {key: here for key, here in self._foreign.items() if key in self._snapshot.items}
        while True:
            held = dict.fromkeys(survey.obstacles, "held")
            survey.sightings, plan = rehearse(self._snapshot, candidates, held)
            placements = [plan.placements[key] for key in candidates]
            needless = {p.key for p in placements if self._is_needless(p)}
            placements = [p for p in placements if p.key not in needless]
            obstacles = await each(placements, self._judge)
            found = {p.key: obstacle for p, obstacle in zip(placements, obstacles, strict=True) if obstacle}
            if not found and not needless:
                survey.entries = {
                    (s.key, s.cluster): self._entry(plan.placements[s.key], s.cluster) for s in survey.sightings
                }
                return survey
            survey.obstacles |= found
            candidates = {key: here for key, here in candidates.items() if key not in found and key not in needless}

    def _is_needless(self, placement: Placement) -> bool:
        """A shared object that no plan wants where it was found, or that nothing would ever place."""
        if placement.state == "Ignored":
            return True
        if placement.key.group_kind not in SHARED_KINDS:
            return False
        if any(target.frozen for target in placement.clusters.values()):
            return placement.policy is None and placement.reason == "no policy matches it"
        return not placement.clusters.keys() & self._foreign[placement.key].keys()

    def _entry(self, placement: Placement, cluster: str) -> Entry:
        manifest = render(self._snapshot.items[placement.key].manifest or {}, placement.clusters[cluster].edits)
        return Entry(placement.key, manifest, digest([manifest, placement.autoscaled]), autoscaled=placement.autoscaled)

    async def _judge(self, placement: Placement) -> Obstacle | None:
        key, targets = placement.key, placement.clusters
        here, own = self._foreign[key], self._own.get(key, set())
        if not targets or any(target.frozen for target in targets.values()):
            if blockers := [str(other) for other in placement.unit if other in self._survey.obstacles]:
                return Obstacle("Dependent", f"its group waits for {listed(blockers)}")
            if key in self._survey.changes:
                return Obstacle("Dependent", "it follows a workload that is held")
            return Obstacle("NotPlaced", placement.reason)
        if (unwanted := here.keys() - targets.keys()) and key.group_kind not in SHARED_KINDS:
            return Obstacle("PlacedElsewhere", _misplacement(placement, unwanted, own))
        changes = [Change(cluster, "Create") for cluster in sorted(targets.keys() - here.keys() - own)]
        for cluster in sorted(own - targets.keys()):
            if (copy := self._snapshot.current.get(key, {}).get(cluster)) and not copy.move.retiring:
                changes.append(Change(cluster, "Retire"))
        for cluster in sorted(here.keys() & targets.keys()):
            try:
                changes += await self._preview(placement, cluster)
            except (ApiError, UnknownKind) as error:
                if isinstance(error, ApiError) and error.is_transient:
                    raise
                return Obstacle("Refused", f"{cluster} refuses the manifest: {shorten(str(error), LONGEST_REFUSAL)}")
        self._survey.changes[key] = tuple(changes)
        if changes and not self._allow_changes:
            return Obstacle("WouldChange", "make the manifest and policy match what runs, or pass --allow-changes")
        return None

    async def _preview(self, placement: Placement, cluster: str) -> list[Change]:
        key, entry = placement.key, self._entry(placement, cluster)
        if (asked := (key, cluster, entry.revision)) not in self._previews:
            uid = self._foreign[key][cluster]["metadata"]["uid"]
            live, applied = await before_and_after(self._servers[cluster], entry, uid)
            self._previews[asked] = changes_to(self._snapshot.items[key], cluster, live, applied)
        return self._previews[asked]


def _misplacement(placement: Placement, unwanted: set[str], own: set[str]) -> str:
    rule = f"policy {placement.policy}" if placement.policy else "its annotation"
    reason = f"{rule} puts it on {', '.join(sorted(placement.clusters))}"
    if started := sorted(own & placement.clusters.keys()):
        reason += f" (Nova already runs a copy on {', '.join(started)})"
    return f"{reason}, not on {', '.join(sorted(unwanted))}; pin it or spread it where it runs, and move it afterwards"
