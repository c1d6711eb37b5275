"""The scheduler's Prometheus metrics. States are read when scraped, so they cost nothing in between."""

import contextlib
import time
from collections import Counter as Tally
from collections.abc import Iterator, Mapping
from itertools import product
from typing import get_args

from prometheus_client import REGISTRY, Counter, Histogram
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from nova_reconciler.advancing.copy_state import CopyState
from nova_reconciler.advancing.rollouts.entitlements import Entitlements
from nova_reconciler.controllers.scheduling.loop import PlanningLoop
from nova_reconciler.hub.cache import HubCache
from nova_reconciler.hub.heartbeats import Heartbeats
from nova_reconciler.hub.objects import HubObject
from nova_schemas.kinds import CLUSTER, GIT_SOURCE
from nova_schemas.objects import Key, is_true
from nova_schemas.rollout import RolloutState
from nova_schemas.times import parse_time

_PLANNING = Histogram("nova_planning_seconds", "Time to make one plan")
_COMMIT_TO_HEALTHY = Histogram(
    "nova_commit_to_healthy_seconds",
    "From fetching a commit until all that it places is healthy",
    ["source"],
    buckets=(0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600),
)
_HEALED = Counter("nova_drift_healed", "Drift that an agent repaired", ["cluster"])


def export_metrics(cache: HubCache, planning: PlanningLoop, heartbeats: Heartbeats) -> None:
    planning.on_planned.append(_PLANNING.observe)
    planning.on_standing.append(_count_repairs)
    cache.listen(_CommitTimer().on_change)
    REGISTRY.register(_FleetState(cache, planning, heartbeats))


def _count_repairs(_: Key, cluster: str, old: CopyState | None, new: CopyState | None) -> None:
    # With no earlier standing, the history is from before this process.
    if old and new and new.outcome and new.outcome.drift:
        known = old.outcome.drift if old.outcome else ()
        _HEALED.labels(cluster).inc(sum(d.state == "Healed" and d not in known for d in new.outcome.drift))


class _CommitTimer:
    """A commit's own date may be days before its push, so the clock starts when Nova fetches it."""

    def __init__(self) -> None:
        self._fetched: dict[str, tuple[str, float]] = {}

    def on_change(self, key: Key, old: HubObject | None, new: HubObject | None) -> None:
        if key.group_kind != GIT_SOURCE:
            return
        if not old or not new:
            self._fetched.pop(key.name, None)
            return
        if (commit := _newest(new)) and commit != _newest(old):
            self._fetched[key.name] = commit, time.monotonic()
        timed, since = self._fetched.get(key.name, ("", 0))
        if timed == new.status.get("rolledOutCommit"):
            _COMMIT_TO_HEALTHY.labels(key.name).observe(time.monotonic() - since)
            del self._fetched[key.name]


def _newest(source: HubObject) -> str | None:
    return source.status.get("applyingCommit") or source.status.get("appliedCommit")


class _FleetState(Collector):
    def __init__(self, cache: HubCache, planning: PlanningLoop, heartbeats: Heartbeats) -> None:
        self._cache, self._planning = cache, planning
        self._heard: dict[str, float] = {}
        cache.listen(self._on_change)
        heartbeats.on_renewal.append(lambda cluster: self._heard.update({cluster: time.time()}))

    def _on_change(self, key: Key, old: HubObject | None, new: HubObject | None) -> None:
        if key.group_kind != CLUSTER:
            return
        beat = new.status.get("lastUpdateTime") if new else None
        if not beat:
            self._heard.pop(key.name, None)
        elif old is None:
            with contextlib.suppress(ValueError):
                self._heard[key.name] = parse_time(beat)
        elif beat != old.status.get("lastUpdateTime"):
            # This clock, because the agent's may be wrong.
            self._heard[key.name] = time.time()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        fleet_state = self._planning.fleet_state
        if not fleet_state.clusters and not fleet_state.plan.placements:
            # A standby knows nothing, and must not report that as zero.
            return
        states = Tally[str](placement.state for placement in fleet_state.plan.placements.values())
        counts = {state: states[state] for state in ("Placed", "Pending", "Unmatched")}
        yield _gauge("nova_objects", "Objects on the hub, by the state of their placement", "state", counts)
        drifting, failing = (Tally(dict.fromkeys(fleet_state.clusters, 0)) for _ in range(2))
        for here in fleet_state.standing.values():
            for cluster, (_, outcome) in here.items():
                if outcome:
                    drifting[cluster] += bool(outcome.drift) and outcome.drift[0].state != "Healed"
                    failing[cluster] += outcome.state in ("Failed", "Conflict")
        yield _gauge("nova_drifting_objects", "Objects whose drift is not repaired", "cluster", drifting)
        yield _gauge("nova_failing_objects", "Objects that an agent cannot apply", "cluster", failing)
        members = fleet_state.clusters
        awake = {name: member.liveness == "Ready" for name, member in members.items() if member.liveness != "Standby"}
        yield _gauge("nova_cluster_ready", "1 if Ready; absent in standby", "cluster", awake)
        ages = {name: max(time.time() - heard, 0) for name, heard in self._heard.items() if name in awake}
        yield _gauge("nova_cluster_heartbeat_age_seconds", "Time since the agent last reported", "cluster", ages)
        sources = {
            key.name: source.status
            for key, source in self._cache.of_kind(GIT_SOURCE).items()
            if not source.raw["spec"].get("suspend")
        }
        for condition, meaning in (("Synced", "is on the hub"), ("Ready", "is healthy everywhere")):
            values = {name: is_true(status, condition) for name, status in sources.items()}
            yield _gauge(f"nova_source_{condition.lower()}", f"1 if the newest commit {meaning}", "source", values)
        yield from _rollout_gauges(fleet_state.rollouts)


def _rollout_gauges(rollouts: Mapping[str, Entitlements]) -> Iterator[GaugeMetricFamily]:
    gated = {name: rollout for name, rollout in sorted(rollouts.items()) if not rollout.is_open}
    states = GaugeMetricFamily("nova_rollout_state", "1 for the state that it is in", labels=["rollout", "state"])
    for name, state in product(gated, get_args(RolloutState)):
        states.add_metric([name, state], gated[name].status.state == state)
    yield states
    failed = {name: bool(rollout.failure) for name, rollout in gated.items()}
    yield _gauge("nova_rollout_failed", "1 if its newest revision has failed or was undone", "rollout", failed)
    now = time.time()
    idle = {
        name: now - (found.status.progressed_at or now)
        for name, found in gated.items()
        if found.awaited and not found.failure
    }
    yield _gauge("nova_rollout_waiting_seconds", "Time since an unfinished rollout took a step", "rollout", idle)


def _gauge(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(name, meaning, labels=[label])
    for value, number in sorted(values.items()):
        family.add_metric([value], number)
    return family
