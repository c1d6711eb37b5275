"""`make test-real`: builds the images, then runs this folder's tests in namespaces that end with the run.

Arguments go to pytest.
"""

import os
import platform
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

from nova_reconciler.binaries import binary, installed
from tests.real import cgroups, debian
from tests.real.nodes import COREDNS

HERE = Path(__file__).parent
_LEAST_MEMORY = 12 * 2**30


def obstacles():
    if sys.platform != "linux" or platform.machine() != "x86_64":
        yield "Linux on x86-64, for which conda-forge has the kubelet"
        return
    if os.geteuid():
        yield "root, to start containers"
    if missing := [name for name in ("apt-get", "dpkg-deb", "git", "nsenter", "unshare") if not shutil.which(name)]:
        yield f"a Debian system with {', '.join(missing)}"
    elif not debian.mirror():
        yield "a Debian mirror in apt's settings, or in NOVA_DEBIAN_MIRROR"
    elif not os.geteuid() and subprocess.run(["unshare", "--mount", "--net", "--pid", "--fork", "true"]).returncode:
        yield "the right to make namespaces, which a container has only if it is privileged"
    if "overlay" not in Path("/proc/filesystems").read_text().split():
        yield "the overlay file system"
    if psutil.virtual_memory().available < _LEAST_MEMORY:
        yield f"{_LEAST_MEMORY // 2**30} GiB of free memory, since the nodes' disks are in memory"


def isolated(*command, network):
    """Nothing that it mounts or starts outlives it, or this process."""
    namespaces = ["--mount", "--pid", "--fork", "--kill-child", "--mount-proc", *(() if network else ("--net",))]
    env = os.environ | {
        "NOVA_DEBIAN_MIRROR": debian.mirror(),
        "NOVA_TEST_CGROUP": f"{cgroups.PREFIX}{os.getpid()}",
        "XDG_CACHE_HOME": str(debian.CACHE.parents[1]),
    }
    enter = ["setpriv", "--pdeathsig=KILL", "unshare", *namespaces, "sh", HERE / "enter.sh", debian.node_tools()]
    with subprocess.Popen([*enter, *command], env=env) as process:
        try:
            return process.wait()
        finally:
            process.kill()


def main():
    if missing := list(obstacles()):
        sys.exit("The tests on real nodes cannot run here. They need:\n" + "\n".join(f"  {line}" for line in missing))
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    start = time.monotonic()
    # The tests have no route to a download.
    for program in ("etcd", "gitea", "helm", "kubectl", "kube-apiserver"):
        binary(program)
    installed(COREDNS)
    debian.etcd_programs()
    try:
        code = isolated(sys.executable, "-m", "tests.real.images", network=True)
        code = code or isolated(sys.executable, "-m", "pytest", "-v", "-rP", HERE, *sys.argv[1:], network=False)
    finally:
        cgroups.remove_unused()
    print(f"Took {time.monotonic() - start:.0f} s.")
    sys.exit(code)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
