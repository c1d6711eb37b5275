"""Agents that register, pull, report and heartbeat as real ones do, but share a process and apply nothing."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial
from typing import cast

from benchmarks.rig import viewing
from nova_agent.apply.checkpoint import Checkpoint
from nova_agent.apply.controller import ObjectController
from nova_agent.hub.lease import HeartbeatLease
from nova_agent.hub.registration import register
from nova_agent.hub.schedules import ScheduleClient
from nova_kube.client import Client
from nova_kube.nova_resources import CLUSTERS
from nova_kube.tasks import each, persist
from nova_reconciler.registration import init_kubeconfig
from nova_schemas.bundle import Entry, total_requests
from nova_schemas.cluster import AGENT_FEATURES
from nova_schemas.names import AGENT
from nova_schemas.objects import Key, Obj, dig, is_true
from nova_schemas.report import Outcome
from nova_schemas.times import format_time

HEARTBEAT = 10
_COUNTS = ("replicas", "updatedReplicas", "readyReplicas", "availableReplicas")


class UnsavedCheckpoint(Checkpoint):
    """A stand-in agent has no cluster to store it on."""

    async def save(self) -> None:
        pass


class StandInController:
    """What a ScheduleClient needs of an ObjectController. Whatever arrives is healthy at once."""

    def __init__(self) -> None:
        self.outcomes: dict[Key, Outcome] = {}
        self.on_outcome: Callable[[Key], None] = lambda _: None
        self.frozen = False

    def accept(self, entries: list[Entry]) -> None:
        for entry in entries:
            replicas = dig(entry.manifest, "spec", "replicas")
            self.outcomes[entry.key] = Outcome(
                entry.key,
                "Applied",
                entry.revision,
                uid=entry.source_uid,
                health="Healthy",
                observed=True,
                status=None if replicas is None else dict.fromkeys(_COUNTS, replicas),
                replicas=replicas,
                usage=total_requests(entry.share.pods),
                issued=entry.issued,
            )
            self.on_outcome(entry.key)

    def forget(self, key: Key) -> None:
        self.outcomes.pop(key, None)


async def stand_in_agent(hub: Client, name: str, nodes: int = 1) -> None:
    schedules = ScheduleClient(hub, name, cast(ObjectController, StandInController()), UnsavedCheckpoint(hub))
    lease, pool = HeartbeatLease(hub, name, HEARTBEAT), {"cpu": "16", "memory": "64Gi", "pods": "110"}
    pools = [{"count": nodes, "allocatable": pool, "used": {"cpu": "1"}}]
    news: Obj = {"nodePools": pools, "agentFeatures": list(AGENT_FEATURES)}
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(schedules.run())
        while True:
            if news or not await lease.renew():
                report = {"status": news | {"lastUpdateTime": format_time(time.time())}}
                await persist(name, partial(hub.patch, CLUSTERS, name, report, subresource="status"))
                lease.reported()
            # Real agents start at different moments.
            await asyncio.sleep(random.uniform(0, HEARTBEAT) if news else HEARTBEAT)
            news = {}


@contextlib.asynccontextmanager
async def stand_in_agents(
    hub: Client, names: Sequence[str], nodes: int
) -> AsyncIterator[dict[str, asyncio.Task[None]]]:
    """Entered once all are Ready."""
    # Each is refused for a moment, until the scheduler has written its role.
    logging.getLogger("nova_kube").setLevel(logging.ERROR)
    async with contextlib.AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:

        async def join(name: str) -> asyncio.Task[None]:
            credential = await register(await init_kubeconfig(hub, name), name)
            client = await stack.enter_async_context(Client(credential.for_client(), manager=AGENT))
            return tasks.create_task(stand_in_agent(client, name, nodes))

        async with viewing(hub, CLUSTERS, "", lambda obj: is_true(obj.get("status"), "Ready")) as ready:
            agents = dict(zip(names, await each(names, join), strict=True))
            for name in names:
                await ready.shows(name, True)
        yield agents
        for agent in agents.values():
            agent.cancel()
