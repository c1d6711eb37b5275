"""The Lease that each agent renews between its reports, since that costs the hub far less than a Cluster's status."""

from collections.abc import Callable

from nova_kube.client import Client
from nova_kube.informer import Informer
from nova_kube.resources import LEASES
from nova_schemas.names import AGENT, CLUSTER_NAMESPACE_PREFIX
from nova_schemas.objects import Key, Obj, dig


class Heartbeats:
    def __init__(self, client: Client) -> None:
        named = {"fieldSelector": f"metadata.name={AGENT}"}
        self.informer = Informer(client, LEASES, _renewal, self._on_change, selectors=named)
        self.renewals: dict[str, str] = {}
        """By cluster. Each is by its agent's clock, so only a change in it says anything."""
        self.on_renewal: list[Callable[[str], None]] = []

    def _on_change(self, key: Key, old: str | None, new: str | None) -> None:
        if new and key.namespace.startswith(CLUSTER_NAMESPACE_PREFIX):
            self.renewals[cluster := key.namespace.removeprefix(CLUSTER_NAMESPACE_PREFIX)] = new
            for listener in self.on_renewal if old not in (None, new) else ():
                listener(cluster)


def _renewal(lease: Obj) -> str:
    return dig(lease, "spec", "renewTime") or ""
