"""Times `novactl plan` as a whole process: against kubectl, `resilience`, ten times the size, and the retail store."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.big_repo import write_fleet, write_manifests
from benchmarks.rig import deployment
from nova_reconciler.binaries import binary
from nova_reconciler.sources.yaml.codec import dump_all

_RETAIL_STORE = Path(__file__).parents[1] / "examples/retail-store"
_CLUSTERS, _SMALL, _LARGE = 100, 10_000, 100_000
_RUNS_PER_ROUND = 3

Command = Sequence[str | Path]


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def measure(rounds: int = 3) -> dict[str, float]:
    """The commands take turns, so that a change in the machine's speed falls on all of them."""
    with tempfile.TemporaryDirectory(prefix="nova-bench-") as scratch:
        small, large = _repository(Path(scratch, "small"), _SMALL), _repository(Path(scratch, "large"), _LARGE)
        read_only: Command = [binary("kubectl"), "label", "--local", "-R", "-f", small / "manifests", "a=b", "-o=name"]
        quick = {"kubectl": read_only, "small": _plan(small), "retail": _plan(_RETAIL_STORE)}
        quick["resilience"] = _novactl("resilience", small)
        # The first run compiles Python's bytecode, as an installation would have.
        for command in quick.values():
            _run(command)
        costs: dict[str, list[Cost]] = {name: [] for name in (*quick, "large")}
        for _ in range(rounds):
            for name, command in [*quick.items()] * _RUNS_PER_ROUND + [("large", _plan(large))]:
                costs[name].append(_run(command))
        replan = median(_replans(small, rounds * _RUNS_PER_ROUND))
    seconds = {name: median(cost.seconds for cost in found) for name, found in costs.items()}
    megabytes = {name: median(cost.megabytes for cost in found) for name, found in costs.items()}
    return {
        "kubectl_10k_s": seconds["kubectl"],
        "plan_10k_s": seconds["small"],
        "plan_10k_over_kubectl": seconds["small"] / seconds["kubectl"],
        "replan_10k_s": replan,
        "replan_10k_over_kubectl": replan / seconds["kubectl"],
        "resilience_10k_s": seconds["resilience"],
        "resilience_over_plan": seconds["resilience"] / seconds["small"],
        "plan_100k_s": seconds["large"],
        "plan_100k_over_10k": seconds["large"] / seconds["small"],
        "plan_10k_mb": megabytes["small"],
        "plan_100k_mb": megabytes["large"],
        "memory_100k_over_10k": megabytes["large"] / megabytes["small"],
        "plan_retail_store_s": seconds["retail"],
    }


def _repository(folder: Path, objects: int) -> Path:
    folder.mkdir()
    write_manifests(folder / "manifests", objects, write_fleet(folder / "fleet.yaml", _CLUSTERS))
    return folder


def _plan(folder: Path) -> Command:
    """With --strict, a run that leaves anything unplaced fails, and is not counted as a quick one."""
    return [*_novactl("plan", folder), "--strict"]


def _novactl(command: str, folder: Path) -> Command:
    return [Path(sys.executable).with_name("novactl"), command, folder / "manifests", "--fleet", folder / "fleet.yaml"]


def _replans(folder: Path, count: int) -> Iterator[float]:
    """From saving one file until `plan --watch` has printed the new plan."""
    edited = min((folder / "manifests").rglob("*.yaml"))
    command = [*_novactl("plan", folder), "--watch"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        plans = (line for line in process.stderr or () if line.startswith("Watching"))
        try:
            next(plans)
            for number in range(count):
                start = time.perf_counter()
                edited.write_text(f"{edited.read_text()}---\n{dump_all([deployment(f'added-{number}')])}")
                next(plans)
                yield time.perf_counter() - start
        finally:
            process.terminate()


def _run(command: Command) -> Cost:
    env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, env=env) as process:
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


if __name__ == "__main__":
    print(json.dumps({name: round(value, 2) for name, value in measure().items()}, indent=2))
