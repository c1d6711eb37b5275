"""What 100,000 objects in ten direct sources cost the scheduler in memory, and in stalls of its event loop."""

import asyncio
import contextlib
import time
from pathlib import Path

import aiohttp

from benchmarks.big_repo import write_manifests
from benchmarks.rig import Meter, View, bare_sandbox, commit, seconds, viewing
from benchmarks.stand_ins import stand_in_agents
from nova_kube.client import Client
from nova_kube.resources import CONFIG_MAPS, resource_of
from nova_schemas.git_source import GitSource
from nova_schemas.names import NAME_LABEL, SYNC_REQUESTED
from nova_schemas.objects import Obj, dig
from novactl.sandbox.ports import LOOPBACK, free_ports
from novactl.sandbox.sandbox import ClusterShape, Sandbox

_OBJECTS, _SOURCES = 100_000, [f"source-{number}" for number in range(10)]
_CLUSTERS = [f"edge-{number}" for number in range(10)]
_GIT_SOURCES = resource_of(GitSource)


def _write_repository(folder: Path) -> None:
    for number, file in enumerate(write_manifests(folder, _OBJECTS, _CLUSTERS)):
        (source := folder / _SOURCES[number % len(_SOURCES)]).mkdir(exist_ok=True)
        file.rename(source / file.name)
    commit(folder, {})


async def _probe(url: str, waits: list[float]) -> None:
    """A probe is answered only when the loop turns. One that is refused found the scheduler starting."""
    async with aiohttp.ClientSession() as http:
        while True:
            started = time.perf_counter()
            with contextlib.suppress(aiohttp.ClientError):
                async with http.get(url):
                    waits.append(time.perf_counter() - started)
            await asyncio.sleep(0.02)


async def _roll_out(hub: Client, sources: View, repository: Path, turn: str) -> None:
    """Returns once every source has rolled out the newest commit."""
    head = commit(repository, {f"{_SOURCES[0]}/turn.yaml": [CONFIG_MAPS.manifest("turn", "default", data={"a": turn})]})
    edges = {"matchExpressions": [{"key": NAME_LABEL, "operator": "In", "values": _CLUSTERS}]}
    for name in _SOURCES:
        spec: Obj = {
            "url": repository.as_uri(),
            "path": name,
            "interval": "1h",
            "destination": {"clusterSelector": edges},
        }
        source = _GIT_SOURCES.manifest(name, spec=spec)
        source["metadata"]["annotations"] = {SYNC_REQUESTED: turn}
        await hub.apply(_GIT_SOURCES, source)
    for name in _SOURCES:
        await sources.shows(name, head)


async def _measure(sandbox: Sandbox, address: str) -> dict[str, float]:
    _write_repository(repository := sandbox.directory.parent / "repository")
    figures, waits = {}, list[float]()
    async with (
        Client(sandbox.kubeconfig("nova"), manager="benchmark") as hub,
        stand_in_agents(hub, _CLUSTERS, nodes=2000),
        viewing(hub, _GIT_SOURCES, "", lambda obj: dig(obj, "status", "rolledOutCommit")) as sources,
    ):
        probing = asyncio.create_task(_probe(f"http://{address}/healthz", waits))
        for turn in ("first_sync", "push", "restart"):
            if turn == "restart":
                sandbox.kill("scheduler")
                sandbox.start("scheduler")
            figures[f"{turn}_s"] = await seconds(_roll_out(hub, sources, repository, turn))
            scheduler = Meter(sandbox, ["scheduler"])
            await scheduler.until_idle()
            figures |= {f"{turn}_longest_stall_s": max(waits), f"{turn}_peak_mb": scheduler.peak_megabytes()}
            waits.clear()
        probing.cancel()
    return figures


def measure() -> dict[str, float]:
    address = f"{LOOPBACK}:{next(free_ports())}"
    with bare_sandbox(ClusterShape("real", 1, 1), scheduler_args=[f"--metrics-address={address}"]) as sandbox:
        return asyncio.run(_measure(sandbox, address))
