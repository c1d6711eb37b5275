"""Kubernetes objects stay plain dicts; this gives them an identity and safe accessors."""

import hashlib
from typing import Any, NamedTuple, Self

import orjson

Obj = dict[str, Any]
GroupKind = tuple[str, str]
# Well within what a packed list can carry.
DEEPEST = 150


class Key(NamedTuple):
    """What makes two manifests the same object. The namespace is empty for cluster-scoped kinds."""

    namespace: str
    name: str
    kind: str
    group: str = ""

    @classmethod
    def of(cls, obj: Obj) -> Self:
        metadata = obj["metadata"]
        return cls(metadata.get("namespace") or "", metadata["name"], obj["kind"], group_of(obj["apiVersion"]))

    @classmethod
    def cluster_scoped(cls, kind: GroupKind, name: str) -> Self:
        return cls("", name, kind[1], kind[0])

    @property
    def group_kind(self) -> GroupKind:
        return self.group, self.kind

    @property
    def scope(self) -> str:
        """The direct source that defines the object. It is empty for the hub, and on a cluster."""
        return ""

    @property
    def plain(self) -> "Key":
        """As a cluster knows the object."""
        return self

    def within(self, scope: str) -> "Key":
        return ScopedKey(*self[:4], scope) if scope else self.plain

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


class ScopedKey(Key):
    """An object of a direct source. It is never stored: every format has the plain key, and the scope beside it."""

    __slots__ = ()

    def __new__(cls, namespace: str, name: str, kind: str, group: str, scope: str) -> Self:
        return tuple.__new__(cls, (namespace, name, kind, group, scope))

    @property
    def scope(self) -> str:
        return self[-1]

    @property
    def plain(self) -> Key:
        return tuple.__new__(Key, self[:4])

    def _replace(self, **fields: str) -> Key:  # type: ignore[override]
        return self.plain._replace(**fields).within(self.scope)

    def __repr__(self) -> str:
        return f"{self.plain!r}.within({self.scope!r})"

    def __str__(self) -> str:
        return f"{self.plain} of {self.scope}"


NAMESPACE: GroupKind = ("", "Namespace")
SECRET: GroupKind = ("", "Secret")
SERVICE: GroupKind = ("", "Service")
POD: GroupKind = ("", "Pod")
PVC: GroupKind = ("", "PersistentVolumeClaim")
JOB: GroupKind = ("batch", "Job")
CRON_JOB: GroupKind = ("batch", "CronJob")
DEPLOYMENT: GroupKind = ("apps", "Deployment")
CRD: GroupKind = ("apiextensions.k8s.io", "CustomResourceDefinition")
# Deleting one of these deletes other objects, or data.
CONTAINERS: tuple[GroupKind, ...] = (NAMESPACE, CRD)
VOLUMES: tuple[GroupKind, ...] = (PVC, ("", "PersistentVolume"))


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


def dig(value: Any, *path: str) -> Any:
    """The value at a path of map keys, or None where the path leaves the maps."""
    for step in path:
        if not isinstance(value, dict):
            return None
        value = value.get(step)
    return value


# These two are the planner's most frequent calls, so they do not go through `dig`.
def map_at(value: Any, *path: str) -> Obj:
    for step in path:
        if not isinstance(value, dict):
            return {}
        value = value.get(step)
    return value if isinstance(value, dict) else {}


def maps_at(value: Any, *path: str) -> list[Obj]:
    for step in path:
        if not isinstance(value, dict):
            return []
        value = value.get(step)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def labels_of(obj: Obj) -> dict[str, str]:
    return map_at(obj, "metadata", "labels")


def annotations_of(obj: Obj) -> dict[str, str]:
    return map_at(obj, "metadata", "annotations")


def controller_of(obj: Obj) -> Obj | None:
    """The owner reference that controls an object."""
    references = maps_at(obj, "metadata", "ownerReferences")
    return next((ref for ref in references if ref.get("controller")), None) if references else None


def condition(status: Obj | None, kind: str) -> Obj:
    """One of a status's conditions; empty when absent."""
    return next((found for found in maps_at(status, "conditions") if found.get("type") == kind), {})


def is_true(status: Obj | None, kind: str) -> bool:
    return condition(status, kind).get("status") == "True"


def clone(obj: Obj) -> Obj:
    """A deep copy that also separates the parts which YAML aliases made shared."""
    copy: Obj = orjson.loads(orjson.dumps(obj))
    return copy


def digest(value: Any) -> str:
    """A short fingerprint of JSON content, whatever the order of its keys."""
    encoded = orjson.dumps(value, option=orjson.OPT_SORT_KEYS, default=list)
    return hashlib.blake2b(encoded, digest_size=8).hexdigest()


def is_deeper_than(value: Any, levels: int) -> bool:
    """The API server stores deeper nesting than JSON libraries write or read."""
    layer = [value] if isinstance(value, dict | list) else []
    for _ in range(levels):
        layer = [
            child
            for node in layer
            for child in (node.values() if isinstance(node, dict) else node)
            if isinstance(child, dict | list)
        ]
        if not layer:
            return False
    return True


def without_deep_status(obj: Obj) -> Obj:
    return obj | {"status": {}} if is_deeper_than(map_at(obj, "status"), DEEPEST) else obj
