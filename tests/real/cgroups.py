"""The nodes' cgroups, which are all that a run makes outside its own namespaces and the cache."""

import os
import time
from contextlib import suppress
from pathlib import Path

import psutil

PREFIX = "nova-real-"
_ROOT = Path("/sys/fs/cgroup")


def hierarchies():
    """For each name under /sys/fs/cgroup, the folder in which a run's cgroup goes."""
    if (_ROOT / "cgroup.controllers").exists():
        # In version 2, a cgroup that has processes, as the caller's does, can give no controllers to its children.
        return {"": _ROOT}
    lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
    return {name: _ROOT / name.removeprefix("name=") / path.lstrip("/") for _, name, path in lines if name}


def create(node):
    made = [parent / f"{os.environ['NOVA_TEST_CGROUP']}-{node}" for parent in hierarchies().values()]
    for folder in made:
        folder.mkdir()
        for setting in ("cpuset.cpus", "cpuset.mems"):
            if (folder.parent / setting).exists():
                (folder / setting).write_text((folder.parent / setting).read_text())
    return made


def remove_unused():
    """This run's, and those of any run that was killed."""
    for folder in (found for parent in hierarchies().values() for found in parent.glob(f"{PREFIX}*")):
        owner, deadline = int(folder.name.removeprefix(PREFIX).partition("-")[0]), time.monotonic() + 60
        # The kernel takes a moment to end a namespace's processes.
        while folder.exists() and (owner == os.getpid() or not psutil.pid_exists(owner)):
            assert time.monotonic() < deadline, f"{folder} is still in use"
            for inner, _, _ in os.walk(folder, topdown=False):
                with suppress(OSError):
                    Path(inner).rmdir()
