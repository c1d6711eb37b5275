"""How the client gets to a server: through which proxy, and after how long a pause when it is told to slow down."""

import asyncio
import contextlib
import ssl
from unittest import mock

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from nova_kube.client import Client
from nova_kube.credentials import credentials_of
from nova_kube.errors import ApiError, Unreachable
from nova_kube.kubeconfig import PlainContext
from nova_kube.proxies import proxy_for
from novactl.sandbox.certificates import Authority

PROXY = "http://proxy.example:3128"


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_proxied"),
    [
        ("hub.example.com", "", True),
        ("hub.example.com", "other.com, example.com", False),
        ("hub.example.com", ".example.com", False),
        ("hub.example.com", "*.example.com:6443", False),
        ("hub.example.com", "example.com:443,ample.com,,", True),
        ("hub.example.com", "*", False),
        ("10.1.2.3", "10.0.0.0/8", False),
        ("10.1.2.3", "10.2.0.0/16,example.com", True),
        ("[fd00::1]", "fd00::/8", False),
        ("127.0.0.1", "", False),
        ("nova-apiserver.elotl.svc", "", False),
    ],
)
def test_the_environment_chooses_a_proxy_as_it_does_for_kubectl(monkeypatch, host, no_proxy, is_proxied):
    for name, value in {"https_proxy": "proxy.example:3128", "no_proxy": no_proxy}.items():
        monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(name.upper(), value)
    assert proxy_for(f"https://{host}:6443", None) == (PROXY if is_proxied else None)
    assert proxy_for(f"https://{host}:6443", "socks5://other:1080") == "socks5://other:1080"


@contextlib.asynccontextmanager
async def api_server(tmp_path, handler):
    """Gives a function from a proxy's URL to a client."""
    authority, tls = Authority("test"), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    (tmp_path / "pair.pem").write_bytes(b"".join(authority.server()))
    tls.load_cert_chain(tmp_path / "pair.pem")
    server = RawTestServer(handler)
    await server.start_server(ssl=tls)
    url = f"https://127.0.0.1:{server.port}"
    try:
        yield lambda proxy: Client(
            credentials_of(PlainContext(url, authority.pair.certificate, proxy=proxy)), manager="test"
        )
    finally:
        await server.close()


async def answer(_):
    return web.json_response({"major": "1"})


async def socks_greeting(reader, writer):
    await reader.readexactly((await reader.readexactly(2))[1])
    writer.write(b"\x05\x00")
    port = int.from_bytes((await reader.readexactly(10))[-2:])
    writer.write(b"\x05\x00\x00\x01" + bytes(6))
    return port


async def http_greeting(reader, writer):
    port = int((await reader.readuntil(b"\r\n\r\n")).split()[1].rpartition(b":")[2])
    writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
    return port


async def copy(reader, writer):
    with contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)


@pytest.mark.parametrize(("scheme", "greeting"), [("socks5", socks_greeting), ("http", http_greeting)])
async def test_a_proxy_carries_the_requests_and_its_absence_is_an_outage(tmp_path, scheme, greeting):
    tunnels = []

    async def tunnel(reader, writer):
        tunnels.append(port := await greeting(reader, writer))
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer), return_exceptions=True)

    proxy = await asyncio.start_server(tunnel, "127.0.0.1", 0)
    url = f"{scheme}://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
    async with api_server(tmp_path, answer) as connect:
        async with connect(url) as client:
            assert await client.request("GET", "/version") == {"major": "1"} and len(tunnels) == 1
        proxy.close()
        async with connect(url) as client:
            with pytest.raises(Unreachable):
                await client.request("GET", "/version")


async def test_a_server_that_is_overloaded_says_how_long_to_pause(tmp_path):
    pauses = ["3", "86400", "soon"]

    async def handler(request):
        return web.Response(status=429, headers={"Retry-After": pauses.pop(0)}) if pauses else await answer(request)

    async with api_server(tmp_path, handler) as connect, connect(None) as client:
        with mock.patch("nova_kube.client.asyncio", wraps=asyncio, sleep=mock.AsyncMock()) as waiting:
            await client.request("GET", "/version")
    assert [call.args[0] for call in waiting.sleep.await_args_list] == [3, 10, 0.4]


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_request_that_a_stopping_server_turns_away_is_sent_again(tmp_path, method):
    replies = [web.Response(status=503, headers={"Retry-After": "0"})]

    async def handler(request):
        return replies.pop() if replies else await answer(request)

    async with api_server(tmp_path, handler) as connect, connect(None) as client:
        assert await client.request(method, "/version") == {"major": "1"}


@pytest.mark.parametrize(("code", "headers"), [(503, {}), (504, {"Retry-After": "0"})])
async def test_a_write_that_may_have_been_made_is_not_sent_again(tmp_path, code, headers):
    requests = []

    async def handler(request):
        requests.append(request)
        return web.Response(status=code, headers=headers)

    async with api_server(tmp_path, handler) as connect, connect(None) as client:
        with pytest.raises(ApiError, match=str(code)):
            await client.request("POST", "/version")
    assert len(requests) == 1
