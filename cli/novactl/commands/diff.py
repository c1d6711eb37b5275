"""`novactl diff`: what a change would do to the fleet, before it is merged."""

from typing import Annotated

import typer

from novactl.output import complain
from novactl.preview import flags


@flags.grouped
def diff(
    base: Annotated[
        str, typer.Argument(metavar="BASE", help="A folder or Git revision; or A...B, to compare from the merge base.")
    ],
    head: Annotated[
        str | None, typer.Argument(metavar="HEAD", help="A folder or Git revision; . is the working tree.")
    ] = None,
    path: Annotated[
        list[str] | None, typer.Option("--path", metavar="P", help="Read only this part of each side. Repeatable.")
    ] = None,
    fleet: flags.FleetFile = None,
    output: flags.Output = flags.Format.TABLE,
    strict: flags.Strict = False,
    manifests: Annotated[bool, typer.Option("--manifests", help="Add each cluster's diffs to the table.")] = False,
    lose: flags.Lose = None,
    resilience: Annotated[
        str | None,
        typer.Option("--resilience", metavar="LABEL", help="Report what no longer survives the loss of a value of it."),
    ] = None,
    *,
    reading: flags.Reading,
    scheduler: flags.SchedulerFlags,
) -> None:
    """Show what going from BASE to HEAD would move, rescale, add and delete."""
    from novactl.preview.comparison import compare
    from novactl.preview.fleet import load_fleet
    from novactl.preview.revisions import read_both, versions
    from novactl.reports.formats import json_text, written

    known = load_fleet(fleet, reading, scheduler, [base, head or ""])
    old, new = versions(base, head)
    comparison = compare(known, *read_both(old, new, path or (), known, reading), lose or (), resilience)
    if output is flags.Format.JSON:
        from novactl.reports.as_json import diff_json

        for note in comparison.after.notes:
            complain(note)
        print(json_text(diff_json(comparison)))
    else:
        from novactl.reports.diff_outline import diff_outline

        subtitle = f"{old.label} → {new.label}" + (", on top of the hub's snapshot" if known.from_hub else "")
        print(written(diff_outline(comparison, subtitle), output, patches=manifests))
    if strict and not comparison.is_clean:
        raise typer.Exit(1)
