"""A hub on `onprem` and an agent on each of two real nodes, installed and used as the manual says."""

import json
import os
import subprocess
import sys
from pathlib import Path

from nova_reconciler.binaries import binary
from nova_schemas.objects import dig
from tests import builders
from tests.e2e.harness import Api, eventually
from tests.real import images, nodes
from tests.real.debian import etcd_programs

PATIENCE = 240
HOME = Path("/var/tmp/home")
HUB_KUBECONFIG = HOME / ".nova/nova/nova-kubeconfig"
# Nine pods must fit a node of two cores, beside the workloads.
_SMALL = {"resources": {"requests": {"cpu": "20m"}}}
HUB_VALUES = {
    "image": {"repository": images.NOVA, "tag": images.CURRENT},
    "etcd": _SMALL,
    "apiserver": _SMALL,
    "controllerManager": _SMALL,
    "scheduler": _SMALL | {"extraArgs": ["--lost-after=1m"]},
}


def soon(probe):
    return eventually(probe, PATIENCE)


class RealFleet:
    def __init__(self):
        nodes.connect()
        self.onprem, self.cloud = self.nodes = nodes.Node("onprem", 1), nodes.Node("cloud", 2)
        for node in self.nodes:
            node.start()
        shared = (f"{images.APP}:1", f"{images.AGENT}:{images.CURRENT}")
        self.onprem.wait(*shared, f"{images.NOVA}:{images.CURRENT}", *images.CONTROL_PLANE_IMAGES)
        self.cloud.wait(*shared)
        self._hub = None

    @property
    def hub(self):
        self._hub = self._hub or Api(HUB_KUBECONFIG)
        return self._hub

    def shell(self, script, *, on=None, code=0):
        """Runs bash in the home folder. `on` is a node, and else kubectl and novactl speak to the hub."""
        programs = (Path(sys.executable).parent, binary("kubectl").parent, etcd_programs())
        env = os.environ | {
            "PATH": os.pathsep.join([*map(str, programs), os.environ["PATH"]]),
            "KUBECONFIG": str(on.kubeconfig if on else HUB_KUBECONFIG),
        }
        done = subprocess.run(["bash", "-ec", script], env=env, cwd=HOME, capture_output=True, text=True, timeout=900)
        said = done.stdout + done.stderr
        assert "Traceback" not in said and code in (None, done.returncode), f"exit {done.returncode}: {said}"
        return said

    def write_values(self, **more):
        (HOME / "hub.yaml").write_text(json.dumps(HUB_VALUES | more))

    def install_hub(self, **more):
        self.write_values(**more)
        self.shell("novactl install control-plane nova --values hub.yaml", on=self.onprem)
        self.forget_hub()

    def install_agent(self, node):
        image = f"--image-repository {images.AGENT} --image-tag {images.CURRENT}"
        self.shell(f"novactl install agent {node.name} {image}", on=node)

    def forget_hub(self):
        """Its certificates may be new."""
        if self._hub:
            self._hub.close()
        self._hub = None

    def pods(self, namespace, app=None):
        """The UIDs and restarts of the pods on each node."""
        selector = {"labelSelector": f"app={app}"} if app else {}
        found = {node.name: node.api.list("Pod", namespace, **selector) for node in self.nodes}
        return {name: {pod["metadata"]["uid"]: restarts(pod) for pod in pods} for name, pods in found.items() if pods}


def restarts(pod):
    return sum(container["restartCount"] for container in dig(pod, "status", "containerStatuses") or ())


def app(name, namespace, replicas=1, *, version="1", behaviour="serve", main=None, **options):
    """A workload that runs `app/server.py`."""
    ready = {"readinessProbe": {"tcpSocket": {"port": 8080}, "periodSeconds": 1}}
    main = {"image": f"{images.APP}:1", "args": [behaviour], **ready, **(main or {})}
    return builders.deployment(
        name, replicas, "10m", namespace=namespace, env={"VERSION": version}, main=main, **options
    )


def service(name, namespace, port=80, **metadata):
    return builders.service(name, namespace=namespace, spec={"ports": [{"port": port, "targetPort": 8080}]}, **metadata)
