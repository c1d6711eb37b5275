"""Backup, restore, reinstall and upgrade, by the manual's own commands. Workloads must not notice any of it.

These replace the hub that the other tests share, so they run last, and in this order.
"""

import re
import tarfile
import threading
import time
from contextlib import contextmanager

import pytest

from nova_kube.errors import KubeError
from tests.builders import manifest
from tests.e2e.harness import BOTH, ROOT, ref
from tests.real import images
from tests.real.fleet import HOME, HUB_VALUES, app, restarts, service, soon
from tests.real.load import Load
from tests.released import Release

SAVE_KEYS, SNAPSHOT, _, STOP, UNPACK, START = re.findall(
    r"```sh\n(.*?)```", (ROOT / "docs/backup.md").read_text(), re.DOTALL
)
SECRET = manifest("Secret", "kept", namespace="elotl", stringData={"key": "value"})


@contextmanager
def undisturbed(fleet, name):
    """Afterwards, the hub still has what it had, and still steers the same pods."""
    web = app("web", name, annotations=BOTH)
    fleet.hub.apply(ref("Namespace", name), web, service("web", name, annotations=BOTH), SECRET)
    soon(lambda: all(node.api.ready(web) for node in fleet.nodes) and fleet.hub.ready(web))
    pods, uid = fleet.pods(name), fleet.hub.uid(SECRET)
    with Load(fleet, name, "web") as load:
        yield
        assert soon(lambda: fleet.hub.uid(SECRET)) == uid
        fleet.hub.patch(web, {"metadata": {"labels": {"after": "yes"}}})
        soon(lambda: all(node.api.field(web, "metadata", "labels", "after") for node in fleet.nodes))
    assert fleet.pods(name) == pods and load.failures == []
    fleet.hub.delete(web)
    soon(lambda: not fleet.pods(name))


def hub_restarts(fleet):
    pods = fleet.onprem.api.list("Pod", "elotl", labelSelector="app.kubernetes.io/instance=nova-control-plane")
    assert pods
    return {pod["metadata"]["name"]: count for pod in pods if (count := restarts(pod))}


def back_up_and_restore(fleet, name, *, members):
    later = manifest("ConfigMap", name, namespace="elotl")
    with undisturbed(fleet, name):
        fleet.shell(f"rm -rf restored; {SAVE_KEYS}{SNAPSHOT}", on=fleet.onprem)
        fleet.hub.apply(later)
        fleet.write_values(highAvailability=members > 1)
        unpack = UNPACK if members > 1 else UNPACK.replace(" etcd-1 etcd-2", "")
        fleet.shell(STOP + unpack + START, on=fleet.onprem)
        fleet.forget_hub()
        assert fleet.hub.get(later) is None
    assert len(fleet.onprem.api.list("Pod", "elotl", labelSelector="app.kubernetes.io/name=etcd")) == members
    assert hub_restarts(fleet) == {}


def test_no_container_of_the_hub_has_restarted(fleet):
    assert hub_restarts(fleet) == {}


def test_a_diagnostics_archive_has_the_schedulers_log(fleet):
    context = fleet.shell("kubectl config current-context", on=fleet.onprem).strip()
    hosting = f"--hosting-cluster-kubeconfig={fleet.onprem.kubeconfig} --hosting-cluster-context={context}"
    fleet.shell(f"novactl diagnostics --out bundle.tar.gz {hosting}")
    with tarfile.open(HOME / "bundle.tar.gz") as archive:
        logs = [archive.extractfile(file).read() for file in archive if file.isfile() and "nova-scheduler" in file.name]
    assert any(b"objects from the hub" in log for log in logs)


def test_a_hub_of_one_replica_is_restored(fleet):
    back_up_and_restore(fleet, "one", members=1)


def test_a_hub_comes_back_with_its_data_after_an_uninstall(fleet):
    with undisturbed(fleet, "again"):
        fleet.shell("novactl uninstall control-plane nova", on=fleet.onprem)
        soon(lambda: not fleet.onprem.api.list("Pod", "elotl", labelSelector="app.kubernetes.io/name=apiserver"))
        fleet.install_hub()


@pytest.mark.parametrize("name", ["grown", "three"])
def test_a_hub_of_three_replicas_is_restored_from_one_and_from_three(fleet, name):
    back_up_and_restore(fleet, name, members=3)


def test_a_hub_of_three_replicas_answers_all_through_an_upgrade(fleet):
    times, errors, done = [], [], threading.Event()

    def read():
        while not done.wait(0.25):
            start = time.monotonic()
            try:
                fleet.hub.list("Cluster")
            except KubeError as error:
                errors.append(f"{time.strftime('%X')} {error}")
            times.append(time.monotonic() - start)

    before, reader = fleet.pods("elotl")["onprem"], threading.Thread(target=read)
    reader.start()
    try:
        fleet.shell("novactl install control-plane nova --set podAnnotations.upgraded=yes", on=fleet.onprem)
        soon(lambda: len(before.keys() & fleet.pods("elotl")["onprem"].keys()) == 1)
    finally:
        done.set()
        reader.join()
    print(f"{len(times)} reads, the slowest in {max(times):.1f} s")
    assert errors == []


def test_a_fleet_of_the_last_release_is_upgraded(fleet, tmp_path):
    release, old = Release(tmp_path), f"--image-tag={images.RELEASED}"
    for node in fleet.nodes:
        node.load(f"{images.NOVA}:{images.RELEASED}")
        fleet.shell(f"novactl uninstall agent {node.name}", on=node)
    fleet.shell("novactl uninstall control-plane nova --delete-data", on=fleet.onprem)
    fleet.write_values(image=HUB_VALUES["image"] | {"tag": images.RELEASED})
    release.novactl("install", "cp", "nova", f"--kubeconfig={fleet.onprem.kubeconfig}", f"--values={HOME}/hub.yaml")
    fleet.forget_hub()
    for node in fleet.nodes:
        release.novactl("install", "agent", node.name, f"--kubeconfig={node.kubeconfig}", old)

    with undisturbed(fleet, "old-agents"):
        fleet.shell(f"novactl install control-plane nova --image-tag {images.CURRENT}", on=fleet.onprem)
    with undisturbed(fleet, "new-agents"):
        # One keeps the image's name, and the other changes to the small image.
        fleet.shell(f"novactl install agent onprem --image-tag {images.CURRENT}", on=fleet.onprem)
        fleet.install_agent(fleet.cloud)
    pods = [pod for node in fleet.nodes for pod in node.api.list("Pod", "elotl")]
    assert not [pod for pod in pods if pod["spec"]["containers"][0]["image"].endswith(images.RELEASED)]
