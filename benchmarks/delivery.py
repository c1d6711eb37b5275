"""How long a change takes from the hub, or from Git, to two clusters that are API servers only."""

import asyncio
import contextlib
import statistics
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable

import aiohttp

from benchmarks.rig import NAMESPACE, Meter, View, bare_sandbox, commit, deployment, duplicating, seconds, viewing
from nova_kube.client import Client
from nova_kube.resources import DEPLOYMENTS, EVENTS, NAMESPACES, SECRETS, resource_of
from nova_kube.tasks import each
from nova_schemas.git_source import GitSource
from nova_schemas.names import PIN, SYSTEM_NAMESPACE, TARGET_CLUSTER
from nova_schemas.objects import Obj, dig, labels_of
from nova_schemas.policy import SchedulePolicy
from novactl.sandbox.sandbox import ClusterShape, Sandbox

_CLUSTERS = ("east", "west")
_NAMES = [f"app-{number}" for number in range(1000)]
_FILES, _PER_FILE = 100, 100
_TOKEN = "only-for-this-sandbox"
_REST = 0.3


def _release(obj: Obj) -> tuple[str, int]:
    return obj["spec"]["template"]["spec"]["containers"][0]["image"], obj["spec"]["replicas"]


async def _median_ms(names: Iterable[str], sample: Callable[[str], Awaitable[float]], rest: float = _REST) -> float:
    samples = []
    for name in names:
        samples.append(await sample(name))
        await asyncio.sleep(rest)
    return statistics.median(samples) * 1000


class Run:
    def __init__(self, sandbox: Sandbox, hub: Client, clusters: list[Client], views: list[View]) -> None:
        self._sandbox, self._hub, self._clusters, self._views = sandbox, hub, clusters, views
        self._everything = Meter(sandbox, sandbox.processes)
        self._repository = sandbox.directory.parent / "repository"
        self.figures: dict[str, float] = {}

    async def bulk(self) -> None:
        await self._hub.apply(NAMESPACES, NAMESPACES.manifest(NAMESPACE))
        await self._hub.apply(resource_of(SchedulePolicy), duplicating("everywhere"))
        direct = await self._directly(_NAMES)
        await self._everything.until_idle()
        writing = each(_NAMES, lambda name: self._hub.apply(DEPLOYMENTS, deployment(name)))
        bulk = await seconds(writing, *(view.reaches(len(_NAMES)) for view in self._views))
        self.figures |= {"direct_s": direct, "bulk_s": bulk, "bulk_over_direct": bulk / direct}
        async with viewing(self._hub, EVENTS, NAMESPACE, bool) as events:
            self.figures["last_event_trails_bulk_s"] = await seconds(events.reaches(len(_NAMES)))
        await self._everything.until_idle()

    async def edits(self, image: str, replicas: int = 1) -> float:
        def edit(name: str) -> Awaitable[float]:
            arrivals = (view.shows(name, (image, replicas)) for view in self._views)
            return seconds(self._hub.apply(DEPLOYMENTS, deployment(name, image, replicas)), *arrivals)

        return await _median_ms(_NAMES[:30], edit)

    async def heals(self) -> float:
        view = self._views[0]
        async with Client(self._sandbox.kubeconfig(_CLUSTERS[0]), manager="someone-else") as intruder:

            def tamper(name: str) -> Awaitable[float]:
                right = view.facts.pop(name)
                stray = deployment(name, "app:stray", right[1])
                return seconds(intruder.apply(DEPLOYMENTS, stray), view.shows(name, right))

            return await _median_ms(_NAMES[:10], tamper)

    def memory(self, suffix: str) -> None:
        for program, process in (("scheduler", "scheduler"), ("agent", f"agent-{_CLUSTERS[0]}")):
            self.figures[f"{program}_mb_{suffix}"] = Meter(self._sandbox, [process]).megabytes()

    async def feedback(self) -> None:
        """For one object at a time: from its arrival on a cluster, or from a change of its status there."""
        names, cluster = [f"pinned-{number}" for number in range(10)], self._clusters[0]
        async with (
            viewing(self._hub, DEPLOYMENTS, NAMESPACE, lambda obj: labels_of(obj).get(TARGET_CLUSTER)) as labels,
            viewing(self._hub, DEPLOYMENTS, NAMESPACE, lambda obj: dig(obj, "status", "readyReplicas")) as ready,
            viewing(self._hub, EVENTS, NAMESPACE, bool) as events,
        ):

            async def label(name: str) -> float:
                manifest = deployment(name)
                manifest["metadata"]["annotations"] = {PIN: _CLUSTERS[0]}
                await self._hub.apply(DEPLOYMENTS, manifest)
                await self._views[0].shows(name, ("app:0", 1))
                return await seconds(labels.shows(name, _CLUSTERS[0]))

            async def event(name: str) -> float:
                before = len(events.facts)
                await self._hub.apply(DEPLOYMENTS, deployment(f"un{name}"))
                await self._views[0].shows(f"un{name}", ("app:0", 1))
                return await seconds(events.reaches(before + 1))

            def status(name: str) -> Awaitable[float]:
                counts = ("observedGeneration", "replicas", "updatedReplicas", "readyReplicas", "availableReplicas")
                change = {"status": dict.fromkeys(counts, 1)}
                writing = cluster.patch(DEPLOYMENTS, name, change, NAMESPACE, subresource="status")
                return seconds(writing, ready.shows(name, 1))

            for sample in (label, event, status):
                self.figures[f"{sample.__name__}_trails_ms"] = await _median_ms(names, sample)

    async def floor(self) -> None:
        """As many Deployments as a repository has, written straight to the clusters."""
        names = [f"floor-{number}" for number in range(_FILES * _PER_FILE)]
        self.figures["direct_10k_s"] = await self._directly(names)

    async def _directly(self, names: list[str]) -> float:
        async def write(cluster: Client) -> None:
            await each(names, lambda name: cluster.apply(DEPLOYMENTS, deployment(name, namespace="default")))

        await self._everything.until_idle()
        return await seconds(asyncio.gather(*map(write, self._clusters)))

    async def add_repository(self, inlet: str) -> None:
        self._commit(range(_FILES), "app:0", 1)
        await self._hub.apply(SECRETS, SECRETS.manifest("webhook", SYSTEM_NAMESPACE, stringData={"token": _TOKEN}))
        sources = resource_of(GitSource)
        spec: Obj = {"url": self._repository.as_uri(), "interval": "1h", "webhookSecretRef": {"name": "webhook"}}
        spec |= {"destination": {"clusterSelector": {}}} if inlet == "direct" else {}
        await self._everything.until_idle()
        arrivals = [view.reaches(len(view.facts) + _FILES * _PER_FILE) for view in self._views]
        took = await seconds(self._hub.apply(sources, sources.manifest("bench", spec=spec)), *arrivals)
        self.figures[f"first_sync_{inlet}_s"] = took
        await self._everything.until_idle()

    async def pushes(self, image: str, replicas: int) -> float:
        async with aiohttp.ClientSession(headers={"X-Gitlab-Token": _TOKEN}, raise_for_status=True) as http:

            async def push(file: str) -> float:
                self._commit([int(file)], image, replicas)
                arrivals = (view.shows(f"git-{file}-0", (image, replicas)) for view in self._views)
                return await seconds(http.post(f"{self._sandbox.webhook_url}/hooks/git/bench"), *arrivals)

            return await _median_ms(map(str, range(7)), push, rest=1) / 1000

    async def push_after_restart(self) -> float:
        """A scheduler that starts fetches every source."""
        self._sandbox.kill("scheduler")
        self._commit([0], "app:restarted", 1)
        arrivals = (view.shows("git-0-0", ("app:restarted", 1)) for view in self._views)
        return await seconds(asyncio.to_thread(self._sandbox.start, "scheduler"), *arrivals)

    def _commit(self, files: Iterable[int], image: str, replicas: int) -> None:
        """The first Deployment of each file gets the image and the replicas."""

        def objects(file: int) -> list[Obj]:
            rest = [deployment(f"git-{file}-{number}") for number in range(1, _PER_FILE)]
            return [deployment(f"git-{file}-0", image, replicas), *rest]

        commit(self._repository, {f"team-{file}.yaml": objects(file) for file in files})


