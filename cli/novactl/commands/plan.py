"""`novactl plan`: where everything would run, without a server."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from novactl.output import complain
from novactl.preview import flags


@flags.grouped
def plan(
    paths: flags.Paths,
    fleet: flags.FleetFile = None,
    output: flags.Output = flags.Format.TABLE,
    strict: flags.Strict = False,
    watch: Annotated[bool, typer.Option("--watch", help="Plan again whenever a file changes.")] = False,
    lose: flags.Lose = None,
    *,
    reading: flags.Reading,
    scheduler: flags.SchedulerFlags,
) -> None:
    """Show where every object would run, and why."""
    from nova_reconciler.sources.reader import Reader
    from novactl.preview.fleet import load_fleet
    from novactl.preview.following import Readers, read_inputs
    from novactl.preview.outcome import Outcome, plan_files
    from novactl.reports.formats import json_text, written

    readers, beside = Readers(Reader), set[str | Path](reading.helm_values or ())

    def planned() -> Outcome:
        known = load_fleet(fleet, reading, scheduler, paths)
        inputs = read_inputs(paths, known, reading, readers)
        beside.update(inputs.folders)
        return plan_files(known, inputs, lose or ())

    def report(outcome: Outcome) -> str:
        if output is flags.Format.JSON:
            from novactl.reports.as_json import plan_json

            for note in outcome.notes:
                complain(note)
            return json_text(plan_json(outcome))
        from novactl.reports.plan_outline import plan_outline

        return written(plan_outline(outcome), output)

    if watch:
        from novactl.preview.watch import keep_planning

        with contextlib.suppress(KeyboardInterrupt):
            keep_planning([*paths, *filter(None, [fleet])], lambda: beside, lambda: report(planned()))
        return
    outcome = planned()
    print(report(outcome))
    if strict and not outcome.is_clean:
        raise typer.Exit(1)
