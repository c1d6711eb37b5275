"""Reads what the command line names, and sorts it into what the planner takes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from nova_reconciler.planning.model.item import Item, in_scope
from nova_reconciler.planning.result import PlanWarning
from nova_reconciler.planning.snapshot import Scope
from nova_reconciler.sources.charts.capabilities import Capabilities
from nova_reconciler.sources.errors import InputError, Problem
from nova_reconciler.sources.reader import Document, Reader, ReadOptions
from nova_reconciler.sources.sops.decryption import PREVIEW
from nova_schemas.git_source import GitSourceSpec
from nova_schemas.kinds import CLUSTER, GIT_SOURCE, KIND_PROFILE, NOVA_GROUPS, POLICY
from nova_schemas.lifecycle import is_kept
from nova_schemas.objects import GroupKind, Key, Obj, annotations_of, digest
from nova_schemas.policy import SchedulePolicy
from nova_schemas.profiles.catalog import SHIPPED, Catalog
from nova_schemas.text import shorten
from novactl.output import BadInput
from novactl.preview.flags import Reading

SNAPSHOT: GroupKind = ("nova.elotl.co", "Snapshot")
# These say how a source fetches, and not what it delivers.
FETCHING = {"interval", "secret_ref", "webhook_secret_ref"}
PROCESSES = min(os.cpu_count() or 1, 4)


class BadManifests(BadInput):
    def __init__(self, problems: Sequence[Problem], revision: str | None = None) -> None:
        super().__init__(*(f"{problem} (in {revision})" if revision else str(problem) for problem in problems))
        self.problems = problems


@dataclass(frozen=True)
class Source:
    """A GitSource, and what the preview could read of it."""

    name: str
    spec: GitSourceSpec
    document: Document | None = None
    """None for one that only a snapshot has."""
    documents: Sequence[Document] | None = None
    """None if it was not read."""
    synced: GitSourceSpec | None = None
    """The spec that they were read by, which is an earlier one if this side of a diff syncs nothing."""
    commit: str | None = None
    """Set if its ref is not that of the files being previewed."""
    doubt: str | None = None
    """Why the preview of it may not be what runs."""
    refusal: Problem | None = None
    """Why Git sync would keep the earlier commit."""
    fingerprint: str = ""
    is_at_hand: bool = False
    parent: str | None = None
    defines_itself: bool = False
    is_deleted: bool = False

    @property
    def key(self) -> Key:
        return Key.cluster_scoped(GIT_SOURCE, self.name)

    @property
    def direct(self) -> bool:
        return (self.synced or self.spec).destination is not None

    def still(self, other: "Source | None") -> Self:
        """With the objects that it has on the other side of a diff."""
        return replace(self, documents=other.documents, synced=other.synced, commit=other.commit) if other else self

    def differs_from(self, other: "Source") -> bool:
        ours, theirs = (source.spec.model_dump(exclude=FETCHING) for source in (self, other))
        return (ours, self.fingerprint) != (theirs, other.fingerprint)

    def problem(self, cause: str) -> Problem:
        file, line = (self.document.file, self.document.line) if self.document else ("the snapshot", None)
        return Problem(file, line, f"{self.key}: {cause}")

    @property
    def note(self) -> str | None:
        if self.spec.suspend and not self.is_deleted:
            return f"{self.key} is suspended, so it delivers no change until it is resumed."
        return (
            self.doubt
            and f"{self.key} is {'not' if self.documents is None else 'not exactly'} previewed: {self.doubt}."
        )


@dataclass
class Inputs:
    documents: dict[Key, Document] = field(default_factory=dict)
    """A direct source's are by scoped key, as its items are."""
    items: dict[Key, Item] = field(default_factory=dict)
    policies: dict[str, SchedulePolicy] = field(default_factory=dict)
    clusters: dict[str, Obj] = field(default_factory=dict)
    profiles: Catalog = SHIPPED
    """The hub's. They reach the items when those are laid over a fleet, which may have more."""
    notes: list[str] = field(default_factory=list)
    """What was left out."""
    sources: Mapping[str, Source] = field(default_factory=dict)
    scopes: dict[str, Scope] = field(default_factory=dict)
    origins: dict[Key, str] = field(default_factory=dict)
    """The source of each object that has one."""
    unpruned: set[Key] = field(default_factory=set)
    """Hub objects that stay, although their source has dropped them or is deleted."""
    warnings: list[PlanWarning] = field(default_factory=list)
    """What the planner cannot see, such as the second definition of a hub object."""
    folders: set[Path] = field(default_factory=set)
    """Where the sources' files are."""

    @property
    def unread(self) -> list[Source]:
        """Sources that should have been followed, since their repository is at hand."""
        return [s for s in self.sources.values() if s.is_at_hand and s.doubt and s.documents is None]

    def source_of(self, key: Key) -> str | None:
        return key.scope or self.origins.get(key)

    def keeps(self, key: Key) -> bool:
        """Whether an annotation says that the object stays when Git drops it."""
        return key in self.documents and is_kept(annotations_of(self.documents[key].obj))


