"""An API server in memory, with what Nova's decisions depend on of its behaviour, and a way to reach it."""

import asyncio
import itertools
import time
from collections import defaultdict
from urllib.parse import unquote

from nova_kube.client import Client
from nova_kube.errors import Unreachable, api_error
from nova_kube.resources import Resource, stored_resource
from nova_schemas.kinds import CLUSTER_SCOPED
from nova_schemas.objects import CRD, NAMESPACE, Key, clone, dig, group_of, labels_of
from nova_schemas.times import format_time

BUILT_IN = {
    "v1": "Namespace Node Pod ConfigMap Secret Service PersistentVolumeClaim Event ResourceQuota LimitRange",
    "apps/v1": "Deployment StatefulSet",
    "batch/v1": "Job CronJob",
    "coordination.k8s.io/v1": "Lease",
    "rbac.authorization.k8s.io/v1": "Role RoleBinding ClusterRole ClusterRoleBinding",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "apiregistration.k8s.io/v1": "APIService",
}


def _merged(old, change):
    if not isinstance(change, dict):
        return change
    result = dict(old) if isinstance(old, dict) else {}
    for name, value in change.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = _merged(result.get(name), value)
    return result


def _json_patched(obj, operations):
    obj = clone(obj)
    for operation in operations:
        *parents, last = operation["path"][1:].split("/")
        parent = obj
        for step in parents:
            parent = parent.setdefault(step, {})
        if operation["op"] == "test":
            if parent.get(last) != operation["value"]:
                raise api_error(422, "the test failed")
        elif operation.get("value") is None:
            parent.pop(last, None)
        else:
            parent[last] = operation["value"]
    return obj


def _fields(value):
    return {f"f:{name}": _fields(below) for name, below in value.items()} if isinstance(value, dict) else {}


def _selects(selectors, obj):
    if selectors.get("fieldSelector", "").startswith("status.phase!="):
        return dig(obj, "status", "phase") not in ("Succeeded", "Failed")
    name, _, value = selectors.get("fieldSelector", "").partition("=")
    if name and dig(obj, *name.split(".")) != value:
        return False
    name, _, value = selectors.get("labelSelector", "").partition("=")
    return not name or labels_of(obj).get(name) == value


def _aggregated(resource):
    scope = "Namespaced" if resource.namespaced else "Cluster"
    served = {"responseKind": {"kind": resource.kind}, "scope": scope, "verbs": ["patch"]}
    return {"metadata": {"name": group_of(resource.api_version)}, "versions": [{"resources": [served]}]}


