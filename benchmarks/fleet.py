"""What one hub costs with 1,000 agents, and whether it outlives its own outages without a false failover."""

import asyncio
import resource
import subprocess
import time
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from benchmarks.rig import Meter, View, bare_sandbox, duplicating, seconds, viewing
from benchmarks.stand_ins import HEARTBEAT, stand_in_agents
from nova_kube.client import Client
from nova_kube.discovery import Discovery
from nova_kube.nova_resources import CLUSTERS
from nova_kube.resources import DEPLOYMENTS
from nova_kube.tasks import persist
from nova_reconciler.binaries import binary
from nova_reconciler.sources.yaml.codec import load_all
from nova_schemas.cluster import LOST, SILENT
from nova_schemas.names import NAME_LABEL
from nova_schemas.objects import Obj, condition, dig
from novactl.sandbox.sandbox import ClusterShape, Sandbox

_NAMES = [f"edge-{number:03}" for number in range(1000)]
_HUB = ("etcd-nova", "apiserver-nova", "controller-manager-nova", "scheduler")
_STORE = Path(__file__).parents[1] / "examples/retail-store/manifests"
_WINDOW = 60


def _requests(sandbox: Sandbox) -> float:
    command = [str(binary("kubectl")), f"--kubeconfig={sandbox.kubeconfig('nova')}", "get", "--raw", "/metrics"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    counters = "\n".join(line for line in lines if line.startswith("apiserver_request_total"))
    return sum(sample.value for family in text_string_to_metric_families(counters) for sample in family.samples)


async def _at_rest(sandbox: Sandbox) -> dict[str, float]:
    await asyncio.sleep(2 * HEARTBEAT)
    whole, scheduler = Meter(sandbox, _HUB), Meter(sandbox, ["scheduler"])
    before, started = await asyncio.to_thread(_requests, sandbox), time.perf_counter()
    cores, scheduler_cores = await asyncio.gather(whole.cores(_WINDOW), scheduler.cores(_WINDOW))
    requests = await asyncio.to_thread(_requests, sandbox) - before
    return {
        "rest_cores": cores,
        "rest_scheduler_cores": scheduler_cores,
        "rest_mib": whole.megabytes() * 1e6 / 2**20,
        "rest_scheduler_mib": scheduler.megabytes() * 1e6 / 2**20,
        "rest_requests_per_s": requests / (time.perf_counter() - started),
    }


def _is_rolled_out(obj: Obj) -> int | None:
    generation: int = obj["metadata"]["generation"]
    is_ready = dig(obj, "status", "readyReplicas") == obj["spec"]["replicas"]
    return generation if is_ready and dig(obj, "status", "observedGeneration") == generation else None


class Store:
    """The retail store, on every cluster."""

    def __init__(self, hub: Client, healthy: View) -> None:
        documents = [obj for file in sorted(_STORE.glob("*.yaml")) for obj in load_all(file.read_text())]
        objects = (obj for obj in documents if obj["kind"] != "SchedulePolicy")
        self._objects = sorted(objects, key=lambda obj: obj["kind"] != "Namespace")
        self._deployments = [obj for obj in self._objects if obj["kind"] == "Deployment"]
        self._hub, self._healthy = hub, healthy

    async def deliver(self) -> None:
        edges = {"matchExpressions": [{"key": NAME_LABEL, "operator": "NotIn", "values": ["real"]}]}
        discovery = Discovery(self._hub)
        for obj in (duplicating("store", clusterSelector=edges), *self._objects):
            await self._hub.apply(await discovery.resource(obj["apiVersion"], obj["kind"]), obj)
        for obj in self._deployments:
            await self._healthy.shows(obj["metadata"]["name"], 1)

    async def release(self, image: str) -> None:
        edited = self._deployments[0]
        edited["spec"]["template"]["spec"]["containers"][0]["image"] = image
        stored = await persist("releasing", lambda: self._hub.apply(DEPLOYMENTS, edited))
        await self._healthy.shows(edited["metadata"]["name"], stored["metadata"]["generation"])


async def _measure(sandbox: Sandbox) -> dict[str, float]:
    silenced: set[str] = set()

    def is_silent(cluster: Obj) -> bool:
        if found := condition(cluster.get("status"), "Ready").get("reason") in (SILENT, LOST):
            silenced.add(cluster["metadata"]["name"])
        return found

    def restart(process: str) -> None:
        sandbox.kill(process)
        sandbox.start(process)

    started = time.perf_counter()
    async with (
        Client(sandbox.kubeconfig("nova"), manager="benchmark") as hub,
        stand_in_agents(hub, _NAMES, nodes=10) as agents,
        viewing(hub, DEPLOYMENTS, "", _is_rolled_out) as healthy,
        viewing(hub, CLUSTERS, "", is_silent) as silent,
    ):
        figures, store = {"all_registered_s": time.perf_counter() - started}, Store(hub, healthy)
        figures["store_healthy_s"] = await seconds(store.deliver())
        figures |= await _at_rest(sandbox)
        figures["edit_healthy_s"] = await seconds(store.release("app:2"))
        for process in ("scheduler", "apiserver-nova"):
            outage = asyncio.to_thread(restart, process), store.release(f"app:{process}")
            figures[f"edit_healthy_after_{process}_kill_s"] = await seconds(*outage)
        # Longer than the silence that the scheduler allows.
        await asyncio.sleep(5 * HEARTBEAT)
        figures["clusters_wrongly_silent"] = len(silenced)
        agents[_NAMES[0]].cancel()
        figures["silence_noticed_s"] = await seconds(silent.shows(_NAMES[0], True))
        figures["scheduler_cpu_for_silence_s"] = 10 * await Meter(sandbox, ["scheduler"]).cores(10)
        return figures


def measure() -> dict[str, float]:
    # Each agent holds a few connections.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with bare_sandbox(ClusterShape("real", 1, 1)) as sandbox:
        return asyncio.run(_measure(sandbox))
