"""Real Git servers on loopback that want a credential, and repositories to serve from them."""

import base64
import datetime
import getpass
import ipaddress
import os
import shutil
import socket
import socketserver
import ssl
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

SSHD = shutil.which("sshd", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
_GIT_ENV = {"PATH": os.environ.get("PATH", ""), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}


class Repo:
    """A repository with a work tree, on the branch main."""

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def git(self, *arguments: str, stdin: str = "") -> str:
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        done = subprocess.run(command, cwd=self.path, env=_GIT_ENV, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def commit(self, files: Mapping[str, str | None]) -> str:
        """None deletes a file."""
        for name, text in files.items():
            if text is None:
                (self.path / name).unlink()
            else:
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                (self.path / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "Change")
        return self.git("rev-parse", "HEAD")

    def add_submodule(self, path: str, url: str, commit: str) -> str:
        (self.path / path).mkdir(parents=True, exist_ok=True)
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        self.git("config", "-f", ".gitmodules", f"submodule.{path}.path", path)
        self.git("config", "-f", ".gitmodules", f"submodule.{path}.url", url)
        return self.commit({})


@dataclass
class GitServer:
    base: str
    secret: dict[str, bytes]
    """The data of a Secret that gives access."""
    requests: list[tuple[str, str | None]] = field(default_factory=list)
    """HTTPS only: each request's path and Authorization header."""
    down: bool = False
    """HTTPS only: answer 503."""
    redirect_to: str | None = None
    """HTTPS only: send authorised requests to this base."""

    def url(self, name: str) -> str:
        """The URL of the repository in the folder of that name under the served root."""
        return f"{self.base}/{name}"


@contextmanager
def https_server(root: Path, *, username: str = "deploy", password: str = "s3cret-t0ken") -> Iterator[GitServer]:
    expected = "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            served.requests.append((self.path, self.headers["Authorization"]))
            body = self.rfile.read(int(self.headers["Content-Length"] or 0))
            if served.down:
                self.answer(503, {})
            elif self.headers["Authorization"] != expected:
                self.answer(401, {"WWW-Authenticate": 'Basic realm="git"'})
            elif served.redirect_to:
                self.answer(302, {"Location": served.redirect_to + self.path})
            else:
                self.backend(body)

        do_POST = do_GET

        def backend(self, body: bytes) -> None:
            path, _, query = self.path.partition("?")
            env = _GIT_ENV | {
                "GIT_PROJECT_ROOT": str(root),
                "GIT_HTTP_EXPORT_ALL": "1",
                "GIT_PROTOCOL": self.headers["Git-Protocol"] or "",
                "REQUEST_METHOD": self.command,
                "PATH_INFO": path,
                "QUERY_STRING": query,
                "CONTENT_TYPE": self.headers["Content-Type"] or "",
                "HTTP_CONTENT_ENCODING": self.headers["Content-Encoding"] or "",
            }
            output = subprocess.run(["git", "http-backend"], env=env, input=body, capture_output=True).stdout
            head, _, content = output.partition(b"\r\n\r\n")
            headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
            self.answer(int(headers.pop("Status", "200")[:3]), headers, content)

        def answer(self, status: int, headers: dict[str, str], content: bytes = b"") -> None:
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(content))}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

        def log_message(self, format: str, *args: object) -> None:
            """Requests are kept in `requests` instead."""

    server, authority = tls_server(Handler)
    secret = {"username": username.encode(), "password": password.encode(), "ca.crt": authority}
    served = GitServer(f"https://127.0.0.1:{server.server_address[1]}", secret)
    with serving(server):
        yield served


@contextmanager
def ssh_server(root: Path) -> Iterator[GitServer]:
    """OpenSSH's sshd, one for each connection as under inetd. Skips the test where it is not installed."""
    if not SSHD:
        pytest.skip("needs sshd, from openssh-server")
    if os.geteuid() == 0:
        # As root it wants the empty folder that its service would have made.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    (host_key, host_public), (identity, public) = ssh_key(), ssh_key()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "host").touch(0o600)
        Path(folder, "host").write_bytes(host_key)
        Path(folder, "authorized").write_bytes(b"restrict " + public + b"\n")
        options = (
            *(f"HostKey={folder}/host", f"AuthorizedKeysFile={folder}/authorized", "StrictModes=no", "UsePAM=no"),
            *("AuthenticationMethods=publickey", "AcceptEnv=GIT_PROTOCOL", "KexAlgorithms=curve25519-sha256"),
            # An empty home keeps the user's shell profile out of it.
            f"SetEnv=HOME={folder}",
        )
        command = [SSHD, "-i", "-f", os.devnull, "-E", f"{folder}/log", *(f"-o{option}" for option in options)]

        class Handler(socketserver.BaseRequestHandler):
            def handle(self) -> None:
                self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                subprocess.run(command, stdin=self.request, stdout=self.request, timeout=120)

        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
        port = server.server_address[1]
        secret = {"identity": identity, "known_hosts": f"[127.0.0.1]:{port} ".encode() + host_public + b"\n"}
        with serving(server):
            yield GitServer(f"ssh://{getpass.getuser()}@127.0.0.1:{port}{root.resolve()}", secret)


@contextmanager
def public_url(repo: Repo) -> Iterator[str]:
    """A URL that needs no credential. The scheduler cannot watch it, as it does a path."""
    command = ["git", "daemon", "--inetd", "--export-all", "--log-destination=none", f"--base-path={repo.path.parent}"]

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            subprocess.run(command, stdin=self.request, stdout=self.request, env=_GIT_ENV, timeout=120)

    server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler)
    with serving(server):
        yield f"git://127.0.0.1:{server.server_address[1]}/{repo.path.name}"


def ssh_key() -> tuple[bytes, bytes]:
    """A private key and its public half."""
    key = ed25519.Ed25519PrivateKey.generate()
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption()
    )
    return private, key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)


def tls_server(handler: type[BaseHTTPRequestHandler]) -> tuple[ThreadingHTTPServer, bytes]:
    """Also gives its certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    with tempfile.NamedTemporaryFile() as chain:
        chain.write(_CERTIFICATE + _TLS_KEY)
        chain.flush()
        context.load_cert_chain(chain.name)
    server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    return server, _CERTIFICATE


@contextmanager
def serving(server: socketserver.BaseServer) -> Iterator[None]:
    thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
    thread.start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()
        thread.join()


def self_signed(host: str) -> tuple[bytes, bytes]:
    """A certificate for an IP address or a name, and its key."""
    subject = x509.IPAddress(ipaddress.ip_address(host)) if host[0].isdigit() else x509.DNSName(host)
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, host)])
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([subject]), False)
        .add_extension(x509.BasicConstraints(ca=True, path_length=None), True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), private


_CERTIFICATE, _TLS_KEY = self_signed("127.0.0.1")
