"""Blocking access to the sandbox's real API servers, as a user has it."""

import asyncio
import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

from nova_kube.client import Client
from nova_kube.discovery import Discovery
from nova_kube.errors import KubeError, UnknownKind
from nova_reconciler.binaries import binary
from nova_reconciler.hub.schedules import ScheduleStore
from nova_schemas.names import NAME_LABEL, PIN, SPREAD_ONTO
from nova_schemas.objects import Key, dig
from tests import builders

ROOT = Path(__file__).parents[2]
PATIENCE = float(os.environ.get("NOVA_TEST_PATIENCE", 60))
OLDER_KUBERNETES = os.environ.get("NOVA_SANDBOX_KUBERNETES")
ONPREM, CLOUD = {PIN: "onprem"}, {PIN: "cloud"}
BOTH = {SPREAD_ONTO: "onprem,cloud::Duplicate"}
_VERSIONS = {
    "apps/v1": "Deployment ReplicaSet StatefulSet DaemonSet",
    "batch/v1": "Job CronJob",
    "autoscaling/v2": "HorizontalPodAutoscaler",
    "networking.k8s.io/v1": "Ingress",
    "rbac.authorization.k8s.io/v1": "ClusterRole",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
    "policy.elotl.co/v1alpha1": "SchedulePolicy ScheduleGroup",
    "cluster.elotl.co/v1alpha1": "Cluster",
    "nova.elotl.co/v1alpha1": "GitSource Schedule",
}
_LOOP = asyncio.new_event_loop()
threading.Thread(target=_LOOP.run_forever, daemon=True).start()


def run(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _LOOP).result()


def eventually(probe, timeout=PATIENCE):
    """Polls until the probe's result is true, and returns it. A failed assertion or an absent field means not yet."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if result := probe():
                return result
            raise AssertionError(f"still {result!r} after {timeout} s")
        except (AssertionError, AttributeError, KeyError, TypeError, KubeError):
            if time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def as_yaml(*objects):
    return "".join(f"---\n{json.dumps(obj, indent=1)}\n" for obj in objects)


def ref(kind, name="", namespace=""):
    """Enough of a manifest to name an object."""
    version = next((version for version, kinds in _VERSIONS.items() if kind in kinds.split()), "v1")
    return builders.manifest(kind, name or "any", version, namespace=namespace)


class Api:
    """One API server. Objects are named by a manifest; see `ref`."""

    def __init__(self, kubeconfig, manager="tester"):
        self.client = run(Client(kubeconfig, manager=manager).__aenter__())
        self._discovery = Discovery(self.client)

    def close(self):
        run(self.client.__aexit__())

    def resource(self, obj):
        return run(self._discovery.resource(obj["apiVersion"], obj["kind"]))

    def get(self, obj):
        """None if it is absent."""
        key = Key.of(obj)
        with contextlib.suppress(UnknownKind):
            return run(self.client.find(self.resource(obj), key.name, key.namespace))

    def field(self, obj, *path):
        return dig(self.get(obj), *path)

    def uid(self, obj):
        return self.field(obj, "metadata", "uid")

    def ready(self, obj):
        return self.field(obj, "status", "readyReplicas") or 0

    def list(self, kind, namespace="", **selectors):
        return run(self.client.list_all(self.resource(ref(kind)), namespace, **selectors))

    def apply(self, *objects):
        return [run(self.client.apply(self.resource(obj), obj)) for obj in objects][-1]

    def create(self, obj):
        return run(self.client.create(self.resource(obj), obj))

    def patch(self, obj, change, subresource=""):
        key = Key.of(obj)
        return run(self.client.patch(self.resource(obj), key.name, change, key.namespace, subresource=subresource))

    def delete(self, *objects, **options):
        for obj in objects:
            key = Key.of(obj)
            with contextlib.suppress(UnknownKind):
                run(self.client.delete(self.resource(obj), key.name, key.namespace, **options))

    def events(self, obj):
        """The latest message for each reason."""
        key = Key.of(obj)
        selector = f"involvedObject.name={key.name},involvedObject.kind={key.kind}"
        found = self.list("Event", key.namespace or "default", fieldSelector=selector)
        return {event["reason"]: event["message"] for event in sorted(found, key=lambda event: event["lastTimestamp"])}

    @contextlib.contextmanager
    def watching(self, obj, seen):
        """Calls `seen(event type, object)` for every change to that kind in that namespace."""
        resource, namespace = self.resource(obj), Key.of(obj).namespace
        present, version = run(self.client.list_at(resource, namespace))
        for found in present:
            seen("ADDED", found)

        async def follow():
            async for kind, found in self.client.watch(resource, version, 600, namespace):
                if kind != "BOOKMARK":
                    seen(kind, found)

        task = asyncio.run_coroutine_threadsafe(follow(), _LOOP)
        try:
            yield
            assert not task.done(), "the watch ended early"
        finally:
            task.cancel()


class Fleet:
    """The sandbox, with the hub as `hub` and the clusters as `onprem` and `cloud`."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.hub, self.onprem, self.cloud = (Api(sandbox.kubeconfig(name)) for name in ("nova", "onprem", "cloud"))
        self.clusters = {"onprem": self.onprem, "cloud": self.cloud}

    def tool(self, program, *arguments, code=0, context="nova", stdin=None, cwd=None):
        """Runs novactl, kubectl, helm or flux. `code=None` accepts any exit."""
        path = Path(sys.executable).with_name(program) if program == "novactl" else binary(program)
        scratch = {
            f"HELM_{kind}_HOME": str(self.sandbox.directory / ".sandbox" / "helm")
            for kind in ("CACHE", "CONFIG", "DATA")
        }
        env = os.environ | scratch | {"KUBECONFIG": str(self.sandbox.kubeconfig(context))}
        done = subprocess.run(
            [path, *map(str, arguments)], env=env, input=stdin, cwd=cwd, capture_output=True, text=True, timeout=300
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), f"exit {done.returncode}: {done.stdout}{done.stderr}"
        return done

    def novactl(self, *arguments, code=0):
        return self.tool("novactl", *arguments, code=code)

    def standing(self):
        """What the Schedules hold: by key, then by cluster."""
        store = ScheduleStore(self.hub.client)
        run(store.load())
        return {key: here for key, here in store.standing.items() if not all(s.is_only_a_record for s in here.values())}

    def outcome(self, obj, cluster):
        """The agent's report on the entry's present revision, or None."""
        found = self.standing().get(Key.of(obj), {}).get(cluster)
        return found and found.current

    def where(self, obj):
        """The clusters that have the object, each with its replicas."""
        found = {name: api.get(obj) for name, api in self.clusters.items()}
        return {name: dig(copy, "spec", "replicas") for name, copy in found.items() if copy}

    def readiness(self, cluster):
        conditions = self.hub.field(ref("Cluster", cluster), "status", "conditions") or []
        return next((condition["reason"] for condition in conditions if condition["type"] == "Ready"), None)

    def restart(self, process, *flags):
        self.sandbox.kill(process)
        self.sandbox.start(process, flags)

    def round_trip(self, *clusters):
        """Returns once the scheduler and agents have dealt with a change made after this call began."""
        stamp = str(time.time_ns())
        marker = builders.config_map("round-trip", {"stamp": stamp}, annotations=BOTH)
        self.hub.apply(marker)
        for name in clusters or self.clusters:
            eventually(lambda api=self.clusters[name]: api.field(marker, "data", "stamp") == stamp)
            eventually(lambda name=name: self.outcome(marker, name))


