"""An explanation for people, in the order in which the planner decides, and for programs."""

from collections.abc import Iterator
from typing import NamedTuple

import orjson

from nova_reconciler.advancing.fleet_state import FleetState
from nova_reconciler.advancing.progress import Caveat, Shortfall, caveats, of_copy
from nova_reconciler.planning.snapshot import Snapshot
from nova_schemas.objects import Key, Obj
from nova_schemas.quantity import readable_amount
from novactl.preview.explanation import Explanation
from novactl.reports.advice import advice_for, present_reason
from novactl.reports.as_json import placement_json
from novactl.reports.outline import Advised, Cell, Outline, Table, Tone, Toned
from novactl.reports.phrases import TIMES, listed, where
from novactl.reports.status_outline import TONES, badge, in_words
from novactl.status.check import Check
from novactl.status.object_checks import state_of

_STATE_TONES: dict[str, Tone] = {"Placed": "good", "Pending": "bad", "Unmatched": "warn"}
_RESULT_TONES: dict[str, Tone] = {"decides": "good", "matches": "warn", "no match": "quiet"}
_CAUSES = {
    "replicas": "this cluster's share",
    "override": "the policy's override",
    "autoscaler": "its bounds are divided with its target",
    "mesh": "Cilium Cluster Mesh",
    "luna": "the cluster runs Luna",
    "variables": "this cluster's value",
}


class Health(NamedTuple):
    """How an object fares on a live fleet."""

    state: Check
    copies: dict[str, Shortfall | Caveat | None]
    notes: dict[str, str]
    """What each cluster's agent last said."""


def health_of(snapshot: Snapshot, fleet_state: FleetState, key: Key) -> Health | None:
    if (state := state_of(snapshot, fleet_state, key)) is None:
        return None
    placement = fleet_state.plan.placements[key]
    awake = [name for name in sorted(placement.clusters) if not fleet_state.sleeps(name)]
    notes = {name: s.current.message for name, s in fleet_state.standing.get(key, {}).items() if s.current}
    at_rest = {caveat.cluster: caveat for caveat in caveats(fleet_state, key)}
    return Health(state, {name: of_copy(fleet_state, placement, name) or at_rest.get(name) for name in awake}, notes)


def explain_outline(explanation: Explanation, written_at: str | None, health: Health | None = None) -> Outline:
    placement, warnings = explanation.placement, explanation.warnings
    state = f"is placed on {where(placement)}" if placement.clusters else f"is {placement.state}"
    views = explanation.snapshot.clusters
    if silent := [name for name in placement.clusters if name in views and views[name].is_silent]:
        state += f", and {listed(silent)} {'are' if silent[1:] else 'is'} not Ready"
    tone = "warn" if (warnings or silent) and placement.clusters else _STATE_TONES.get(placement.state, "plain")
    steps: list[Cell] = [*advice_for(explanation)]
    if health and (check := health.state).result != "ok" and check.reason != placement.state:
        state, tone = f"{state}, but its state is {check.reason}", TONES[check.result]
        if check.remedy and check.remedy not in steps:
            steps.insert(0, Advised(check.remedy, command=_command(check)))
    reason = present_reason(explanation.snapshot, placement)
    outline = Outline("Explanation", Toned(f"{placement.key} {state}", tone), reason)
    outline.add(
        Table("Health", ("", "", ""), list(_health(health)) if health else [], badges=0),
        *reasoning(explanation, written_at),
        Table("Warnings", ("", ""), [(Toned(code, "warn"), message) for code, _, message in warnings], urgent=True),
        Table("What to do next", ("",), [(step,) for step in steps]),
    )
    return outline


def reasoning(explanation: Explanation, written_at: str | None) -> list[Table]:
    policies: list[tuple[Cell, ...]] = [
        (name, Toned(result, _RESULT_TONES[result]), detail) for name, result, detail in explanation.candidates
    ]
    edits: list[tuple[Cell, ...]] = [
        (cluster, path, orjson.dumps(value).decode(), _CAUSES.get(cause, cause))
        for cluster, path, value, cause in explanation.edits
    ]
    order = "Policies, in order" if explanation.placement.key.scope else "Policies, in order of name"
    return [
        Table("Object", ("", ""), list(_facts(explanation, written_at))),
        Table(order, ("", "", ""), policies),
        Table("Clusters", ("", "", ""), list(_clusters(explanation))),
        Table("Fields that Nova sets", ("Cluster", "Field", "Value", "Why"), edits),
    ]


