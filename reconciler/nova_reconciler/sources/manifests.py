"""Finds the objects in one file's text and checks each alone. The result depends on no other file, so it keeps."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from nova_reconciler.sources.documents import Document
from nova_reconciler.sources.errors import InputError, Problem
from nova_reconciler.sources.hooks import name_hook, unrun_hook, wave_faults
from nova_reconciler.sources.origins import Origins
from nova_reconciler.sources.sops.ciphertexts import Ciphertexts, OfStandIn, Replaced
from nova_reconciler.sources.sops.decryption import Decryption
from nova_reconciler.sources.text import CLUSTER_VARIABLE, VARIABLE
from nova_reconciler.sources.unread import RENDER_IT, ytt_line
from nova_reconciler.sources.validation.built_in.updates import update_faults
from nova_reconciler.sources.validation.checks import identity_faults, object_faults, structure_faults
from nova_reconciler.sources.validation.custom.definition import Definition
from nova_reconciler.sources.validation.faults import UNCHECKED, Fault
from nova_reconciler.sources.yaml.lines import Lines
from nova_reconciler.sources.yaml.stream import Part, parts
from nova_reconciler.sources.yaml.values import YamlError
from nova_schemas.field_path import Steps
from nova_schemas.lifecycle import unhonoured
from nova_schemas.names import UNSTABLE, VALIDATE
from nova_schemas.objects import GroupKind, Key, Obj, annotations_of, group_of, map_at

_SERVER_SET = ("uid", "resourceVersion", "managedFields", "creationTimestamp", "generation", "selfLink")
_BODY_FIELDS = frozenset(
    {
        "metadata",
        "spec",
        "data",
        "stringData",
        "binaryData",
        "type",
        "immutable",
        "rules",
        "subjects",
        "roleRef",
        "items",
    }
)
_HELM_SOURCE = re.compile(r"\s*# Source: [^/\n]+/(.+)")


@dataclass(slots=True)
class Manifest:
    """An object as written, before the rest of the input says whether it is namespaced."""

    obj: Obj
    file: str
    lines: Lines | None
    """None for a program's output, whose lines the user never sees."""
    steps: Steps
    """Where it is in its document; empty unless that is a list."""
    group_kind: GroupKind = ("", "")
    """Set once the object is known to have one."""
    origins: Origins | None = None
    encrypted: Replaced | None = None
    unstable: str = ""
    own_faults: Sequence[Fault] = ()
    """Those that show without its CRD, and that only an API server would mind."""
    _definition: Definition | None = None
    _all_faults: Sequence[Fault] | None = None
    _document: Document | None = None

    def define(self, definition: Definition | None) -> None:
        if not (definition.is_same(self._definition) if definition else self._definition is None):
            self._definition, self._all_faults = definition, None

    def faults(self, *, with_rules: bool = True) -> Sequence[Fault]:
        if annotations_of(self.obj).get(VALIDATE) == "false":
            return [UNCHECKED]
        if self._definition is None:
            return self.own_faults
        if with_rules and self._all_faults is not None:
            return self._all_faults
        faults = [found for found in self.own_faults if found.steps[0] == "metadata"]
        faults += self._definition.faults(self.obj, with_rules=with_rules)
        self._all_faults = faults if with_rules else self._all_faults
        return faults

    def update_faults(self, old: Obj, new: Obj) -> Iterable[Fault]:
        if annotations_of(self.obj).get(VALIDATE) == "false":
            return ()
        return self._definition.update_faults(old, new) if self._definition else update_faults(old, new)

    def problems(self, faults: Iterable[Fault | None]) -> list[Problem]:
        found = (self.problem(fault) for fault in faults if fault)
        return [problem for problem in found if not isinstance(problem, OfStandIn)]

    def line(self, steps: Steps = ()) -> int | None:
        return self.lines.of(self.steps + steps) if self.lines else None

    def problem(self, fault: Fault) -> Problem:
        kind, name = self.obj.get("kind"), map_at(self.obj, "metadata").get("name")
        subject = " ".join(word for word in (kind, name) if word and isinstance(word, str))
        form, cause = self.encrypted.judge(self.obj, fault) if self.encrypted else (Problem, fault.cause)
        file, line = (self.origins and self.origins.of(self.obj, fault.steps)) or (self.file, self.line(fault.steps))
        return form(file, line, f"{subject}: {cause}" if subject else cause)

    def document(self, default_namespace: str, *, namespaced: bool) -> Document:
        metadata = self.obj["metadata"]
        namespace = (metadata.get("namespace") or default_namespace) if namespaced else ""
        if self._document is None or self._document.key.namespace != namespace:
            obj = self.obj
            if metadata.get("namespace", "") != namespace or (not namespaced and "namespace" in metadata):
                obj = obj | {"metadata": metadata | {"namespace": namespace}}
                if not namespaced:
                    del obj["metadata"]["namespace"]
            has_stand_ins = bool(self.encrypted and self.encrypted.has_stand_ins)
            self._document = Document(
                obj, Key.of(obj), self.file, self.line() or 1, None, has_stand_ins, self.unstable, self
            )
        return self._document

    def caveats(self) -> list[Document]:
        annotations = map_at(self.obj, "metadata", "annotations")
        found = unhonoured(annotations) if annotations else ()
        subject = f"{self.obj['kind']} {self.obj['metadata']['name']} in {self.file}"
        return [Document.left_out_of(self.file, f"{subject} has {caveat}.") for caveat in found]

    def as_unrun_hook(self, hook: str) -> Document:
        metadata = self.obj["metadata"]
        subject = f"{self.obj.get('kind')} {metadata.get('name') or metadata.get('generateName')} in {self.file}"
        note = f"Left out {subject}, since it is not a hook for an install or upgrade ({hook})."
        return Document.left_out_of(self.file, note)


