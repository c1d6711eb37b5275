"""`novactl resilience`: what would go down if a cluster, or a region of them, were lost."""

from dataclasses import replace
from typing import Annotated

import typer

from nova_schemas.names import NAME_LABEL
from novactl.hub import Context, Kubeconfig, on_hub
from novactl.output import BadInput, complain
from novactl.preview import flags


@flags.grouped
def resilience(
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="Manifests. With none and no --fleet, the hub is asked.")
    ] = None,
    fleet: flags.FleetFile = None,
    by: Annotated[
        str, typer.Option("--by", metavar="LABEL", help="Lose the clusters of each value of this label in turn.")
    ] = NAME_LABEL,
    output: flags.Output = flags.Format.TABLE,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if any workload would be down.")] = False,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    *,
    reading: flags.Reading,
    scheduler: flags.SchedulerFlags,
) -> None:
    """Show what the loss of each cluster or region would take down, and what would prevent it."""
    from nova_reconciler.planning.planner import settle
    from novactl.preview.fleet import load_fleet
    from novactl.preview.following import read_inputs
    from novactl.preview.inputs import Inputs
    from novactl.preview.outcome import NO_CLUSTERS
    from novactl.preview.what_if import require_label, survey
    from novactl.reports.formats import json_text, written

    if paths or fleet:
        if kubeconfig or context:
            raise BadInput("resilience reads files or asks the hub, not both; --fleet takes the hub's snapshot")
        known = load_fleet(fleet, reading, scheduler, paths or ())
        inputs = read_inputs(paths or (), known, reading)
        snapshot, subtitle = known.with_files(inputs), "On top of the hub's snapshot" if known.from_hub else ""
    else:
        from nova_reconciler.hub.snapshot import read_snapshot

        (snapshot, _), inputs, subtitle = on_hub(kubeconfig, context, read_snapshot), Inputs(), "As the hub is now"
        snapshot = replace(snapshot, options=replace(snapshot.options, **scheduler.given))
    if not snapshot.clusters:
        raise BadInput(NO_CLUSTERS if paths or fleet else "the hub has no clusters")
    require_label(snapshot.clusters, by, "--by")
    found = survey(snapshot, settle(snapshot), by)
    if output is flags.Format.JSON:
        from novactl.reports.as_json import resilience_json

        for note in (*inputs.notes, *found.doubts):
            complain(note)
        print(json_text(resilience_json(found, inputs)))
    else:
        from novactl.reports.resilience_outline import resilience_outline

        print(written(resilience_outline(found, inputs.notes, subtitle, is_whole=not inputs.unread), output))
    if strict and (inputs.unread or any(loss.of("down") for loss in found.losses.values())):
        raise typer.Exit(1)
