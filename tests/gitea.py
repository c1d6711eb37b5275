"""A real Gitea on loopback: Git over HTTP, commit statuses, and Helm and OCI registries, all behind a password.

Ask for the fixture `gitea`. One server serves the whole session, so give each repository and chart its own name.
"""

import base64
import json
import os
import pwd
import shutil
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pytest

from nova_reconciler.binaries import binary
from tests.git_servers import Repo, self_signed, ssh_key

_SETTINGS = """\
RUN_USER = {user}
WORK_PATH = {folder}
[server]
HTTP_ADDR = {address}
HTTP_PORT = {port}
ROOT_URL = {url}/
OFFLINE_MODE = true
{protocols}
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
; The default hash is slow on purpose, and every request has a password.
PASSWORD_HASH_ALGO = pbkdf2_v1
[service]
REQUIRE_SIGNIN_VIEW = true
[oauth2]
JWT_SIGNING_ALGORITHM = HS256
[webhook]
ALLOWED_HOST_LIST = loopback,private
[indexer]
ISSUE_INDEXER_TYPE = db
[actions]
ENABLED = false
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""
_PLAIN = "DISABLE_SSH = true"
_SECURE = """\
PROTOCOL = https
CERT_FILE = {folder}/tls.crt
KEY_FILE = {folder}/tls.key
START_SSH_SERVER = true
SSH_DOMAIN = {address}
SSH_LISTEN_HOST = {address}
SSH_PORT = 2222
SSH_SERVER_HOST_KEYS = {folder}/host_key
"""


@dataclass(frozen=True)
class Gitea:
    host: str
    folder: Path
    certificate: bytes | None = None
    known_hosts: bytes | None = None
    user: str = "deploy"
    password: str = "g1tea-s3cret"

    @property
    def url(self) -> str:
        return f"{'https' if self.certificate else 'http'}://{self.host}"

    @property
    def helm_url(self) -> str:
        return f"{self.url}/api/packages/{self.user}/helm"

    @property
    def oci_url(self) -> str:
        return f"oci://{self.host}/{self.user}"

    @property
    def secret(self) -> dict[str, bytes]:
        """The data of a Secret that gives access to all of it."""
        return {"username": self.user.encode(), "password": self.password.encode()}

    @property
    def basic(self) -> str:
        return base64.b64encode(f"{self.user}:{self.password}".encode()).decode()

    def api(self, method: str, path: str, body: object = None):
        """`path` is below /api/v1, such as /repos/deploy/shop/statuses/SHA. A refusal is an HTTPError."""
        data = None if body is None else json.dumps(body).encode()
        return json.loads(self._request(method, f"{self.url}/api/v1{path}", data, "application/json") or "null")

    def token(self, name: str) -> str:
        return self.api("POST", f"/users/{self.user}/tokens", {"name": name, "scopes": ["all"]})["sha1"]

    def create_repository(self, name: str) -> str:
        """The URL of a new, private and empty repository."""
        return self.api("POST", "/user/repos", {"name": name, "private": True, "default_branch": "main"})["clone_url"]

    def push(self, repo: Repo, url: str) -> None:
        settings = ["-c", f"http.extraHeader=Authorization: Basic {self.basic}"]
        settings += ["-c", f"http.sslCAInfo={self.folder}/tls.crt"] if self.certificate else []
        repo.git(*settings, "push", "-q", "--tags", url, "+main")

    def publish(self, archive: Path) -> None:
        """Adds a packaged chart to the repository at `helm_url`."""
        self._request("POST", f"{self.helm_url}/api/charts", archive.read_bytes(), "application/gzip")

    def publish_oci(self, archive: Path) -> None:
        """Adds a packaged chart to the registry at `oci_url`."""
        login = ["--plain-http", f"--username={self.user}", f"--password={self.password}"]
        _run([binary("helm"), "push", archive, self.oci_url, *login], env={"HOME": str(self.folder)})

    def _request(self, method: str, url: str, data: bytes | None, media_type: str) -> bytes:
        headers = {"Authorization": f"Basic {self.basic}", "Content-Type": media_type}
        request = urllib.request.Request(url, data, headers, method=method)
        trust = self.certificate and ssl.create_default_context(cadata=self.certificate.decode())
        with urllib.request.urlopen(request, timeout=60, context=trust) as reply:
            return reply.read()


@contextmanager
def running_gitea(address: str = "127.0.0.1", *, secure: bool = False) -> Iterator[Gitea]:
    """A secure one serves HTTPS and SSH. Any other address than loopback must be in the test's own namespace."""
    # Gitea does not run as root. Another user can reach neither root's cache nor pytest's folders.
    owner = pwd.getpwuid(os.geteuid()) if os.geteuid() else pwd.getpwnam("nobody")
    with socket.create_server((address, 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="nova-gitea-") as name, Path(name, "web.log").open("w") as log:
        served, settings = Gitea(f"{address}:{port}", Path(name)), Path(name, "app.ini")
        if secure:
            (certificate, key), (host_key, public) = self_signed(address), ssh_key()
            for file, data in {"tls.crt": certificate, "tls.key": key, "host_key": host_key}.items():
                Path(name, file).write_bytes(data)
            served = replace(served, certificate=certificate, known_hosts=f"[{address}]:2222 ".encode() + public)
        where = {"user": owner.pw_name, "folder": name, "address": address, "port": port, "url": served.url}
        settings.write_text(_SETTINGS.format(protocols=(_SECURE if secure else _PLAIN).format(**where), **where))
        for path in (name, *Path(name).iterdir()):
            os.chown(path, owner.pw_uid, owner.pw_gid)
        program = [shutil.copy(binary("gitea"), name), f"--config={settings}", f"--work-path={name}"]
        env = {"PATH": os.environ["PATH"], "HOME": name, "USER": owner.pw_name}
        as_owner = {"env": env, "cwd": name, "user": owner.pw_uid, "group": owner.pw_gid}
        _run([*program, "migrate"], **as_owner)
        account = [f"--username={served.user}", f"--password={served.password}", "--email=deploy@example.com"]
        _run([*program, "admin", "user", "create", "--admin", "--must-change-password=false", *account], **as_owner)
        process = subprocess.Popen([*program, "web"], stdout=log, stderr=log, **as_owner)
        try:
            deadline = time.monotonic() + 120
            while not _answers(served):
                assert process.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()
                time.sleep(0.05)
            yield served
        finally:
            process.kill()
            process.wait()


@pytest.fixture(scope="session")
def gitea():
    with running_gitea() as served:
        yield served


def _answers(served: Gitea) -> bool:
    with suppress(OSError):
        return bool(served.api("GET", "/version"))
    return False


def _run(command: list, **options) -> None:
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
