"""The tests share one installed fleet. Each has a namespace, and a repository on a real Git server."""

import secrets

import pytest

from tests.builders import manifest
from tests.e2e.harness import as_yaml, ref
from tests.git_servers import Repo
from tests.gitea import running_gitea
from tests.real.fleet import PATIENCE, RealFleet, soon
from tests.real.nodes import GATEWAY


@pytest.fixture(scope="session")
def fleet():
    real = RealFleet()
    real.install_hub()
    for node in real.nodes:
        real.install_agent(node)
    return real


@pytest.fixture(scope="session")
def git_server(fleet):
    with running_gitea(GATEWAY, secure=True) as served:
        yield served


class Project:
    """A repository, and a GitSource and a namespace of the same name."""

    def __init__(self, fleet, server, folder):
        self.name, self._fleet, self._server = f"t{secrets.token_hex(4)}", fleet, server
        self.url, self._repo = server.create_repository(self.name), Repo(folder)
        self.source = ref("GitSource", self.name)

    def push(self, *objects):
        commit = self._repo.commit({"all.yaml": as_yaml(*objects)})
        self._server.push(self._repo, self.url)
        return commit

    def follow(self, credential=None, **spec):
        """It polls so seldom that only a webhook or `novactl wait` makes it fetch."""
        credential = credential or self._server.secret | {"ca.crt": self._server.certificate}
        data = {key: value.decode() for key, value in credential.items()}
        spec = {"url": self.url, "interval": "1h", "secretRef": {"name": self.name}, **spec}
        secret = manifest("Secret", self.name, namespace="elotl", stringData=data)
        self._fleet.hub.apply(secret, self.source | {"spec": spec | {"targetNamespace": self.name}})

    def wait(self, code=0):
        return self._fleet.shell(f"novactl wait {self.name} --timeout {PATIENCE}s", code=code)

    def release(self, *objects, code=0):
        self.push(*objects)
        return self.wait(code)

    def clear(self):
        if self._fleet.hub.get(self.source):
            self.push(manifest("ConfigMap", "last", namespace=self.name))
            self._fleet.hub.patch(self.source, {"spec": {"rollout": None}})
            self._fleet.shell(f"novactl wait {self.name} || novactl source approve {self.name}", code=None)
            soon(lambda: not self._fleet.pods(self.name))
            self._fleet.hub.delete(self.source)


@pytest.fixture
def project(fleet, git_server, tmp_path):
    made = Project(fleet, git_server, tmp_path)
    yield made
    made.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """The nodes vanish with the run, so a failure shows what they knew."""
    report = yield
    if report.failed and (real := item.funcargs.get("fleet")):
        script = "kubectl get pods -A; kubectl -n elotl logs -l app.kubernetes.io/part-of=nova --prefix --tail 15"
        report.sections += [(node.name, real.shell(script, on=node, code=None)) for node in real.nodes]
    return report
