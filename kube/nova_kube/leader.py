"""Leader election on a Lease, so that one of several replicas acts.

A leader that cannot renew in time stops writing before anyone else may take over. It exits only once it sees
another holder: an API server that is down would otherwise restart every replica, and lose their caches.
"""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator
from datetime import UTC, datetime

from nova_kube.client import Client
from nova_kube.errors import Conflict, KubeError, NotFound, Unreachable
from nova_kube.resources import LEASES, NAMESPACES
from nova_schemas.objects import Obj, annotations_of, map_at

log = logging.getLogger(__name__)
# Shares of the lease's duration. The rest of it lets a write that has been sent land before a successor starts.
_TRUSTED, _RENEW_EVERY, _POLL_EVERY = 2 / 3, 1 / 5, 1 / 15
_RELEASE_SECONDS = 2
_ADDRESS = "nova.elotl.co/leader-address"


class LeaseLost(Exception):
    """Another replica leads now."""


def micro_time() -> str:
    """Now, as a Lease has it."""
    return datetime.fromtimestamp(time.time(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class Leadership:
    def __init__(self, client: Client, namespace: str, name: str, identity: str, duration: float) -> None:
        """`client` must not be fenced by this lease. No two live processes may share an `identity`."""
        self._client, self._namespace, self._name = client, namespace, name
        self._identity, self._duration = identity, duration
        self.address: str | None = None
        """Where the other replicas reach this one while it leads."""
        self._trusted_until = -math.inf
        self._renewed = asyncio.Event()
        self._lease: Obj | None = None
        self._unchanged_since = 0.0

    @property
    def is_leading(self) -> bool:
        return time.monotonic() < self._trusted_until

    @property
    def other_leader(self) -> str | None:
        """The address of another replica that held the lease at the last look."""
        return None if self._holder in ("", self._identity) else annotations_of(self._lease or {}).get(_ADDRESS)

    async def held(self) -> None:
        """Returns once no other replica can be acting. Await it before each action."""
        while not self.is_leading:
            self._renewed.clear()
            await self._renewed.wait()

    @contextlib.asynccontextmanager
    async def term(self) -> AsyncIterator[None]:
        """Waits for the lease, keeps it while the body runs, and hands it over afterwards."""
        await self._acquire()
        try:
            async with asyncio.TaskGroup() as tasks:
                renewing = tasks.create_task(self._keep())
                yield
                renewing.cancel()
        finally:
            self._trusted_until = -math.inf
            with contextlib.suppress(KubeError, TimeoutError):
                await asyncio.wait_for(self._release(), _RELEASE_SECONDS)

    async def _acquire(self) -> None:
        said = ""
        while True:
            try:
                await self._read()
                patience = map_at(self._lease, "spec").get("leaseDurationSeconds", self._duration)
                # Expiry is timed on this clock, because the holder's may differ.
                if self._holder in ("", self._identity) or time.monotonic() - self._unchanged_since > patience:
                    await self._claim()
                    log.info("leading as %s", self._identity)
                    return
                news = f"standing by, because {self._holder} leads"
            except Conflict:
                news = said
            except KubeError as error:
                news = f"cannot take the lease {self._namespace}/{self._name}: {error}"
            if news != said:
                log.info("%s", said := news)
            await asyncio.sleep(self._duration * _POLL_EVERY)

    async def _keep(self) -> None:
        failures = 0
        while True:
            await asyncio.sleep(self._duration * (_POLL_EVERY if failures else _RENEW_EVERY))
            try:
                await self._renew()
                failures = 0
            except KubeError as error:
                failures += 1
                log.log(logging.WARNING if failures == 1 else logging.DEBUG, "renewing the lease: %s", error)

    async def _renew(self) -> None:
        try:
            await self._claim()
        except (Conflict, NotFound):
            before = self._transitions
            await self._read()
            # A released lease with more transitions means that another replica has led in between.
            if self._holder not in ("", self._identity) or self._transitions > before:
                raise LeaseLost(f"lost the lease to {self._holder or 'another replica'}") from None
            await self._claim()

    @property
    def _holder(self) -> str:
        return str(map_at(self._lease, "spec").get("holderIdentity") or "")

    @property
    def _transitions(self) -> int:
        return int(map_at(self._lease, "spec").get("leaseTransitions", 0))

    async def _read(self) -> None:
        async with self._in_time():
            lease = await self._client.find(LEASES, self._name, self._namespace)
        if map_at(lease, "spec") != map_at(self._lease, "spec"):
            self._unchanged_since = time.monotonic()
        self._lease = lease

    async def _claim(self) -> None:
        """The resource version in the last read makes this fail if anyone wrote since."""
        started, now = time.monotonic(), micro_time()
        spec = map_at(self._lease, "spec") | {"renewTime": now, "leaseDurationSeconds": math.ceil(self._duration)}
        if self._holder != self._identity:
            spec |= {"holderIdentity": self._identity, "acquireTime": now, "leaseTransitions": self._transitions + 1}
        lease = self._lease or LEASES.manifest(self._name, self._namespace)
        annotations = annotations_of(lease) | {_ADDRESS: self.address or ""}
        lease = lease | {"metadata": lease["metadata"] | {"annotations": annotations}, "spec": spec}
        async with self._in_time():
            self._lease = await (self._replace(lease) if self._lease else self._create(lease))
        self._trusted_until = started + self._duration * _TRUSTED
        self._renewed.set()

    async def _create(self, lease: Obj) -> Obj:
        try:
            return await self._client.create(LEASES, lease)
        except NotFound:
            with contextlib.suppress(Conflict):
                await self._client.create(NAMESPACES, NAMESPACES.manifest(self._namespace))
            return await self._client.create(LEASES, lease)

    async def _replace(self, lease: Obj) -> Obj:
        return await self._client.request("PUT", LEASES.path(self._namespace, self._name), lease)

    async def _release(self) -> None:
        await self._read()
        if self._lease and self._holder == self._identity:
            await self._replace(self._lease | {"spec": self._lease["spec"] | {"holderIdentity": ""}})

    @contextlib.asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        """One dead connection must not use up the lease."""
        try:
            async with asyncio.timeout(self._duration * _TRUSTED / 2):
                yield
        except TimeoutError:
            raise Unreachable("the API server did not answer in time") from None