class ApiServer:
    """`observer(server, key, old, new)` hears of every change. Stored objects are replaced, never changed."""

    def __init__(self, name, observer):
        self.name, self._observer = name, observer
        self.objects = defaultdict(dict)
        self.resources = {}
        self.running = asyncio.Event()
        """Clear while the server stalls."""
        self.running.set()
        self.version, self.starts = 1, 0
        self._uids = itertools.count()
        self._watches = defaultdict(list)
        self._history = defaultdict(list)
        for version, kinds in BUILT_IN.items():
            for kind in kinds.split():
                namespaced = (group_of(version), kind) not in CLUSTER_SCOPED
                self.serve(Resource(version, kind, f"{kind.lower()}s", namespaced))

    def serve(self, resource):
        self.resources[resource.api_version, resource.plural] = resource

    def get(self, key):
        return self.objects[key.kind].get(key)

    def all(self):
        return [item for objects in self.objects.values() for item in objects.items()]

    def ever(self, kind):
        return [new for _, _, new in self._history[kind] if new]

    def store(self, obj):
        key = Key.of(obj)
        old = self.get(key)
        if old is None:
            given = {"uid": f"{self.name}-{next(self._uids)}", "generation": 1}
            given["creationTimestamp"] = format_time(time.time())
            if key.group_kind == CRD:
                self.serve(stored_resource(obj))
                obj = obj | {"status": {"conditions": [{"type": "Established", "status": "True"}]}}
        elif obj == old:
            return old
        else:
            given = {"generation": old["metadata"]["generation"] + (obj.get("spec") != old.get("spec"))}
        self.version += 1
        new = obj | {"metadata": obj["metadata"] | given | {"resourceVersion": str(self.version)}}
        self.objects[key.kind][key] = new
        self._publish(key, old, new)
        return new

    def change(self, key, change):
        return self.store(_merged(self.get(key), change))

    def remove(self, key):
        """A Namespace or a CRD takes its contents along. Other dependents are the garbage collector's."""
        obj = self.get(key)
        if key.group_kind in (NAMESPACE, CRD):
            defined = dig(obj, "spec", "names", "kind")
            for other, _ in self.all():
                if other.kind == defined or (key.group_kind == NAMESPACE and other.namespace == key.name):
                    self.remove(other)
            self.resources = {path: r for path, r in self.resources.items() if r.kind != defined}
        self.version += 1
        self._publish(key, self.objects[key.kind].pop(key), None)

    def backup(self):
        return self.version, {kind: dict(objects) for kind, objects in self.objects.items()}, dict(self.resources)

    def restore(self, backup):
        self.version, objects, resources = backup
        self.objects, self.resources = defaultdict(dict, {k: dict(v) for k, v in objects.items()}), dict(resources)
        self.starts += 1
        self._history.clear()
        self.break_watches()

    def break_watches(self):
        for events in itertools.chain(*self._watches.values()):
            events.put_nowait(None)

    def _publish(self, key, old, new):
        self._history[key.kind].append(event := (self.version, old, new))
        for events in self._watches[key.kind]:
            events.put_nowait(event)
        self._observer(self, key, old, new)

    def subscribe(self, kind, after):
        events = asyncio.Queue()
        for event in self._history[kind] if after <= self.version else [None]:
            if event is None or event[0] > after:
                events.put_nowait(event)
        self._watches[kind].append(events)
        return events

    def unsubscribe(self, kind, events):
        self._watches[kind].remove(events)

    def handle(self, method, path, body, params, content_type):
        parts = [unquote(part) for part in path.split("/")[1:]]
        if parts == ["version"]:
            return {"gitVersion": "v1.34.0"}
        if parts == ["apis"]:
            versions = sorted({version for version, _ in self.resources} - {"v1"})
            groups = [{"name": group_of(v), "versions": [{"groupVersion": v}]} for v in versions]
            # The plain form of discovery and the aggregated one, in one reply.
            return {
                "groups": groups,
                "items": [_aggregated(r) for r in self.resources.values() if r.api_version != "v1"],
            }
        version, rest = ("v1", parts[2:]) if parts[0] == "api" else ("/".join(parts[1:3]), parts[3:])
        if not rest:
            served = [r for r in self.resources.values() if r.api_version == version]
            described = [{"name": r.plural, "kind": r.kind, "namespaced": r.namespaced} for r in served]
            return {"resources": [entry | {"verbs": ["watch"]} for entry in described]}
        namespace, rest = (rest[1], rest[2:]) if rest[0] == "namespaces" and len(rest) > 2 else ("", rest)
        if (resource := self.resources.get((version, rest[0]))) is None:
            raise api_error(404, "the server could not find the requested resource")
        if method == "GET" and len(rest) == 1:
            found = self.objects[resource.kind].items()
            items = [obj for key, obj in found if namespace in ("", key.namespace) and _selects(params, obj)]
            return {"items": items, "metadata": {"resourceVersion": str(self.version)}}
        name = body["metadata"]["name"] if method == "POST" else rest[1]
        key = Key(namespace, name, resource.kind, group_of(version))
        if method == "POST" or "apply" in content_type:
            return self._write(key, body, params, is_apply=method != "POST")
        if (old := self.get(key)) is None:
            raise api_error(404, f"{key} not found")
        if method == "DELETE":
            self._require(old, body.get("preconditions", {}))
            self._delete(key, old, body["propagationPolicy"])
        elif method == "PATCH":
            new = _json_patched(old, body) if isinstance(body, list) else _merged(old, body)
            self._require(old, new["metadata"])
            return self.store(new)
        return old

    def _require(self, old, wanted):
        for field in ("uid", "resourceVersion"):
            if wanted.get(field, old["metadata"][field]) != old["metadata"][field]:
                raise api_error(409, f"the {field} has changed")

    def _delete(self, key, old, propagation):
        if propagation != "Foreground":
            self.remove(key)
        elif "deletionTimestamp" not in old["metadata"]:
            deleting = {"deletionTimestamp": format_time(time.time()), "finalizers": ["foregroundDeletion"]}
            self.change(key, {"metadata": deleting})

    def _write(self, key, body, params, is_apply):
        old, metadata = self.get(key), body["metadata"]
        if old and not is_apply:
            raise api_error(409, f"{key} already exists")
        if old:
            self._require(old, metadata)
            if old.get("immutable") and old["data"] != body["data"]:
                raise api_error(422, "data: Forbidden: field is immutable")
        elif "uid" in metadata:
            raise api_error(409, f"{key} is gone")
        elif key.namespace and not self.get(Key("", key.namespace, "Namespace")):
            raise api_error(404, f"namespace {key.namespace} not found")
        content = {field: value for field, value in body.items() if field not in ("apiVersion", "kind", "metadata")}
        labelled = {field: metadata[field] for field in ("labels", "annotations") if field in metadata}
        if key.group_kind == NAMESPACE and not is_apply:
            labelled = {"labels": {"kubernetes.io/metadata.name": key.name}}
        fields = _fields(content | {"metadata": labelled})
        if not is_apply and "labels" in labelled:
            fields["f:metadata"]["f:labels"]["."] = {}
        operation = "Apply" if is_apply else "Update"
        managers = [{"manager": params["fieldManager"], "operation": operation, "fieldsV1": fields}]
        kept = {f: value for f, value in (old or body)["metadata"].items() if f not in ("labels", "annotations")}
        new = body | {"metadata": kept | labelled | {"managedFields": managers}}
        if old and key.kind == "Lease":
            new["spec"] = old["spec"] | body["spec"]
        if old and "status" in old:
            new["status"] = old["status"]
        return new if "dryRun" in params else self.store(new)


