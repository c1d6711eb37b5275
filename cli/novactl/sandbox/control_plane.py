"""The credentials and command lines of one cluster's Kubernetes programs."""

import os
from pathlib import Path

import orjson

from nova_reconciler import hub_flags
from nova_reconciler.binaries import binary, installed
from novactl.sandbox.certificates import Authority, signing_key
from novactl.sandbox.folder import Folder, write_private
from novactl.sandbox.kubeconfigs import Access, write_kubeconfig
from novactl.sandbox.ports import LOOPBACK
from novactl.sandbox.probe import Probe
from novactl.sandbox.processes import Program
from novactl.sandbox.shapes import HUB

_ADMINS = "system:masters"
# These would wait for heartbeats, disks and clouds that do not exist.
_WORKLOAD_CONTROLLERS = (
    "--controllers=*,-nodelifecycle,-cloud-node-lifecycle,-nodeipam,-route,-service,-ttl,"
    "-attachdetach,-persistentvolume-expander"
)
_AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["RequestReceived"],
    "rules": [{"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]}],
}


class ControlPlane:
    def __init__(self, folder: Folder, name: str, port: int) -> None:
        self.name = name
        self._folder, self._home = folder, folder.private(f"apiserver-{name}")
        self._authority = Authority(name)
        self._ca, self._ca_key = self._authority.pair.write(self._home, "ca")
        self._token_key = write_private(self._home / "tokens.key", signing_key())
        admin = self._authority.client("admin", _ADMINS)
        self._probe = Probe(port, "/readyz", str(self._ca), *map(str, admin.write(self._home, "admin")))
        self.admin = Access(name, self._probe.server, self._authority.pair.certificate, admin)

    def access(self, user: str, group: str | None = None) -> Access:
        return self.admin._replace(credential=self._authority.client(user, group))

    def kubeconfig_for(self, program: str) -> Path:
        """Full rights, under a name that tells the program apart in an audit log."""
        return write_kubeconfig(self._home / f"{program}.kubeconfig", self.access(f"sandbox:{program}", _ADMINS))

    def api_server(self, etcd: Probe, *, bare: bool = False, audit: bool = False) -> Program:
        certificate, key = self._authority.server().write(self._home, "server")
        command = [
            self._program("kube-apiserver"),
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--secure-port={self._probe.port}",
            # Endpoints cannot hold a loopback address.
            "--endpoint-reconciler-type=none",
            f"--tls-cert-file={certificate}",
            f"--tls-private-key-file={key}",
            f"--client-ca-file={self._ca}",
            "--anonymous-auth=false",
            "--authorization-mode=RBAC",
            f"--etcd-servers={etcd.server}",
            f"--etcd-prefix=/{self.name}",
            f"--etcd-cafile={etcd.authority_file}",
            f"--etcd-certfile={etcd.certificate_file}",
            f"--etcd-keyfile={etcd.key_file}",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._token_key}",
            f"--service-account-signing-key-file={self._token_key}",
            "--profiling=false",
            *(hub_flags.API_SERVER_FLAGS if self.name == HUB else _workload_flags(bare)),
            *(self._audit_flags() if audit else ()),
        ]
        return Program(f"apiserver-{self.name}", command, self._probe)

    def controller_manager(self) -> Program:
        workload_flags = (
            _WORKLOAD_CONTROLLERS,
            f"--service-account-private-key-file={self._token_key}",
            f"--root-ca-file={self._ca}",
            # It creates this folder, by default under /usr.
            f"--flex-volume-plugin-dir={self._home / 'volume-plugins'}",
        )
        command = [
            *self._client_command("kube-controller-manager"),
            f"--cluster-signing-cert-file={self._ca}",
            f"--cluster-signing-key-file={self._ca_key}",
            *(hub_flags.CONTROLLER_MANAGER_FLAGS if self.name == HUB else workload_flags),
        ]
        return Program(f"controller-manager-{self.name}", command)

    def kube_scheduler(self) -> Program:
        return Program(f"kube-scheduler-{self.name}", self._client_command("kube-scheduler"))

    def _program(self, name: str) -> str:
        version = self.name != HUB and os.environ.get("NOVA_SANDBOX_KUBERNETES")
        return str(installed(f"kubernetes-server=={version}") / name if version else binary(name))

    def _client_command(self, program: str) -> list[str]:
        return [
            self._program(program),
            f"--kubeconfig={self.kubeconfig_for(program)}",
            "--secure-port=0",
            "--leader-elect=false",
            "--kube-api-qps=500",
            "--kube-api-burst=1000",
        ]

    def _audit_flags(self) -> list[str]:
        policy = write_private(self._home / "audit-policy.json", orjson.dumps(_AUDIT_POLICY))
        log = write_private(self._folder.audit_log(self.name), b"")
        return [f"--audit-policy-file={policy}", f"--audit-log-path={log}"]


def _workload_flags(bare: bool) -> list[str]:
    # Each of these leaves work for a controller that is not running.
    disabled = ["TaintNodesByCondition", *(("ServiceAccount", "StorageObjectInUseProtection") if bare else ())]
    return [
        "--allow-privileged",
        "--service-cluster-ip-range=10.96.0.0/16",
        # As on GKE and EKS.
        "--enable-admission-plugins=ExtendedResourceToleration",
        f"--disable-admission-plugins={','.join(disabled)}",
    ]
