"""What `advance` works from, and what it returns."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from nova_reconciler.advancing.copy_state import CopyState, ObjectRevision
from nova_reconciler.advancing.finished import FinishedRun
from nova_reconciler.advancing.rollouts.entitlements import Entitlements, Unwanted, Wanted
from nova_reconciler.advancing.rollouts.membership import Membership
from nova_reconciler.planning.matching.namesakes import Namesakes
from nova_reconciler.planning.model.cluster_view import ClusterView
from nova_reconciler.planning.placement.waking import clusters_in_use
from nova_reconciler.planning.rendering.overrides import REPLICAS
from nova_reconciler.planning.result import Edit, Placement, Plan
from nova_schemas.bundle import Entry
from nova_schemas.objects import CONTAINERS, Key

# Up to this many, it is quicker to ask each scope for a name than to index every name at each step.
_FEW_SCOPES = 16


@dataclass(frozen=True)
class Periods:
    """In seconds."""

    unschedulable: float = 120
    unschedulable_autoscaled: float = 600
    preferred: float = 300
    unproven: float = 30
    """For a new copy to show a sign of health, before a person is asked."""


@dataclass(frozen=True)
class FleetState:
    plan: Plan
    sources: Mapping[Key, ObjectRevision]
    standing: Mapping[Key, Mapping[str, CopyState]]
    clusters: Mapping[str, ClusterView]
    held: Collection[Key] = ()
    """Objects whose absence from `sources` proves nothing."""
    approvals: Collection[str] = ()
    periods: Periods = field(default_factory=Periods)
    finished: Mapping[Key, Mapping[str, FinishedRun]] = field(default_factory=dict)
    pruning: Collection[str] = ("",)
    """The scopes in which an object's copies are deleted with it."""
    heirs: Mapping[Key, str] = field(default_factory=dict)
    """Objects that have moved in Git, each with its new scope."""
    accounts: Mapping[str, str] = field(default_factory=dict)
    """By direct source, the user that agents act as for it, or empty."""
    rollouts: Mapping[str, Entitlements] = field(default_factory=dict)
    """By subject. Any other object goes everywhere at once."""
    membership: Membership = field(default_factory=Membership)
    dropped: Collection[Key] = ()
    """These are pruned although their scope has ended, since its last commit deleted them."""

    def rollout_of(self, key: Key) -> Entitlements | None:
        subject = self.membership.subjects.get(key)
        return None if subject is None else self.rollouts[subject]

    def wanted(self, placement: Placement, cluster: str) -> Wanted | Unwanted:
        """What the cluster may have of a copy that the plan puts there."""
        key, rollout = placement.key, self.rollout_of(placement.key)
        if rollout is None or rollout.is_open:
            return Wanted(self.sources[key], placement.clusters[cluster].edits)
        here = self.standing.get(key, {})
        if key not in rollout.newest.objects and cluster not in here and self._has_heir(key, rollout):
            return Unwanted.NOT_HERE
        return rollout.wanted(placement, cluster, self.clusters.get(cluster), here)

    def _has_heir(self, key: Key, rollout: Entitlements) -> bool:
        """It has moved to another source, so an earlier revision must not start a second copy.

        Two direct sources on separate clusters are two environments, which share names and nothing else.
        """
        return any(
            self.standing[other].keys() & rollout.status.clusters.keys()
            or not ((key.scope and other.scope) or key.group_kind in CONTAINERS)
            for other in self.namesakes(key)
        )

    def namesakes(self, key: Key) -> list[Key]:
        """Those of other scopes that have copies."""
        if len(self._scopes) > _FEW_SCOPES:
            return [other for other in self._namesakes.of(key) if other != key]
        return [other for other in map(key.within, self._scopes) if other != key and other in self.standing]

    def does_without(self, placement: Placement, cluster: str) -> bool:
        return self.wanted(placement, cluster) in (Unwanted.NOT_HERE, Unwanted.REMOVE)

    def is_taken(self, key: Key, cluster: str) -> bool:
        """Whether another scope has an entry of this name there. A tombstone gives way, unless pods must stop."""
        for other in self.namesakes(key):
            if copy := self.standing[other].get(cluster):
                return copy.entry.action != "Retire" or copy.entry.confirm_stop or copy.entry.run_once
        return False

    @cached_property
    def _scopes(self) -> list[str]:
        return sorted({key.scope for key in self.standing})

    @cached_property
    def _namesakes(self) -> Namesakes:
        return Namesakes(self.standing)

    def has_finished(self, key: Key, cluster: str) -> bool:
        """Whether the job finished there, even if the cluster or its Schedule has gone since."""
        return cluster in self.finished.get(key, ())

    def answers(self, cluster: str) -> bool:
        return cluster in self.clusters and self.clusters[cluster].liveness == "Ready"

    def is_lost(self, cluster: str) -> bool:
        return cluster not in self.clusters or self.clusters[cluster].liveness == "Lost"

    def sleeps(self, cluster: str) -> bool:
        """It is in Standby and nothing wakes it, so what is placed there is not waited for."""
        return cluster in self.clusters and self.clusters[cluster].liveness == "Standby" and cluster not in self._in_use

    @cached_property
    def _in_use(self) -> set[str]:
        return clusters_in_use(self.plan)

    def up_to_date(self, placement: Placement, cluster: str, *, may_cover: bool = False) -> CopyState | None:
        """The cluster's standing, if its entry is what the plan asks for, at the revision that it is entitled to.

        With `may_cover`, it may still run the replicas that another cluster has yet to take.
        """
        standing, target = self.standing.get(placement.key, {}).get(cluster), placement.clusters[cluster]
        if not standing or placement.key not in self.sources or standing.entry.action != "Apply":
            return None
        if isinstance(wanted := self.wanted(placement, cluster), Unwanted) or standing.is_earlier_run(wanted.source):
            return None
        forms = [wanted.edits]
        if may_cover and (standing.replicas or 0) > (target.share.replicas or 0):
            forms.append((*wanted.edits, Edit(REPLICAS, standing.replicas, "replicas")))
        revisions = (wanted.source.revision(edits, placement.autoscaled) for edits in forms)
        is_wanted = target.frozen or standing.entry.revision in revisions
        return standing if is_wanted else None


@dataclass
class Step:
    changes: dict[str, dict[Key, Entry | None]] = field(default_factory=dict)
    """By cluster. None drops an entry, which never deletes anything."""
    unsettled: set[Key] = field(default_factory=set)
    """Objects that wait on other objects or on the clock, and belong in the next call."""
    wake: float | None = None

    def wake_at(self, key: Key, moment: float) -> None:
        self.unsettled.add(key)
        self.wake = min(self.wake or moment, moment)