class Link:
    """The network between one program and one server."""

    def __init__(self, rng):
        self.is_cut, self.is_flaky, self._rng = False, False, rng

    async def cross(self):
        """Most messages take a moment. On a flaky link some are seconds late, or lost."""
        chance = self._rng.random() if self.is_flaky else 1
        await asyncio.sleep(self._rng.uniform(0, 6) if chance < 0.2 else 0.002)
        if self.is_cut or 0.2 < chance < 0.28:
            raise Unreachable("the connection was lost")


class Connection(Client):
    def __init__(self, server, link, manager):
        super().__init__(manager=manager)
        self._server, self._link = server, link

    async def request(self, method, path, body=None, *, params=None, content_type="", accept=""):
        await self._link.cross()
        await self._server.running.wait()
        starts = self._server.starts
        reply = clone(self._server.handle(method, path, clone(body), params or {}, content_type))
        if self._link.is_flaky or self._link.is_cut:
            # A lost reply makes the writer repeat what has already happened.
            await self._link.cross()
        if starts != self._server.starts:
            raise Unreachable("the server was restarted")
        return reply

    async def watch(self, resource, version, seconds, namespace="", **selectors):
        await self._link.cross()
        events, ends = self._server.subscribe(resource.kind, int(version)), time.monotonic() + seconds
        timer = asyncio.get_running_loop().call_later(seconds, events.put_nowait, None)
        try:
            while event := await events.get():
                number, old, new = event
                was, now = (o and namespace in ("", Key.of(o).namespace) and _selects(selectors, o) for o in (old, new))
                if was or now:
                    await self._link.cross()
                    obj = clone(new or old)
                    obj["metadata"]["resourceVersion"] = str(number)
                    yield "MODIFIED" if now else "DELETED", obj
            if time.monotonic() < ends:
                raise Unreachable("the watch was broken")
        finally:
            timer.cancel()
            self._server.unsubscribe(resource.kind, events)
