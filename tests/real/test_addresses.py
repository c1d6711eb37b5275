"""What may be tried only in a network namespace of the tests' own."""

import aiohttp
from aiohttp import web

from nova_kube.http_server import serving
from tests.real import nodes


async def test_the_address_that_the_charts_give_is_served_over_ipv6_too():
    async def answer(_):
        return web.Response(text="ok")

    nodes.connect()
    async with serving(("0.0.0.0", 18081), [web.get("/healthz", answer)]), aiohttp.ClientSession() as http:
        for host in ("127.0.0.1", "[::1]"):
            async with http.get(f"http://{host}:18081/healthz") as response:
                assert await response.text() == "ok"