class Space:
    """One test's namespace on the hub. Whatever the test leaves there, or passes to `own`, is removed afterwards."""

    def __init__(self, fleet, name):
        self.fleet, self.name, self.owned = fleet, name, []
        fleet.hub.apply(ref("Namespace", name))

    def __call__(self, build, *arguments, **options):
        """Calls a builder with this namespace."""
        return build(*arguments, namespace=self.name, **options)

    def own(self, obj):
        """For a cluster-scoped object."""
        self.owned.append(obj)
        return obj

    def policy(self, suffix="p", **options):
        selector = {"matchLabels": {NAME_LABEL: self.name}}
        return self.own(builders.policy(f"{self.name}-{suffix}", namespaceSelector=selector, **options))

    def source(self, url, suffix="git", **spec):
        spec = {"url": str(url), "interval": "200ms", "targetNamespace": self.name, **spec}
        source = ref("GitSource", f"{self.name}-{suffix}") | {"spec": spec}
        self.owned.insert(0, source)
        self.fleet.hub.apply(source)
        return source

    def synced(self, source, commit, reason="RolledOut"):
        """Waits until the source's Ready condition has that reason for that commit, and returns its status."""

        def status():
            found = self.fleet.hub.field(source, "status") or {}
            ready = next((c for c in found.get("conditions", ()) if c["type"] == "Ready"), {})
            assert (found.get("attemptedCommit"), ready.get("reason")) == (commit, reason), ready
            return found

        return eventually(status)

    def crd(self, kind="Widget", **metadata):
        """A CRD of this test's own group, whose objects may have any spec and status."""
        group, plural = f"{self.name}.example.com", f"{kind.lower()}s"
        anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        version = {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}}
        version["schema"] = {
            "openAPIV3Schema": {"type": "object", "properties": {"spec": anything, "status": anything}}
        }
        spec = {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]}
        api = "apiextensions.k8s.io/v1"
        return self.own(
            builders.manifest(
                "CustomResourceDefinition", f"{plural}.{group}", api, namespace=None, spec=spec, **metadata
            )
        )

    def custom(self, kind="Widget", name="one", **fields):
        return builders.manifest(kind, name, f"{self.name}.example.com/v1", namespace=self.name, **fields)

    def clear(self):
        fleet, hub = self.fleet, self.fleet.hub

        def is_empty():
            copies = [s for key, here in fleet.standing().items() if key.name != "round-trip" for s in here.values()]
            left = [copy.entry for copy in copies]
            for entry in left:
                named = builders.manifest(
                    entry.key.kind, entry.key.name, entry.manifest["apiVersion"], namespace=entry.key.namespace
                )
                for api in fleet.clusters.values() if entry.is_stray else (hub,):
                    api.delete(named)
            assert not left, [(str(c.entry.key), c.entry.action, c.outcome and c.outcome.message) for c in copies]
            return True

        hub.delete(*(obj for obj in self.owned if obj["kind"] == "GitSource"))
        # Pending objects too, which would otherwise arrive later.
        for kind in ("Deployment", "StatefulSet", "Job"):
            hub.delete(*hub.list(kind, self.name))
        hub.delete(*self.owned, ref("Namespace", self.name))
        eventually(is_empty)
        for api in fleet.clusters.values():
            api.delete(
                ref("Namespace", self.name), *(obj for obj in self.owned if obj["kind"] == "CustomResourceDefinition")
            )
            api.delete(*api.list("Deployment", self.name))
            eventually(lambda api=api: not api.list("Pod", self.name))
