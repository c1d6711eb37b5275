"""What the scheduler and the agent share as replicas of a Deployment: election, probes, metrics and logs."""

import argparse
import contextlib
import secrets
import socket
from collections.abc import AsyncIterator, Sequence

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, Gauge, generate_latest
from yarl import URL

from nova_kube.client import Client
from nova_kube.flags import add_duration, add_switch
from nova_kube.forwarding import forwarding
from nova_kube.http_server import Address, address, serving
from nova_kube.leader import Leadership
from nova_kube.queue import depths

_LEADER = Gauge("nova_leader", "1 while this replica may act")
_QUEUE_DEPTH = Gauge("nova_queue_depth", "Keys that wait for a worker or a retry", ["queue"])


def add_replica_flags(parser: argparse.ArgumentParser) -> None:
    add_switch(parser, "--leader-elect", True, "act only while holding a Lease")
    add_duration(parser, "--leader-elect-lease-duration", "15s", "how long others wait for a leader that has died")
    parser.add_argument(
        "--leader-elect-id",
        metavar="NAME",
        help="a name that no other live process has, such as the pod's; a restart under it leads again at once",
    )
    parser.add_argument(
        "--metrics-address", type=address, metavar="HOST:PORT", help="where to serve /metrics, /healthz and /readyz"
    )
    parser.add_argument(
        "--log-format", choices=("text", "json"), default="text", help="the form of log lines (default text)"
    )
    add_switch(parser, "--verbose", False, "log in more detail")


class Replica:
    def __init__(self, args: argparse.Namespace, client: Client, namespace: str, lease: str) -> None:
        """`client` is for the lease alone."""
        identity = args.leader_elect_id or f"{socket.gethostname()}_{secrets.token_hex(4)}"
        duration = max(args.leader_elect_lease_duration, 1)
        self._leadership = Leadership(client, namespace, lease, identity, duration) if args.leader_elect else None
        self._address = args.metrics_address
        self._is_in_term = False
        self.waits_for: str | None = None
        """Why this replica is not ready. One that stands by is ready, or a rolling update would never end."""
        _LEADER.set_function(lambda: self._leadership is None or self._leadership.is_leading)

    async def may_act(self) -> None:
        if self._leadership:
            await self._leadership.held()

    @contextlib.asynccontextmanager
    async def leading(self, *writers: Client) -> AsyncIterator[None]:
        """Runs the body as the leader. The clients' writes wait whenever the lease is in doubt."""
        for client in writers:
            client.before_write = self.may_act
        routes = [web.get("/healthz", _alive), web.get("/readyz", self._ready), web.get("/metrics", _metrics)]
        term = self._leadership.term() if self._leadership else contextlib.nullcontext()
        async with serving(self._address, routes), term:
            self._is_in_term = True
            yield

    @contextlib.asynccontextmanager
    async def answering(
        self, where: Address | None, routes: Sequence[web.RouteDef], host: str | None
    ) -> AsyncIterator[None]:
        """Serves routes that only a ready leader handles. The other replicas reach this one at `host`."""
        if self._leadership and where:
            self._leadership.address = str(URL.build(scheme="http", host=host or where[0], port=where[1]))

        def leader() -> URL | None:
            found = self._leadership.other_leader if self._leadership else None
            return URL(found) if found else None

        async with (
            forwarding(lambda: self._is_in_term and not self.waits_for, leader) as to_leader,
            serving(where, routes, to_leader),
        ):
            yield

    async def _ready(self, _: web.Request) -> web.Response:
        return web.Response(status=503, text=f"waiting for {self.waits_for}\n") if self.waits_for else _ok()


def _ok() -> web.Response:
    return web.Response(text="ok\n")


async def _alive(_: web.Request) -> web.Response:
    """An answer shows that the event loop turns. A task that dies ends the process."""
    return _ok()


async def _metrics(_: web.Request) -> web.Response:
    for queue, depth in depths().items():
        _QUEUE_DEPTH.labels(queue).set(depth)
    return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})