@contextlib.asynccontextmanager
async def _running() -> AsyncIterator[Run]:
    # 110 nodes have room for 12,100 pods.
    with bare_sandbox(*(ClusterShape(name, 110, 8) for name in _CLUSTERS)) as sandbox:
        async with contextlib.AsyncExitStack() as stack:
            hub, *clusters = [
                await stack.enter_async_context(Client(sandbox.kubeconfig(name), manager="benchmark"))
                for name in ("nova", *_CLUSTERS)
            ]
            views = [await stack.enter_async_context(viewing(c, DEPLOYMENTS, NAMESPACE, _release)) for c in clusters]
            yield Run(sandbox, hub, clusters, views)


async def _through_hub() -> dict[str, float]:
    async with _running() as run:
        figures = run.figures
        await run.bulk()
        figures["edit_ms"] = await run.edits("app:1")
        figures["heal_ms"] = await run.heals()
        run.memory("at_1000")
        figures["scale_up_ms"] = await run.edits("app:1", 2)
        await run.feedback()
        await run.add_repository("hub")
        figures["edit_ms_at_11000"] = await run.edits("app:2", 2)
        figures["edit_at_11000_over_1000"] = figures["edit_ms_at_11000"] / figures["edit_ms"]
        figures["scale_up_ms_at_11000"] = await run.edits("app:2", 3)
        figures["scale_up_at_11000_over_1000"] = figures["scale_up_ms_at_11000"] / figures["scale_up_ms"]
        figures["push_s"] = await run.pushes("app:1", 1)
        figures["push_of_scale_up_s"] = await run.pushes("app:1", 2)
        run.memory("at_11000")
        figures["restart_hub_s"] = await run.push_after_restart()
        return figures


async def _direct() -> dict[str, float]:
    async with _running() as run:
        await run.floor()
        await run.add_repository("direct")
        run.figures["push_direct_s"] = await run.pushes("app:1", 1)
        run.figures["restart_direct_s"] = await run.push_after_restart()
        return run.figures


def measure() -> dict[str, float]:
    figures = asyncio.run(_through_hub()) | asyncio.run(_direct())
    for name in ("first_sync_hub", "first_sync_direct", "restart_hub", "restart_direct"):
        figures[f"{name}_over_direct"] = figures[f"{name}_s"] / figures["direct_10k_s"]
    return figures
