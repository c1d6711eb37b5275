"""Keeps a planned copy from its cluster: another scope has that name there, or a variable has no value there."""

from nova_reconciler.planning.draft import Draft
from nova_reconciler.planning.matching.namesakes import Namesakes
from nova_reconciler.planning.matching.units import SUPPORTS
from nova_reconciler.planning.model.variables import LABEL_PREFIX, values_on, variables_in
from nova_reconciler.planning.placement.supporting import Support
from nova_reconciler.planning.result import Edit, Target, Withheld, owner_name
from nova_schemas.objects import Key


def resolve_conflicts(support: Support, namesakes: Namesakes) -> None:
    """The copy that is there stays. Of new ones, the hub's is placed, or else the first source's by name."""
    draft = support.draft
    for keys in (keys for keys in namesakes.shared.values() if len(keys) > 1):
        copies = [(key, cluster, c) for key in keys for cluster, c in draft.snapshot.current.get(key, {}).items()]
        # A finished job is remembered after its copy has gone.
        owners = {cluster: key for key, cluster, _ in sorted(copies, key=lambda found: not found[2].finished)}
        targets = [
            (key, cluster, target)
            for key in keys
            if key in draft.placements
            for cluster, target in draft.placements[key].clusters.items()
        ]
        for key, cluster, target in sorted(targets, key=lambda found: found[2].share.intent == SUPPORTS):
            if (owner := owners.setdefault(cluster, key)) == key or target.frozen:
                continue
            if target.share.intent == SUPPORTS or _is_same_namespace(draft, key, owner):
                placement = draft.placements[key]
                placement.clusters.pop(cluster, None)
                if not placement.clusters:
                    placement.reason = f"{owner_name(owner)} provides it"
            else:
                message = f"{owner_name(owner)} has an object of this name on {cluster}, which stays"
                withhold(support, key, cluster, Withheld("Conflict", message), keeps_copy=False)


def _is_same_namespace(draft: Draft, key: Key, other: Key) -> bool:
    """Applications that share a namespace often each define it."""
    items = draft.snapshot.items
    return other in items and bool(items[key].content) and items[key].content == items[other].content


def fill_variables(support: Support) -> None:
    draft = support.draft
    for key, placement in draft.placements.items():
        own = draft.snapshot.items[key].variables
        for cluster, target in list(placement.clusters.items()) if own or placement.policy else ():
            if not (own or target.edits):
                continue
            overrides = [edit.value for edit in target.edits if edit.cause == "override"]
            if not (names := sorted(variables_in(overrides).union(own) if overrides else own)) or target.frozen:
                continue
            labels = view.labels if (view := draft.snapshot.clusters.get(cluster)) else {}
            known = values_on(cluster, labels)
            if missing := [name.removeprefix(LABEL_PREFIX) for name in names if name not in known]:
                message = f"cluster {cluster} has no label {' or '.join(missing)}, which a variable names"
                withhold(support, key, cluster, Withheld("MissingLabel", message), keeps_copy=True)
            else:
                target.edits = (*target.edits, Edit((), {name: known[name] for name in names if name}, "variables"))


def withhold(support: Support, key: Key, cluster: str, why: Withheld, *, keeps_copy: bool) -> None:
    draft = support.draft
    placement, unit = draft.placements[key], support.unit_of.get(key)
    placement.withheld[cluster] = why
    draft.warn(why.code, key, why.message)
    if keeps_copy and (copy := draft.copy(key, cluster)):
        placement.clusters[cluster] = Target(copy.share, frozen=True)
    else:
        placement.clusters.pop(cluster, None)
    spread = unit.rule.spec.spread_constraints if unit else None
    if not (spread and spread.spread_mode == "Duplicate" and placement.clusters):
        # Nothing may leave or shrink for the sake of a copy that will not start.
        for member in (draft.placements[other] for other in placement.unit):
            item, copies = draft.snapshot.items[member.key], draft.snapshot.current.get(member.key, {})
            is_single = not member.split and (item.stateful or bool(item.workload and item.workload.run_once))
            if is_single and copies.keys() - member.clusters.keys():
                # Its old copy stays, so a new one would be a second.
                member.clusters = {name: target for name, target in member.clusters.items() if name in copies}
            for name, old in sorted(copies.items()):
                if (member.split or name not in member.clusters) and (member.key, name) != (key, cluster):
                    member.clusters[name] = Target(old.share, frozen=True)
    if all(target.frozen for target in placement.clusters.values()):
        placement.state, placement.reason = "Placed" if placement.clusters else "Pending", why.message
