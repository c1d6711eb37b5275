"""What an import says of each object, as text and JSON. Fields are named, never quoted: any may be secret."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from nova_schemas.objects import Key, Obj
from nova_schemas.text import plural
from novactl.reports.phrases import listed

State = Literal["Adopted", "Managed", "Held", "NoManifest"]
Cause = Literal[
    "NotPlaced", "PlacedElsewhere", "WouldChange", "Refused", "Dependent", "NotCopied", "Ended", "Unconfirmed"
]
Effect = Literal["Restart", "Rescale", "Update", "Create", "Retire"]
_VERBS: dict[Effect, str] = {
    "Restart": "restarts its pods",
    "Rescale": "scales it",
    "Update": "updates it",
    "Create": "creates another copy",
    "Retire": "deletes the copy that Nova made",
}


class Change(NamedTuple):
    cluster: str
    effect: Effect
    fields: tuple[str, ...] = ()
    replicas: tuple[int, int] | None = None
    """Before and after."""

    def as_json(self) -> Obj:
        return self._asdict() | {"replicas": self.replicas and {"before": self.replicas[0], "after": self.replicas[1]}}

    def __str__(self) -> str:
        text = f"on {self.cluster}, adopting {_VERBS[self.effect]}"
        if self.replicas:
            return f"{text} from {self.replicas[0]} to {self.replicas[1]}"
        return f"{text}: {listed(self.fields)}" if self.fields else text


class Obstacle(NamedTuple):
    cause: Cause
    reason: str


@dataclass(frozen=True)
class Finding:
    key: Key
    state: State
    clusters: dict[str, int | None]
    """Where it runs, with its replicas."""
    obstacle: Obstacle | None = None
    changes: tuple[Change, ...] = ()
    copied: bool = False

    def as_json(self) -> Obj:
        return {
            "group": self.key.group,
            "kind": self.key.kind,
            "namespace": self.key.namespace or None,
            "name": self.key.name,
            "state": self.state,
            "clusters": {name: {"replicas": replicas} for name, replicas in self.clusters.items()},
            "cause": self.obstacle and self.obstacle.cause,
            "reason": self.obstacle and self.obstacle.reason,
            "changes": [change.as_json() for change in self.changes],
            "copied": self.copied,
        }

    def lines(self) -> Iterator[str]:
        where = ", ".join(name if count is None else f"{name} ({count})" for name, count in self.clusters.items())
        yield f"  {self.key}" + (f" on {where}" if where else "")
        for detail in (*self.changes, *(self.obstacle[1:] if self.obstacle else ())):
            yield f"      {detail}"


@dataclass(frozen=True)
class Report:
    findings: list[Finding]
    dry_run: bool
    copied_policies: list[str]

    @property
    def needs_attention(self) -> bool:
        return any(finding.state == "Held" for finding in self.findings)

    def as_json(self) -> Obj:
        objects = [finding.as_json() for finding in self.findings]
        return {"dryRun": self.dry_run, "objects": objects, "copiedPolicies": self.copied_policies}

    def lines(self) -> Iterator[str]:
        titles: dict[State, str] = {
            "Adopted": "Would be adopted" if self.dry_run else "Adopted",
            "NoManifest": "No manifest on the hub (add it and import again, or pass --copy)",
            "Held": "Held, and left as it runs",
        }
        for state, title in titles.items():
            if found := [finding for finding in self.findings if finding.state == state]:
                yield f"{title}:"
                yield from (line for finding in found for line in finding.lines())
                yield ""
        counts = Counter(finding.state for finding in self.findings)
        if copied := sum(finding.copied for finding in self.findings):
            policies = f", with the policies {', '.join(self.copied_policies)}" if self.copied_policies else ""
            yield f"{plural(copied, 'manifest')} {'to copy' if self.dry_run else 'copied'} to the hub{policies}."
        yield (
            f"{counts['Adopted']} {'to adopt' if self.dry_run else 'adopted'}, {counts['Held']} held, "
            f"{counts['NoManifest']} without a manifest, {counts['Managed']} already Nova's."
            + (" This was a dry run." if self.dry_run else "")
        )
