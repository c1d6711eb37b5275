"""`novactl explain`: why one object is where it is, from files or from the hub."""

from dataclasses import replace
from typing import Annotated

import typer

from novactl.hub import Context, Kubeconfig, on_hub
from novactl.output import BadInput, complain, print_json
from novactl.preview import flags


@flags.grouped
def explain(
    target: Annotated[str, typer.Argument(metavar="KIND/NAME", help="Such as deployment/orders.")],
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="PATH", help="Manifests. With none, the hub is asked.")
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", metavar="NS", help="The object's, and that of manifests that name none."),
    ] = None,
    source: Annotated[
        str | None, typer.Option("--source", metavar="NAME", help="The object's GitSource, or hub, if several have it.")
    ] = None,
    fleet: flags.FleetFile = None,
    output: flags.Output = flags.Format.TABLE,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    *,
    reading: flags.Reading,
    scheduler: flags.SchedulerFlags,
) -> None:
    """Show which policy decides an object, what each cluster says to it, its health, and what to do next."""
    from novactl.preview.explanation import explanation_of
    from novactl.preview.fleet import load_fleet
    from novactl.preview.following import read_inputs
    from novactl.preview.inputs import Inputs
    from novactl.preview.lookup import find_key, split_target
    from novactl.reports.explain_report import explain_json, explain_outline, health_of
    from novactl.reports.formats import written

    split_target(target)
    fleet_state = None
    if paths or fleet:
        if kubeconfig or context:
            raise BadInput("explain reads files or asks the hub, not both; --fleet takes the hub's snapshot")
        known = load_fleet(fleet, reading, scheduler, paths or ())
        inputs = read_inputs(paths or (), known, reading)
        snapshot, place = known.with_files(inputs), "the input"
    else:
        from novactl.live.fleet_state import read_fleet_state

        (snapshot, fleet_state), inputs, place = on_hub(kubeconfig, context, read_fleet_state), Inputs(), "the hub"
        snapshot = replace(snapshot, options=replace(snapshot.options, **scheduler.given))
    for unread in inputs.sources.values():
        if unread.documents is None and unread.note:
            complain(unread.note)
    key = find_key(snapshot.items, target, namespace, place, source, inputs.origins)
    explanation = explanation_of(snapshot, key, inputs)
    health = health_of(snapshot, fleet_state, key) if fleet_state else None
    if output is flags.Format.JSON:
        print_json(explain_json(explanation, health))
    else:
        document = inputs.documents.get(key)
        written_at = f"{document.file}:{document.line}" if document else None
        print(written(explain_outline(explanation, written_at, health), output))
