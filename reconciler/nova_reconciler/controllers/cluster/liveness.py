"""Tells a silent cluster from a lost one. Silence is timed on the scheduler's clock, not the agents'."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from nova_reconciler.planning.model.cluster_view import pauses_failover
from nova_schemas.cluster import LOST, SILENT, UNREPORTED, Cluster

READY = "ClusterReady"


class Readiness(NamedTuple):
    reason: str
    message: str


@dataclass
class _Pulse:
    heartbeat: tuple[str, str | None] | None
    """Its last report and its Lease's last renewal. None until it has reported."""
    since: float
    beats: int = 0
    """Heard in a row."""


class Liveness:
    def __init__(self, not_ready_after: float, lost_after: float) -> None:
        self._not_ready_after, self._lost_after = not_ready_after, lost_after
        self._pulses: dict[str, _Pulse] = {}
        self._last_mass_silence = -math.inf
        self._last_standby: dict[str, float] = {}

    def excuse(self, now: float) -> None:
        """The scheduler could not listen until now, so no agent is to blame for the silence."""
        for pulse in self._pulses.values():
            pulse.since, pulse.beats = now, 0

    def judge(
        self, clusters: Mapping[str, Cluster], now: float, renewals: Mapping[str, str] | None = None
    ) -> dict[str, Readiness]:
        """A verdict for each cluster that is neither in Standby nor waking."""
        renewals = renewals or {}
        self._pulses = {name: self._pulse(cluster, renewals.get(name), now) for name, cluster in clusters.items()}
        reasons = {
            name: self._reason(cluster, now)
            for name, cluster in clusters.items()
            if not cluster.spec.lifecycle
            and not any(c.type == "Standby" and c.status == "True" for c in cluster.status.conditions)
        }
        silent = sum(reason in (SILENT, LOST) for reason in reasons.values())
        self._last_standby = {
            name: self._last_standby.get(name, -math.inf) if name in reasons else now for name in clusters
        }
        fleet = len(clusters) - sum(reason == UNREPORTED for reason in reasons.values())
        if paused := pauses_failover(silent, fleet):
            self._last_mass_silence = now
        for name, reason in reasons.items():
            since = max(self._pulses[name].since, self._last_mass_silence, self._last_standby[name])
            if reason == SILENT and now - since >= self._lost_after:
                reasons[name] = LOST
        messages = {
            READY: "its agent reports",
            UNREPORTED: "its agent has never reported; check the agent's log, its hub address and its credential",
            SILENT: "its agent is silent" + (", as is most of the fleet, so failover is paused" if paused else ""),
            LOST: "its agent has been silent so long that its workloads may run elsewhere",
        }
        return {name: Readiness(reason, messages[reason]) for name, reason in reasons.items()}

    def _pulse(self, cluster: Cluster, renewal: str | None, now: float) -> _Pulse:
        report, old = cluster.status.last_update_time, self._pulses.get(cluster.name)
        heartbeat = None if report is None else (report, renewal)
        if old is None:
            return _Pulse(heartbeat, now)
        if old.heartbeat == heartbeat:
            return old
        return _Pulse(heartbeat, now, old.beats + 1 if now - old.since < self._not_ready_after else 1)

    def _reason(self, cluster: Cluster, now: float) -> str:
        pulse = self._pulses[cluster.name]
        was = next((c.reason for c in cluster.status.conditions if c.type == "Ready"), UNREPORTED)
        if pulse.heartbeat is None:
            return UNREPORTED
        is_recent = now - pulse.since < self._not_ready_after
        if was == LOST:
            # One heartbeat may be a cluster that flaps.
            return READY if is_recent and pulse.beats >= 2 else LOST
        return READY if is_recent and (pulse.beats or was != SILENT) else SILENT
