"""Single-node clusters with real containers, joined by a bridge in the network namespace of the test run."""

import json
import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

from nova_kube.errors import KubeError
from nova_reconciler.binaries import binary, installed
from nova_schemas.objects import dig, is_true
from tests.builders import manifest
from tests.e2e.harness import Api, eventually
from tests.real import cgroups, images
from tests.real.debian import output

COREDNS = "coredns==1.8.4"
GATEWAY = "10.200.0.1"
_CONTAINERD = """\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
# Root may lack CAP_SYS_RESOURCE.
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dir = "/usr/lib/cni", conf_dir = "{folder}/cni"}}
[plugins."io.containerd.internal.v1.opt"]
path = "/var/lib/opt"
"""
_COREFILE = """\
.:53 {{
  kubernetes cluster.local {{
    kubeconfig {folder}/super-admin.conf kubernetes-super-admin@{name}
  }}
}}
"""


def ip(words):
    output("ip", *words.split())


def connect():
    """Makes the bridge. It refuses a namespace that has a link to anything else."""
    links = {link["ifname"] for link in json.loads(output("ip", "-4", "--json", "address"))}
    assert "NOVA_TEST_CGROUP" in os.environ and links <= {"lo", "fleet"}, "run these tests with `make test-real`"
    if "fleet" not in links:
        for words in ("link set lo up", "link add fleet up type bridge", f"address add {GATEWAY}/24 dev fleet"):
            ip(words)
        Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


