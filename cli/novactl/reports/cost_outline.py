"""A month's cost, as one line and as a table."""

from fractions import Fraction

from nova_schemas.text import plural
from novactl.preview.cost import Cost, rounded
from novactl.reports.outline import Cell, Outline, Table, Toned
from novactl.reports.phrases import listed

_MOST_NAMED = 3


def add_cost(outline: Outline, cost: Cost, before: Cost | None = None) -> None:
    """A fleet with no prices gets nothing."""
    if cost.clusters or (before and before.clusters):
        outline.verdicts.append(_verdict(cost, before))
        outline.add(_table(cost, before))


def _money(amount: Fraction) -> str:
    return f"{rounded(amount):.2f}"


def _step(difference: Fraction) -> str:
    return f"{'up' if difference > 0 else 'down'} {_money(abs(difference))}"


def _verdict(cost: Cost, before: Cost | None) -> Toned:
    text = f"Requests cost {_money(cost.monthly)} a month" if cost.clusters else "No cluster has prices any more"
    if before and cost.clusters:
        # A cost that was not known, or is no longer, has neither risen nor fallen.
        names = sorted((cost.clusters.keys() | before.clusters.keys()).difference(cost.unpriced, before.unpriced))
        steps = {name: cost.clusters.get(name, Fraction()) - before.clusters.get(name, Fraction()) for name in names}
        moved = sorted((name for name in names if rounded(steps[name])), key=lambda name: -abs(steps[name]))
        difference = sum(steps.values(), Fraction())
        is_same = not rounded(cost.monthly - before.monthly)
        text += f", {_step(difference)}" if rounded(difference) else ", as before" if is_same else ""
        text += f" ({listed((f'{name} {_step(steps[name])}' for name in moved), _MOST_NAMED + 1)})" if moved else ""
    gaps = [*cost.unpriced, *(f"{listed(found)} on {name}" for name, found in cost.unpriced_resources.items())]
    if gaps and cost.clusters:
        text += f". Not counted, for lack of prices: {listed(gaps, _MOST_NAMED + 1)}"
    if before and (newly := len(cost.clusters.keys() & before.unpriced)):
        text += f". {plural(newly, 'cluster')} had no prices before"
    return Toned(f"{text}.", "warn" if gaps else "plain")


def _table(cost: Cost, before: Cost | None) -> Table:
    def cell(side: Cost, name: str) -> Cell:
        if name not in side.clusters:
            return Toned("no prices", "warn") if name in side.unpriced else "-"
        gaps = side.unpriced_resources.get(name)
        return _money(side.clusters[name]) + (f", without {listed(gaps)}" if gaps else "")

    sides = {"Before": before, "After": cost} if before else {"A month": cost}
    names = sorted({name for side in sides.values() for name in (*side.clusters, *side.unpriced)})
    rows = [(name, *(cell(side, name) for side in sides.values())) for name in names]
    return Table("Monthly cost", ("Cluster", *sides), rows, folded=True)
