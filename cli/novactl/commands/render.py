"""`novactl render`: each cluster's manifests as files, for review or for kubectl."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from novactl.output import BadInput, complain, print_json, say
from novactl.preview import flags


@flags.grouped
def render(
    paths: flags.Paths,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Gets a folder for each cluster.")],
    fleet: flags.FleetFile = None,
    output: flags.PlainOutput = flags.PlainFormat.TABLE,
    strict: flags.Strict = False,
    *,
    reading: flags.Reading,
    scheduler: flags.SchedulerFlags,
) -> None:
    """Write each cluster's manifests to DIR/<cluster>/, ready for kubectl apply -R."""
    from nova_schemas.text import plural
    from novactl.preview.fleet import load_fleet
    from novactl.preview.following import read_inputs
    from novactl.preview.outcome import NO_CLUSTERS, plan_files
    from novactl.preview.renderings import is_encrypted, renderings
    from novactl.preview.tree import file_name, refuse_inside, write_tree
    from novactl.reports.as_json import plan_json

    refuse_inside(out, paths)
    known = load_fleet(fleet, reading, scheduler, paths)
    outcome = plan_files(known, read_inputs(paths, known, reading))
    # Going on would remove every file of the last render, for a forgotten flag.
    if not outcome.snapshot.clusters:
        raise BadInput(NO_CLUSTERS)
    if unread := outcome.inputs.unread:
        raise BadInput(*(str(source.problem(f"cannot be rendered: {source.doubt}")) for source in unread))
    refuse_inside(out, map(str, outcome.inputs.folders))
    texts, frozen = renderings(outcome)
    removed = write_tree(out, texts, [(cluster, key.plain) for cluster, key in frozen])
    for line in (
        *outcome.notes,
        *(f"{p.state}: {p.key}: {p.reason}" for p in outcome.own if p.state in ("Pending", "Unmatched")),
        *(f"{code}: {key}: {message}" for code, key, message in outcome.warnings),
        *dict.fromkeys(
            f"Not rendered: {key} is encrypted with SOPS, and only the scheduler decrypts"
            if is_encrypted(outcome, key)
            else f"Not rendered: {key} stays on {cluster} as it was last rendered"
            for cluster, key in frozen
        ),
    ):
        complain(line)
    if output is flags.PlainFormat.JSON:
        print_json(plan_json(outcome) | {"files": sorted(file_name(*copy) for copy in texts)})
    else:
        for cluster, count in sorted(Counter(cluster for cluster, _ in texts).items()):
            say(f"{out / cluster}: {plural(count, 'object')}")
        if removed or not texts:
            say(f"Removed {plural(removed, 'stale file')}" if removed else "Nothing is placed")
    if strict and not outcome.is_clean:
        raise typer.Exit(1)
