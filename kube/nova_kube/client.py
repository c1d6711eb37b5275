"""The API client. Objects are plain dicts, because typed models cost eight times as much to decode."""

import asyncio
import contextlib
import copy
import re
import time
import weakref
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Self

import aiohttp
import aiohttp_socks
import orjson
from yarl import URL

from nova_kube.credentials import Credentials, load_credentials
from nova_kube.errors import ApiError, Conflict, NotFound, Unreachable, api_error
from nova_kube.resources import Resource
from nova_schemas.objects import Obj
from nova_schemas.text import is_confidential, redact

_JSON = "application/json"
_METADATA = f"{_JSON};g=meta.k8s.io;v=v1;as=PartialObjectMetadata"
_REQUEST_TIMEOUT = aiohttp.ClientTimeout(total=65, sock_connect=10)
_ATTEMPTS = 5
_LONGEST_RETRY_AFTER = 10
_PAGE = "1000"
_TLS_SETTINGS = re.compile(r" ssl:(<[^>]*>|\w+)")
_SOCKS_ERRORS = (aiohttp_socks.ProxyError, aiohttp_socks.ProxyConnectionError, aiohttp_socks.ProxyTimeoutError)


class Client:
    """One API server. Use it as an async context manager; `manager` names this writer in managedFields."""

    def __init__(
        self, kubeconfig: str | Path | Credentials | None = None, context: str | None = None, *, manager: str
    ) -> None:
        self.manager = manager
        self.before_write: Callable[[], Awaitable[None]] | None = None
        """Leader election holds writes back here."""
        self._kubeconfig, self._context = kubeconfig, context
        self._impersonation: dict[str, str] = {}
        self._reloading = asyncio.Lock()
        self._watches: weakref.WeakSet[aiohttp.ClientResponse] = weakref.WeakSet()

    async def __aenter__(self) -> Self:
        self._credentials = await self._load()
        # No connection limit: every watch holds one, and would starve the requests.
        if socks := _socks_url(self._credentials):
            connector: aiohttp.TCPConnector = aiohttp_socks.ProxyConnector.from_url(socks, rdns=True, limit=0)
        else:
            connector = aiohttp.TCPConnector(limit=0)
        self._session = aiohttp.ClientSession(connector=connector, headers={"User-Agent": self.manager})
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def credentials(self) -> Credentials:
        return self._credentials

    def use(self, credentials: Credentials) -> None:
        """For every request from now on. Open watches go on as they began."""
        self._kubeconfig = self._credentials = credentials

    def acting_as(self, user: str) -> Self:
        """The same connection, with only that user's rights. It is for a few requests, and needs no closing."""
        other = copy.copy(self)
        other._impersonation = {"Impersonate-User": user}
        return other

    def break_watches(self) -> None:
        for response in list(self._watches):
            response.close()

    async def get(self, resource: Resource, name: str, namespace: str = "") -> Obj:
        return await self.request("GET", resource.path(namespace, name))

    async def find(self, resource: Resource, name: str, namespace: str = "") -> Obj | None:
        """The object, or None if the server says that there is none."""
        try:
            return await self.get(resource, name, namespace)
        except NotFound:
            return None

    async def pages(
        self, resource: Resource, namespace: str = "", **selectors: str
    ) -> AsyncGenerator[tuple[list[Obj], str]]:
        """The parts of one consistent read, each with that read's resource version."""
        params = {**selectors, "limit": _PAGE}
        accept = f"{_METADATA}List" if resource.metadata_only else _JSON
        while True:
            page = await self.request("GET", resource.path(namespace), params=params, accept=accept)
            for item in (items := page["items"] or []):
                item["apiVersion"], item["kind"] = resource.api_version, resource.kind
            yield items, page["metadata"]["resourceVersion"]
            if not page["metadata"].get("continue"):
                return
            params["continue"] = page["metadata"]["continue"]

    async def list_at(self, resource: Resource, namespace: str = "", **selectors: str) -> tuple[list[Obj], str]:
        """Every object, from one consistent read, and that read's resource version."""
        pages = [page async for page in self.pages(resource, namespace, **selectors)]
        return [item for items, _ in pages for item in items], pages[-1][1]

    async def list_all(self, resource: Resource, namespace: str = "", **selectors: str) -> list[Obj]:
        return (await self.list_at(resource, namespace, **selectors))[0]

    async def create(self, resource: Resource, obj: Obj, *, dry_run: bool = False) -> Obj:
        path = resource.path(obj["metadata"].get("namespace", ""))
        return await self.request("POST", path, obj, params=self._writing(dry_run) | {"fieldValidation": "Strict"})

    async def replace(self, resource: Resource, obj: Obj, *, dry_run: bool = False) -> Obj:
        path = resource.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])
        return await self.request("PUT", path, obj, params=self._writing(dry_run) | {"fieldValidation": "Strict"})

    async def validate(self, resource: Resource, obj: Obj) -> None:
        """Raises if the object could not be created, were its name free. The server checks the name last."""
        with contextlib.suppress(Conflict):
            await self.create(resource, obj, dry_run=True)

    async def apply(self, resource: Resource, obj: Obj, *, subresource: str = "", dry_run: bool = False) -> Obj:
        """Server-side apply, taking over any field that another manager holds."""
        path = resource.path(obj["metadata"].get("namespace", ""), obj["metadata"]["name"], subresource)
        params = self._writing(dry_run) | {"force": "true"}
        return await self.request("PATCH", path, obj, params=params, content_type="application/apply-patch+yaml")

    async def patch(
        self, resource: Resource, name: str, change: Obj | list[Obj], namespace: str = "", *, subresource: str = ""
    ) -> Obj:
        """A merge patch, or a JSON patch if `change` is a list."""
        style = "json" if isinstance(change, list) else "merge"
        path = resource.path(namespace, name, subresource)
        return await self.request(
            "PATCH", path, change, params=self._writing(False), content_type=f"application/{style}-patch+json"
        )

    async def delete(
        self, resource: Resource, name: str, namespace: str = "", *, uid: str | None = None, **options: object
    ) -> None:
        """Deletes the object and its dependents. With `uid`, another object of that name is a Conflict."""
        body: Obj = {"propagationPolicy": "Background", **options}
        if uid:
            body["preconditions"] = {"uid": uid}
        with contextlib.suppress(NotFound):
            await self.request("DELETE", resource.path(namespace, name), body)

    async def watch(
        self, resource: Resource, version: str, seconds: int, namespace: str = "", **selectors: str
    ) -> AsyncGenerator[tuple[str, Obj]]:
        """Events after `version`, bookmarks included, until the server ends the watch after `seconds`."""
        params = {
            **selectors,
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        # The server ends a healthy watch on time, so silence past that means a dead connection.
        timeout = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=seconds + 5)
        headers = {"Accept": _METADATA if resource.metadata_only else _JSON}
        async with self._open("GET", resource.path(namespace), None, params, headers, timeout) as response:
            self._watches.add(response)
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    event = orjson.loads(line)
                    if event["type"] == "ERROR":
                        raise api_error(event["object"].get("code", 500), event["object"].get("message", ""))
                    event["object"].update(apiVersion=resource.api_version, kind=resource.kind)
                    yield event["type"], event["object"]

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        content_type: str = _JSON,
        accept: str = _JSON,
    ) -> Obj:
        data = None if body is None else orjson.dumps(body)
        headers = {"Content-Type": content_type, "Accept": accept, **self._impersonation}
        try:
            async with self._open(method, path, data, params, headers, _REQUEST_TIMEOUT) as response:
                reply: Obj = orjson.loads(await response.read())
                return reply
        except ApiError as error:
            if isinstance(body, dict) and is_confidential(body):
                raise type(error)(error.code, redact(str(error), body)) from None
            raise

    def _writing(self, dry_run: bool) -> dict[str, str]:
        return {"fieldManager": self.manager, "dryRun": "All"} if dry_run else {"fieldManager": self.manager}

    async def _load(self) -> Credentials:
        source = self._kubeconfig
        return source if isinstance(source, Credentials) else await load_credentials(source, self._context)

    async def _reload(self, stale: Credentials) -> None:
        async with self._reloading:
            if self._credentials is stale:
                self._credentials = await self._load()

    @contextlib.asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        data: bytes | None,
        params: Mapping[str, str] | None,
        headers: dict[str, str],
        timeout: aiohttp.ClientTimeout,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                if time.time() >= self._credentials.expires:
                    await self._reload(self._credentials)
                if method != "GET" and self.before_write:
                    await self.before_write()
                used = self._credentials
                async with self._session.request(
                    method,
                    URL(used.server + path, encoded=True),
                    data=data,
                    params=params,
                    headers=headers | ({"Authorization": used.authorization} if used.authorization else {}),
                    ssl=used.tls,
                    server_hostname=used.server_name,
                    proxy=None if _socks_url(used) else used.proxy,
                    timeout=timeout,
                    allow_redirects=False,
                ) as response:
                    if response.status < 300:
                        yield response
                        return
                    error = api_error(response.status, _message(await response.read(), response.status))
                asked = response.headers.get("Retry-After", "")
                # An overloaded or stopping server has not acted on the request, so even a write can be sent again.
                is_turned_away = error.code == 429 or (error.code == 503 and bool(asked))
                if error.code == 401 and attempt == 1:
                    await self._reload(used)
                elif is_turned_away and attempt < _ATTEMPTS:
                    pause = float(asked) if asked.isdecimal() else 0.05 * 2**attempt
                    await asyncio.sleep(min(pause, _LONGEST_RETRY_AFTER))
                else:
                    raise error
        except (aiohttp.ClientError, OSError, orjson.JSONDecodeError, *_SOCKS_ERRORS) as failure:
            cause = _TLS_SETTINGS.sub("", str(failure)) or "timed out"
            raise Unreachable(f"cannot reach {self._credentials.server}: {cause}") from None


def _socks_url(credentials: Credentials) -> str | None:
    """With either spelling the proxy resolves the name, as it does for kubectl."""
    scheme, _, rest = (credentials.proxy or "").partition("://")
    return f"socks5://{rest}" if scheme in ("socks5", "socks5h") else None


def _message(body: bytes, code: int) -> str:
    try:
        return str(orjson.loads(body)["message"])
    except (ValueError, KeyError, TypeError):
        return f"HTTP {code}: {body[:200].decode(errors='replace').strip()}"