@dataclass
class Parsed:
    manifests: list[Manifest] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    left_out: list[Document] = field(default_factory=list)
    has_manifests: bool = False
    """Also true of an empty List, and of a build that made nothing: both say that there is nothing."""
    unread: str | None = None
    """The file's name, if it holds something else."""


def parse(
    text: str,
    file: str,
    *,
    generated: bool = False,
    chart: str | None = None,
    secrets: Ciphertexts | None = None,
    origins: Origins | None = None,
) -> Parsed:
    """`chart` is the name of the folder whose templates Helm's comments in the text refer to."""
    parsed, secrets = Parsed(has_manifests=generated), secrets or Ciphertexts(Decryption())
    for part in parts(text):
        if isinstance(part, YamlError):
            parsed.problems.append(Problem(file, None if generated else part.line, part.cause + _hint(text, part)))
            continue
        source = _HELM_SOURCE.match(part.text) if chart else None
        name = f"{chart}/{source[1]}".removeprefix("./") if source else file
        lines = None if generated else Lines(part)
        if not _has_objects(part.value):
            parsed.unread = file
            if cause := _why_broken(part.value, follows_object=bool(parsed.manifests)):
                parsed.problems.append(Problem(name, None if generated else part.line, cause))
            continue
        parsed.has_manifests = True
        secrets.add_document(part.value, name, None if generated else part.line)
        for steps, value in objects_in(part.value):
            manifest = Manifest(value if isinstance(value, dict) else {}, name, lines, steps, origins=origins)
            manifest.unstable = _take_unstable(manifest.obj) if generated else ""
            if hook := unrun_hook(value):
                parsed.left_out.append(manifest.as_unrun_hook(hook))
                continue
            try:
                manifest.encrypted = secrets.replace_in(manifest.obj, part.text, name, manifest.line)
            except InputError as error:
                parsed.problems += error.problems
                continue
            name_hook(value)
            if not (faults := list(identity_faults(value))):
                manifest.group_kind = group_of(value["apiVersion"]), value["kind"]
                _tidy(value["metadata"])
                faults = [*object_faults(value), *wave_faults(value)]
                manifest.own_faults = tuple(found for found in faults if found.accepted_by is not None)
                parsed.left_out += manifest.caveats()
                parsed.manifests.append(manifest)
            parsed.problems += (manifest.problem(found) for found in faults if found.accepted_by is None)
    if parsed.has_manifests and not generated and (line := ytt_line(text)):
        return Parsed(problems=[Problem(file, line, f"this is a template for ytt, {RENDER_IT}")])
    return parsed


