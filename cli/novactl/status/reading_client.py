"""A client that cannot write, does not wait long, and remembers what it could not list."""

import asyncio
import contextlib
import time
from collections.abc import AsyncGenerator, AsyncIterator
from email.utils import parsedate_to_datetime
from pathlib import Path
from typing import Any

import aiohttp
from yarl import URL

from nova_kube.client import Client
from nova_kube.errors import ApiError, KubeError, Unreachable
from nova_kube.resources import Resource
from nova_schemas.objects import GroupKind, Obj

_POLL_SECONDS = 5


async def _refuse() -> None:
    raise RuntimeError("this client only reads")


class ReadingClient(Client):
    def __init__(self, kubeconfig: Path | None, context: str | None, patience: float) -> None:
        super().__init__(kubeconfig, context, manager="novactl")
        self.before_write = _refuse
        self.failures: dict[GroupKind, KubeError] = {}
        """How the last list of each kind failed."""
        self._patience = patience
        self._skew = 0.0

    @property
    def server(self) -> str:
        return str(URL(self._credentials.server).with_user(None))

    @property
    def credential_texts(self) -> list[str]:
        return (self._credentials.authorization or "").split()[1:]

    @property
    def now(self) -> float:
        """The server's time: this machine's clock may be far from that of whoever wrote a Lease."""
        return time.time() + self._skew

    async def request(self, method: str, path: str, body: Any = None, **options: Any) -> Obj:
        async with self._in_time():
            return await super().request(method, path, body, **options)

    async def text(self, path: str, **params: str) -> str:
        """For what is not JSON: health checks and logs."""
        async with self._in_time(), self._open("GET", path, None, params, {}, aiohttp.ClientTimeout()) as response:
            with contextlib.suppress(ValueError):
                self._skew = parsedate_to_datetime(response.headers.get("Date", "")).timestamp() - time.time()
            return (await response.read()).decode(errors="replace")

    async def pages(
        self, resource: Resource, namespace: str = "", **selectors: str
    ) -> AsyncGenerator[tuple[list[Obj], str]]:
        try:
            async for page in super().pages(resource, namespace, **selectors):
                yield page
        except KubeError as error:
            self.failures[resource.group_kind] = error
            raise
        self.failures.pop(resource.group_kind, None)

    async def watch(
        self, resource: Resource, version: str, seconds: int, namespace: str = "", **selectors: str
    ) -> AsyncGenerator[tuple[str, Obj]]:
        try:
            async with contextlib.aclosing(super().watch(resource, version, seconds, namespace, **selectors)) as events:
                async for event in events:
                    yield event
        except ApiError as error:
            if error.code != 403:
                raise
            # This user may list but not watch. An informer lists again when a watch ends, which makes it a poll.
            await asyncio.sleep(_POLL_SECONDS)

    @contextlib.asynccontextmanager
    async def _in_time(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self._patience):
                yield
        except TimeoutError:
            raise Unreachable(f"cannot reach {self.server}: no answer in {self._patience:g} s") from None
