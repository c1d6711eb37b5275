"""The cheap form of a heartbeat, for when the Cluster's status has nothing new."""

import math
import time

from nova_kube.client import Client
from nova_kube.errors import KubeError
from nova_kube.leader import micro_time
from nova_kube.resources import LEASES
from nova_schemas.names import AGENT, cluster_namespace
from nova_schemas.objects import Obj

# A restored hub, and a cluster that wakes, wait for the status itself.
_BEATS_PER_REPORT = 6


class HeartbeatLease:
    def __init__(self, hub: Client, cluster: str, interval: float) -> None:
        self._hub, self._namespace, self._interval = hub, cluster_namespace(cluster), interval
        self._report_due = -math.inf
        self._renewed: str | None = None

    def reported(self) -> None:
        self._report_due = time.monotonic() + (_BEATS_PER_REPORT - 0.5) * self._interval

    async def renew(self) -> bool:
        """False if the status has to be written instead: it is due, or the hub is away, restored or too old."""
        if time.monotonic() >= self._report_due:
            return False
        last, now = self._renewed, micro_time()
        change: list[Obj] = [{"op": "test", "path": "/spec/renewTime", "value": last}] if last else []
        change.append({"op": "add", "path": "/spec/renewTime", "value": now})
        try:
            await self._hub.patch(LEASES, AGENT, change, self._namespace)
        except KubeError:
            self._renewed, self._report_due = None, -math.inf
            return False
        self._renewed = now
        return True
