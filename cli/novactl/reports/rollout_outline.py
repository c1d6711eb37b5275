"""A rollout as a picture: its stages from top to bottom, with the revision and health of each cluster."""

import re
from itertools import groupby

from nova_schemas.rollout import FleetRolloutStatus, RolloutState
from novactl.reports.outline import Cell, Group, Groups, Link, Outline, Table, Tone, Toned
from novactl.status.rollouts import ClusterState, RolloutView

_STATES: dict[RolloutState, Tone] = {
    "Progressing": "busy",
    "AwaitingApproval": "warn",
    "Paused": "warn",
    "Complete": "good",
    "RolledBack": "bad",
}
_STAGES: dict[str, tuple[str, Tone]] = {
    "Passed": ("✓", "good"),
    "Failed": ("✗", "bad"),
    "Undone": ("↩", "bad"),
    "NotReached": ("○", "quiet"),
    "AwaitingApproval": ("?", "warn"),
    "Paused": ("‖", "warn"),
}
_HEALTH: dict[str, Tone] = {"Healthy": "good", "Degraded": "bad", "Progressing": "busy", "Unknown": "warn"}
OUTCOME_TONES: dict[str, Tone] = {"Complete": "good", "Failed": "bad", "Undone": "warn", "Started": "plain"}


def _in_words(name: str) -> str:
    return re.sub(r"(?<=[a-z])[A-Z]", lambda found: f" {found[0]}", name).lower()


def rollout_outline(view: RolloutView) -> Outline:
    status = view.status
    tone = "bad" if status.failure else _STATES[status.state]
    outline = Outline(f"Rollout of {view.name}", Toned(f"{view.name}: {_in_words(status.state)}", tone), status.message)
    if view.refusal:
        outline.headline = Toned(f"{outline.headline.text}, but its source is not in sync", "bad")
        outline.notes.append(view.refusal)
    outline.add(stage_table(view, f"Revision {revision_name(view, status.revision)}"))
    return outline


def revision_name(view: RolloutView, revision: str) -> str:
    commit = view.commit_of(revision)
    return f"{revision[:8]} (commit {commit[:8]})" if commit else revision[:8]


def _stages(view: RolloutView) -> list[tuple[Toned, list[tuple[str, ClusterState]]]]:
    found = []
    for stage, clusters in groupby(view.clusters.items(), key=lambda pair: pair[1].stage):
        state = view.stage_state(stage)
        sign, tone = _STAGES.get(state, ("▶", "busy"))
        found.append((Toned(f"{sign} {stage or 'all at once'}: {_in_words(state)}", tone), list(clusters)))
    return found


def stage_groups(view: RolloutView, title: str) -> Groups:
    def member(name: str, at: ClusterState) -> Link:
        is_reached = at.revision == view.status.revision
        state = "" if at.health == "Healthy" else f": {at.health.lower()}"
        tone = _HEALTH[at.health] if is_reached or state else "quiet"
        return Link(f"{'●' if is_reached else '○'} {name}{state}", {"cluster": name}, tone)

    def remark(clusters: list[tuple[str, ClusterState]]) -> str:
        reached = sum(at.revision == view.status.revision for _, at in clusters)
        return f"{reached} of {len(clusters)} have {revision_name(view, view.status.revision)}"

    return Groups(title, [Group(head, remark(some), [member(*pair) for pair in some]) for head, some in _stages(view)])


def stage_table(view: RolloutView, title: str) -> Table:
    rows: list[tuple[Cell, ...]] = []
    stages = _stages(view)
    for head, clusters in stages:
        line = Toned("" if clusters is stages[-1][1] else "│", "quiet")
        rows += [(line if number else head, name, *_cells(view, at)) for number, (name, at) in enumerate(clusters)]
    return Table(title, ("Stage", "Cluster", "Revision", "Health", "Detail"), rows, badges=3, monospaced=range(2, 3))


def _cells(view: RolloutView, at: ClusterState) -> tuple[Cell, ...]:
    is_newest = at.revision == view.status.revision
    revision = Toned(
        f"{'●' if is_newest else '○'} {revision_name(view, at.revision) if at.revision else 'none'}",
        "strong" if is_newest else "quiet",
    )
    return revision, Toned(at.health, _HEALTH[at.health]), at.message


def history_table(status: FleetRolloutStatus) -> Table:
    rows: list[tuple[Cell, ...]] = []
    for record in status.history:
        running = sorted(name for name, at in status.clusters.items() if record.name == (at.next or at.revision))
        where = ", ".join(running) if status.gated else "every cluster" if record.name == status.target else ""
        outcome = Toned(record.outcome, OUTCOME_TONES[record.outcome])
        rows.append((record.name[:8], (record.commit or "-")[:8], record.time, outcome, where))
    return Table("History", ("Revision", "Commit", "Arrived", "Outcome", "Now on"), rows)
