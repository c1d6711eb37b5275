"""What the live benchmarks share: a bare sandbox, a repository, a view of one kind, and the cost of processes."""

import asyncio
import contextlib
import os
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil

from nova_kube.client import Client
from nova_kube.informer import Informer
from nova_kube.resources import DEPLOYMENTS, Resource, resource_of
from nova_reconciler.sources.yaml.codec import dump_all
from nova_schemas.objects import Key, Obj
from nova_schemas.policy import SchedulePolicy
from novactl.sandbox.sandbox import ClusterShape, Sandbox

NAMESPACE = "bench"
_PATIENCE = 900
_IDLE_CORES = 0.25


@contextlib.contextmanager
def bare_sandbox(*shapes: ClusterShape, scheduler_args: Sequence[str] = ()) -> Iterator[Sandbox]:
    with tempfile.TemporaryDirectory(prefix="nova-bench-") as folder:
        sandbox = Sandbox.up(Path(folder) / "sandbox", shapes, bare=True, scheduler_args=scheduler_args)
        try:
            yield sandbox
        finally:
            sandbox.down()


def duplicating(name: str, **spec: object) -> Obj:
    spec = {"spreadConstraints": {"spreadMode": "Duplicate"}, **spec}
    return resource_of(SchedulePolicy).manifest(name, spec=spec)


def deployment(name: str, image: str = "app:0", replicas: int = 1, namespace: str = NAMESPACE) -> Obj:
    main: Obj = {"name": "main", "image": image, "ports": [{"containerPort": 80}]}
    main["env"] = [{"name": f"SETTING_{number}", "value": "on"} for number in range(5)]
    main["resources"] = {"requests": {"cpu": "1m", "memory": "1Mi"}}
    pod = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [main]}}
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": pod}
    manifest = DEPLOYMENTS.manifest(name, namespace, spec=spec)
    manifest["metadata"]["labels"] = {"app": name}
    return manifest


async def seconds(*steps: Awaitable[object]) -> float:
    started = time.perf_counter()
    for step in steps:
        await step
    return time.perf_counter() - started


def commit(repository: Path, files: Mapping[str, Iterable[Obj]]) -> str:
    for name, objects in files.items():
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        (repository / name).write_text(dump_all(objects))
    author = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    env = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for arguments in (["init"], ["add", "."], [*author, "commit", "-m", "Change"], ["rev-parse", "HEAD"]):
        done = subprocess.run(["git", *arguments], cwd=repository, env=env, check=True, capture_output=True, text=True)
    return done.stdout.strip()


class View:
    """One fact about each object of a kind, by name, as a watch last showed it."""

    def __init__(self) -> None:
        self.facts: dict[str, Any] = {}
        self._changed = asyncio.Event()

    def note(self, key: Key, _: object, new: object) -> None:
        self.facts[key.name] = new
        self._changed.set()

    async def until(self, holds: Callable[[], object]) -> None:
        async with asyncio.timeout(_PATIENCE):
            while not holds():
                self._changed.clear()
                await self._changed.wait()

    async def shows(self, name: str, fact: object) -> None:
        await self.until(lambda: self.facts.get(name) == fact)

    async def reaches(self, count: int) -> None:
        await self.until(lambda: len(self.facts) >= count)


@contextlib.asynccontextmanager
async def viewing(
    client: Client, resource: Resource, namespace: str, fact: Callable[[Obj], Any]
) -> AsyncIterator[View]:
    view = View()
    informer = Informer(client, resource, fact, view.note, namespace=namespace)
    task = asyncio.create_task(informer.run())
    try:
        await informer.synced.wait()
        yield view
    finally:
        task.cancel()


class Meter:
    """Processor time and resident memory of some of a sandbox's processes."""

    def __init__(self, sandbox: Sandbox, names: Iterable[str]) -> None:
        by_log = {str(sandbox.log(name).resolve()) for name in names}
        children = psutil.Process().children()
        self._processes = [child for child in children if by_log & {file.path for file in child.open_files()}]
        if len(self._processes) != len(by_log):
            raise RuntimeError(f"not all of these run: {', '.join(sorted(by_log))}")

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self._processes) / 1e6

    def peak_megabytes(self) -> float:
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self._processes)
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) * 1024 / 1e6

    def seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._processes)

    async def cores(self, during: float) -> float:
        before, started = self.seconds(), time.perf_counter()
        await asyncio.sleep(during)
        return (self.seconds() - before) / (time.perf_counter() - started)

    async def until_idle(self) -> None:
        async with asyncio.timeout(_PATIENCE):
            while await self.cores(3) > _IDLE_CORES:
                pass