def structure_problems(part: Part, file: str) -> Iterator[Problem]:
    """For kustomize's resources and patches: it drops a value of the wrong type, and its output shows no fault."""
    lines = Lines(part)
    for steps, value in objects_in(part.value):
        if isinstance(value, dict):
            yield from map(Manifest(value, file, lines, steps).problem, structure_faults(value))


def _has_objects(value: Any) -> bool:
    if isinstance(value, list):
        return any(isinstance(item, dict) and {"apiVersion", "kind", "metadata"} <= item.keys() for item in value)
    return isinstance(value, dict) and ("apiVersion" in value or "kind" in value)


def _why_broken(value: Any, *, follows_object: bool) -> str | None:
    """Other YAML is skipped, but a manifest that a typo has made into other YAML must not be."""
    if isinstance(value, str) and re.match(r"(?:apiVersion|kind):\S", value):
        return "this document is one string; put a space after each colon"
    if isinstance(value, dict) and {"apiversion", "kind", "metadata"} <= {key.lower() for key in value}:
        return "apiVersion and kind are case-sensitive"
    if isinstance(value, dict) and follows_object and value and value.keys() <= _BODY_FIELDS:
        return f"{next(iter(value))} belongs to no object; remove the --- above it, or add apiVersion and kind"
    return None


def objects_in(value: Any) -> Iterator[tuple[Steps, Any]]:
    if isinstance(value, dict):
        yield from _expand(value, ())
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _expand(item, (index,))


def _expand(value: Any, steps: Steps) -> Iterator[tuple[Steps, Any]]:
    kind = value.get("kind") if isinstance(value, dict) else None
    is_list = isinstance(kind, str) and kind.endswith("List") and "items" in value
    if not is_list or not isinstance(value["items"], list | None):
        yield steps, value
        return
    for index, item in enumerate(value["items"] or []):
        # The API server leaves the type off the items of a PodList and its like.
        if kind != "List" and isinstance(item, dict) and "kind" not in item and "apiVersion" not in item:
            item = {"apiVersion": value.get("apiVersion"), "kind": value["kind"].removesuffix("List")} | item
        yield from _expand(item, (*steps, "items", index))


def _take_unstable(obj: Obj) -> str:
    annotations = map_at(obj, "metadata", "annotations")
    if (fields := str(annotations.pop(UNSTABLE, ""))) and not annotations:
        del obj["metadata"]["annotations"]
    return fields


def _tidy(metadata: Obj) -> None:
    for name in _SERVER_SET:
        metadata.pop(name, None)
    for name in ("labels", "annotations"):
        values = metadata.get(name)
        if values is None:
            metadata.pop(name, None)
        elif isinstance(values, dict) and None in values.values():
            metadata[name] = {key: "" if value is None else value for key, value in values.items()}


def _hint(text: str, error: YamlError) -> str:
    """An unset `${NAME}` inside brackets is a syntax error, and the likeliest cause of one on its line."""
    line = "".join(text.split("\n", error.line)[error.line - 1 :][:1]) if "${" in text else ""
    if not (found := VARIABLE.search(line)):
        in_brackets = CLUSTER_VARIABLE in line and "expected ','" in error.cause
        return f"; between brackets, quote a value that has a {CLUSTER_VARIABLE}...}}" if in_brackets else ""
    return f"; {'a ${...} on this line' if 'Secret' in text else found[0]} was given no value"