def _command(check: Check) -> str:
    return "" if check.command.startswith("novactl explain") else check.command


def _health(health: Health) -> Iterator[tuple[Cell, ...]]:
    """The gravest finding, then every other copy."""
    if health.state.result != "ok" and health.state.reason != "Unmatched":
        yield badge(health.state), "", health.state.message
    for name, found in health.copies.items():
        if found is None:
            yield Toned("Healthy", "good"), name, health.notes.get(name) or "it runs as planned"
        elif str(found) != health.state.message:
            yield Toned(in_words(found.reason), "warn"), name, found.message


def explain_json(explanation: Explanation, health: Health | None = None) -> Obj:
    placement = explanation.placement
    return placement_json(placement, explanation.item.api_version, explanation.source) | {
        "annotation": explanation.annotation,
        "policies": [candidate._asdict() for candidate in explanation.candidates],
        "unit": [str(key) for key in placement.unit],
        "verdicts": [verdict._asdict() for verdict in placement.verdicts],
        "edits": [edit._asdict() for edit in explanation.edits],
        "warnings": [{"code": code, "message": message} for code, _, message in explanation.warnings],
        "next": advice_for(explanation),
        "health": health and health.state.as_json(),
    }


def _facts(explanation: Explanation, written_at: str | None) -> Iterator[tuple[Cell, ...]]:
    item, placement = explanation.item, explanation.placement
    copies = explanation.snapshot.current.get(item.key, {})
    running = (
        name
        + ("" if copy.share.replicas is None else f" {TIMES}{copy.share.replicas}")
        + (" (leaving)" if copy.move.retiring else "")
        for name, copy in sorted(copies.items())
    )
    mates = listed((str(key) for key in placement.unit if key != item.key), 20)
    annotation = explanation.annotation
    facts = {
        "Source": explanation.source,
        "Written at": written_at,
        "Runs now on": listed(running),
        "Annotation": annotation and f"{annotation}: {item.annotations[annotation]}",
        "Each pod asks": "; ".join(_requests(explanation)),
        "Data": item.stateful and "it has data, so it moves only when its annotation or policy says so",
        "Group": placement.group and f"{placement.group}, {f'with {mates}' if mates else 'alone'}",
        "Global": placement.why_global and f"yes: {placement.why_global}",
    }
    if item.service and placement.clusters and not placement.why_global:
        facts["Global"] = "no"
    yield from ((Toned(name, "quiet"), text) for name, text in facts.items() if text)


def _requests(explanation: Explanation) -> Iterator[str]:
    workload = explanation.item.workload
    for pods in workload.pods if workload else ():
        amounts = (f"{name} {readable_amount(name, n)}" for name, n in sorted(pods.requests.items()) if name != "pods")
        yield ", ".join(amounts) or "nothing"


def _clusters(explanation: Explanation) -> Iterator[tuple[Cell, ...]]:
    placement = explanation.placement
    verdicts = {verdict.cluster: verdict for verdict in placement.verdicts}
    for name in sorted(verdicts.keys() | placement.clusters.keys(), key=lambda n: (n not in placement.clusters, n)):
        verdict, target = verdicts.get(name), placement.clusters.get(name)
        detail = verdict.detail if verdict else ""
        if withheld := placement.withheld.get(name):
            yield name, Toned(withheld.code, "bad"), withheld.message
            continue
        if target is None:
            yield name, Toned("could" if verdict and verdict.fits else "no", "quiet"), detail
            continue
        share = target.share
        if target.frozen:
            detail = "stays as it was last rendered"
        elif verdict and verdict.fits and not share.pods and len(placement.unit) == 1:
            detail = "it has no pods to fit"
        gets = "chosen" if share.replicas is None else f"chosen {TIMES}{share.replicas}"
        if (view := explanation.snapshot.clusters.get(name)) and view.is_silent:
            yield name, Toned(gets, "warn"), f"it is {view.why_closed}, so what runs there is not known"
            continue
        yield name, Toned(gets, "bad" if share.over_capacity else "good"), detail or share.reason