class Node:
    def __init__(self, name, number):
        self.name, self.folder = name, Path("/var/tmp", name)
        self.address, self.load_balancer = f"10.200.0.{10 + number}", f"10.202.0.{number}"
        self._pods, self._services = f"10.201.{number}.0/24", f"10.{100 + number}.0.0/16"
        self.kubeconfig = self.folder / "super-admin.conf"

    def start(self):
        if self.folder.exists():
            return
        for name, text in self._settings().items():
            (self.folder / name).parent.mkdir(exist_ok=True, parents=True)
            (self.folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
        programs = [
            binary("kube-apiserver").parent,
            binary("kubectl").parent,
            binary("etcd").parent,
            installed(COREDNS),
        ]
        env = {
            "PATH": os.pathsep.join([*map(str, programs), "/usr/sbin", "/usr/bin"]),
            "HOME": str(self.folder),
            "FOLDER": str(self.folder),
            "NAME": self.name,
            "ADDRESS": self.address,
            "GATEWAY": GATEWAY,
            "SERVICES": self._services,
            "HIERARCHIES": " ".join(cgroups.hierarchies()),
        }
        join = "".join(f"echo $$ >{folder}/cgroup.procs; " for folder in cgroups.create(self.name))
        enter = "exec unshare --mount --net --pid --uts --ipc --cgroup --fork --kill-child --mount-proc sh $0"
        with (self.folder / "init.log").open("w") as log:
            command = ["sh", "-ec", join + enter, Path(__file__).with_name("node.sh")]
            pid = subprocess.Popen(command, env=env, stdout=log, stderr=log, start_new_session=True).pid
        (self.folder / "pid").write_text(str(pid))
        eventually(lambda: Path(f"/proc/{pid}/ns/net").readlink() != Path("/proc/self/ns/net").readlink())
        ip(f"link add {self.name} up master fleet type veth peer name eth0 netns {pid}")
        for network in (self._pods, self._services, self.load_balancer):
            ip(f"route add {network} via {self.address}")

    def wait(self, *wanted_images):
        """Until pods of these images can run."""
        eventually(lambda: (self.folder / "logs/coredns.log").exists(), 300)
        self.api = Api(self.kubeconfig)
        self.load(images.PAUSE, *wanted_images)
        eventually(lambda: is_true(self.api.list("Node")[0]["status"], "Ready") if self.api.list("Node") else None, 120)
        default = {"storageclass.kubernetes.io/is-default-class": "true"}
        local = manifest("StorageClass", "local", "storage.k8s.io/v1", namespace=None, annotations=default)
        self.api.apply(local | {"provisioner": "example.com/local"})
        threading.Thread(target=self._stand_in_for_a_cloud, daemon=True).start()

    def load(self, *wanted):
        for image in wanted:
            marker = self.folder / images.archive(image).name
            if not marker.exists():
                self.run("ctr", "--namespace=k8s.io", "images", "import", images.archive(image))
                marker.touch()

    def run(self, *command):
        return output("nsenter", "--mount", "--net", "--target", (self.folder / "pid").read_text(), *command)

    def set_link(self, state):
        ip(f"link set {self.name} {state}")

    def _stand_in_for_a_cloud(self):
        """Gives each claim a folder, and the load balancer an address that kube-proxy then answers on."""
        while not threading.Event().wait(0.5):
            with suppress(KubeError):
                for claim in self.api.list("PersistentVolumeClaim"):
                    if dig(claim, "status", "phase") == "Pending":
                        self.api.apply(self._volume_for(claim))
                for service in self.api.list("Service"):
                    if service["spec"]["type"] == "LoadBalancer" and not dig(service, "status", "loadBalancer"):
                        ingress = {"loadBalancer": {"ingress": [{"ip": self.load_balancer}]}}
                        self.api.patch(service, {"status": ingress}, "status")

    def _volume_for(self, claim):
        metadata = claim["metadata"]
        (folder := self.folder / "volumes" / metadata["uid"]).mkdir(parents=True, exist_ok=True)
        here = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
        spec = {
            "storageClassName": "local",
            "accessModes": claim["spec"]["accessModes"],
            "capacity": claim["spec"]["resources"]["requests"],
            "claimRef": {field: metadata[field] for field in ("namespace", "name", "uid")},
            "local": {"path": str(folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [here]}},
        }
        return manifest("PersistentVolume", metadata["uid"], namespace=None, spec=spec)

    def _settings(self):
        folder, kubeadm = str(self.folder), "kubeadm.k8s.io/v1beta4"
        endpoint = {"localAPIEndpoint": {"advertiseAddress": self.address}, "nodeRegistration": {"name": self.name}}
        cluster = {
            "clusterName": self.name,
            "kubernetesVersion": "v1.34.3",
            "certificatesDir": f"{folder}/pki",
            "encryptionAlgorithm": "ECDSA-P256",
            "networking": {"serviceSubnet": self._services},
        }
        documents = ({"kind": "InitConfiguration"} | endpoint, {"kind": "ClusterConfiguration"} | cluster)
        addresses = {"type": "host-local", "subnet": self._pods, "routes": [{"dst": "0.0.0.0/0"}]}
        return {
            "kubeadm.json": "".join(f"---\n{json.dumps({'apiVersion': kubeadm} | one)}\n" for one in documents),
            "containerd.toml": _CONTAINERD.format(pause=images.PAUSE, folder=folder),
            "cni/pods.conflist": {
                "cniVersion": "0.4.0",
                "name": "pods",
                "plugins": [{"type": "ptp", "ipam": addresses}],
            },
            "Corefile": _COREFILE.format(folder=folder, name=self.name),
            "kubelet.json": {
                "apiVersion": "kubelet.config.k8s.io/v1beta1",
                "kind": "KubeletConfiguration",
                "authentication": {"x509": {"clientCAFile": f"{folder}/pki/ca.crt"}},
                "authorization": {"mode": "AlwaysAllow"},
                "cgroupDriver": "cgroupfs",
                "clusterDNS": [self.address],
                "clusterDomain": "cluster.local",
                "resolvConf": "",
                "volumePluginDir": "/var/lib/plugins",
                "failSwapOn": False,
                "oomScoreAdj": 0,
                "maxOpenFiles": 20000,
                "imageGCHighThresholdPercent": 100,
                "evictionHard": {"nodefs.available": "0%"},
            },
            "kube-proxy.json": {
                "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
                "kind": "KubeProxyConfiguration",
                "clientConnection": {"kubeconfig": str(self.kubeconfig)},
                "mode": "iptables",
                "oomScoreAdj": 0,
                # These too would be set for the whole machine.
                "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
            },
        }