def read_options(reading: Reading, scopes: Mapping[GroupKind, bool], capabilities: Capabilities) -> ReadOptions:
    values = tuple(reading.helm_values or ())
    return ReadOptions(
        reading.namespace,
        reading.substitute,
        values,
        reading.helm_release,
        scopes,
        with_left_out=True,
        decryption=PREVIEW,
        capabilities=capabilities,
        processes=PROCESSES,
    )


def read(paths: Sequence[str], options: ReadOptions) -> list[Document]:
    try:
        return Reader().read(paths, options)
    except InputError as error:
        raise BadManifests(error.problems) from None


def gather(
    loose: Iterable[Document], sources: Mapping[str, Source] | None = None, earlier: Inputs | None = None
) -> Inputs:
    """`loose` are of no source. `earlier` is the base of a diff."""
    inputs, earlier = Inputs(sources=sources or {}), earlier or Inputs()
    live = [source for _, source in sorted(inputs.sources.items()) if not source.is_deleted]
    written: list[tuple[Document, Source | None]] = [(d, source) for source in live for d in source.documents or ()]
    # Of two sources that define a hub object, the one that has it keeps it.
    written.sort(key=lambda pair: pair[1] is None or earlier.origins.get(pair[0].key) != pair[1].name)
    written += [(document, None) for document in loose]
    notes = [document.left_out for document, _ in written] + [source.note for source in live]
    inputs.notes = list(dict.fromkeys(filter(None, notes)))
    for document, source in written:
        if not document.left_out:
            _add(inputs, document, source)
    for key, name in earlier.origins.items():
        source = inputs.sources.get(name)
        stays = source and not source.direct and (source.is_deleted or not source.spec.prune or earlier.keeps(key))
        if stays and not key.scope and key not in inputs.documents:
            _add(inputs, earlier.documents[key], source)
            inputs.unpruned.add(key)
    _sort_out(inputs)
    return inputs


def _add(inputs: Inputs, document: Document, source: Source | None) -> None:
    key = document.key.within(source.name) if source and source.direct else document.key
    if (first := inputs.documents.get(key)) is None:
        inputs.documents[key] = document
        if source:
            inputs.origins[key] = source.name
        if document.unstable:
            fields = shorten(document.unstable, 300)
            message = f"its chart fills {fields} differently at each render; Git sync keeps what it first had"
            inputs.warnings.append(PlanWarning("UnstableRender", key, message))
    elif source or digest(first.obj) != digest(document.obj):
        other = source.key if source else f"{document.file}:{document.line}"
        advice = "; to run both, give each source a destination" if source and key.group not in NOVA_GROUPS else ""
        message = f"it belongs to GitSource {inputs.origins[key]}, and {other} defines it too{advice}"
        inputs.warnings.append(PlanWarning("Conflict", key, message))


def _sort_out(inputs: Inputs) -> None:
    policies: dict[str, dict[str, SchedulePolicy]] = {"": inputs.policies}
    profiles = [(key.scope, found.obj) for key, found in inputs.documents.items() if key.group_kind == KIND_PROFILE]
    inputs.profiles = Catalog(obj for scope, obj in profiles if not scope)
    for name, source in inputs.sources.items():
        if source.documents is not None and (spec := source.synced) and spec.destination:
            own = Catalog(obj for scope, obj in profiles if scope == name)
            inputs.scopes[name] = Scope(spec.destination, policies.setdefault(name, {}), spec.prune, own)
    for key, document in inputs.documents.items():
        if key.group_kind == POLICY:
            policies[key.scope][key.name] = SchedulePolicy.from_manifest(document.obj)
        elif key.group_kind == CLUSTER:
            inputs.clusters[key.name] = document.obj
        elif key.group not in NOVA_GROUPS:
            inputs.items[key] = in_scope(document.item, key.scope) if key.scope else document.item
