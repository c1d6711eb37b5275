"""A settled plan, with what a report needs beside it: whose objects they are, and where they were written."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from nova_reconciler.planning.placement.cloning import with_created
from nova_reconciler.planning.planner import settle
from nova_reconciler.planning.resilience.losses import Loss, Resilience
from nova_reconciler.planning.result import Placement, Plan, PlanWarning
from nova_reconciler.planning.snapshot import Snapshot
from nova_schemas.kinds import CLUSTER
from nova_schemas.names import NAME_LABEL
from nova_schemas.objects import Key
from nova_schemas.text import plural, shorten
from novactl.preview.admission import annotation_warnings, version_warnings
from novactl.preview.fleet import Fleet
from novactl.preview.inputs import Inputs
from novactl.preview.order import empty_stages
from novactl.preview.starts import Start, starts_of
from novactl.preview.what_if import selected

NO_CLUSTERS = "There is no cluster to place anything on. Give --fleet a file of Clusters, or one from novactl snapshot."


@dataclass
class Outcome:
    snapshot: Snapshot
    plan: Plan
    inputs: Inputs
    warnings: list[PlanWarning]
    """Those that this input's author should read."""
    notes: list[str] = field(default_factory=list)
    starts: list[Start] = field(default_factory=list)
    loss: Loss | None = None
    """Set if this is what follows the loss of some clusters."""

    @cached_property
    def own(self) -> list[Placement]:
        return [placement for key, placement in self.plan.placements.items() if key in self.inputs.items]

    @property
    def others(self) -> list[Placement]:
        """Objects that only the fleet file knows."""
        return [placement for key, placement in self.plan.placements.items() if key not in self.inputs.items]

    @property
    def is_clean(self) -> bool:
        is_placed = all(placement.state in ("Placed", "Ignored") for placement in self.own)
        return is_placed and not self.warnings and not self.inputs.unread and not (self.loss and self.loss.of("down"))

    @property
    def not_ready(self) -> list[str]:
        """The clusters that have some of the input and are not Ready."""
        silent = {name for name, view in self.snapshot.clusters.items() if view.is_silent}
        return sorted({name for placement in self.own for name in silent & placement.clusters.keys()}) if silent else []


def plan_files(fleet: Fleet, inputs: Inputs, lose: Sequence[str] = ()) -> Outcome:
    snapshot = fleet.with_files(inputs)
    return outcome_of(fleet, snapshot, settle(snapshot), inputs, lose)


def outcome_of(fleet: Fleet, snapshot: Snapshot, plan: Plan, inputs: Inputs, lose: Sequence[str] = ()) -> Outcome:
    """`lose` selects clusters that are lost once the plan has been carried out."""
    starts, snapshot, loss = starts_of(snapshot, plan), with_created(snapshot, plan), None
    if lose:
        loss = Resilience(snapshot, plan).lose(selected(snapshot.clusters, lose), in_full=True)
        snapshot, later = loss.failover.snapshot, loss.failover.plan
        starts += starts_of(snapshot, later)
        # The loss's own report says what is stranded.
        arising = (warning for warning in later.warnings if warning.code != "Orphaned")
        plan = replace(later, warnings=sorted({*plan.warnings, *arising}))

    def concerns_input(key: Key) -> bool:
        return not fleet.from_hub or key in inputs.documents or key.group_kind == CLUSTER

    def runs_on(key: Key) -> Collection[str]:
        return plan.placements[key].clusters if key in plan.placements else ()

    warnings = [*inputs.warnings, *(warning for warning in plan.warnings if concerns_input(warning.key))]
    warnings += [*empty_stages(snapshot, inputs), *version_warnings(inputs, fleet.cluster_objects, runs_on)]
    warnings += annotation_warnings(inputs)
    outcome = Outcome(snapshot, plan, inputs, sorted(warnings), starts=starts, loss=loss)
    outcome.notes += inputs.notes
    outcome.notes += map(str, starts)
    if not snapshot.clusters:
        outcome.notes.append(NO_CLUSTERS)
    else:
        outcome.notes += _unknown_clusters(snapshot, inputs)
    if fleet.from_hub and (new := sorted(inputs.clusters.keys() - fleet.cluster_objects.keys())):
        outcome.notes.append(f"The hub does not know {', '.join(new)}. A Cluster is not Ready until its agent reports.")
    if held := len(snapshot.held.keys() & fleet.state.held.keys()) + len(snapshot.held_policies):
        outcome.notes.append(f"The hub was holding {plural(held, 'object')} still when the snapshot was taken.")
    return outcome


def _unknown_clusters(snapshot: Snapshot, inputs: Inputs) -> Iterator[str]:
    """No warning, since a policy may rightly name a cluster that is yet to join."""
    for key, policy in snapshot.all_policies().items():
        selector, order = policy.spec.cluster_selector, policy.spec.order
        terms = [term for found in (selector, order) if found for term in found.match_expressions]
        named = {name for term in terms if (term.key, term.operator) == (NAME_LABEL, "In") for name in term.values}
        if selector and NAME_LABEL in selector.match_labels:
            named.add(selector.match_labels[NAME_LABEL])
        if key in inputs.documents and (unknown := sorted(named - snapshot.clusters.keys())):
            yield f"{key} names {shorten(', '.join(unknown), 200)}, but the fleet has no such cluster."
