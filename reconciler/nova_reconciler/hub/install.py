"""What the scheduler puts on the hub for itself and for each agent."""

import asyncio
import logging
from collections.abc import Sequence

from nova_kube.client import Client
from nova_kube.errors import ApiError
from nova_kube.resources import CONFIG_MAPS, CRDS, CSRS, LEASES, NAMESPACES, Resource
from nova_kube.tasks import each
from nova_reconciler.hub.inputs import options_as_data
from nova_reconciler.planning.snapshot import Options
from nova_schemas import names
from nova_schemas.crds import all_crds
from nova_schemas.objects import Key, Obj, is_true
from nova_schemas.registration import TOKEN_GROUP, member_group

log = logging.getLogger(__name__)
OPTIONS_KEY = Key(names.SYSTEM_NAMESPACE, "nova-scheduler", "ConfigMap")
_RBAC = "rbac.authorization.k8s.io"
_SERVICE_CIDRS = Resource("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs", False)
_MAY_REQUEST = {"apiGroups": ["certificates.k8s.io"], "resources": [CSRS.plural], "verbs": ["create", "get"]}


async def install(client: Client, options: Options) -> None:
    async def establish(crd: Obj) -> None:
        applied = await client.apply(CRDS, crd)
        while not is_true(applied.get("status"), "Established"):
            await asyncio.sleep(0.05)
            applied = await client.get(CRDS, crd["metadata"]["name"])

    await each(all_crds(), establish)
    await client.apply(NAMESPACES, NAMESPACES.manifest(names.SYSTEM_NAMESPACE))
    for resource, manifest in _grant("nova:registration", "", [_MAY_REQUEST], [("Group", TOKEN_GROUP)]):
        await client.apply(resource, manifest)
    # Published so that a snapshot previews with the flags that the scheduler runs with.
    await client.apply(
        CONFIG_MAPS, CONFIG_MAPS.manifest(OPTIONS_KEY.name, OPTIONS_KEY.namespace, data=options_as_data(options))
    )
    try:
        await client.apply(_SERVICE_CIDRS, _SERVICE_CIDRS.manifest("nova-any-address", spec={"cidrs": ["0.0.0.0/0"]}))
    except ApiError as error:
        if error.is_transient:
            raise
        log.warning("Services with a clusterIP outside the hub's range will be refused: %s", error)


def agent_access(cluster: str, uid: str) -> list[tuple[Resource, Obj]]:
    """While its Cluster exists, an agent may read its Schedules, write their status and its own, and renew a Lease."""
    namespace, user = names.cluster_namespace(cluster), names.agent_user(cluster)
    owner = [{"apiVersion": "cluster.elotl.co/v1alpha1", "kind": "Cluster", "name": cluster, "uid": uid}]
    space = NAMESPACES.manifest(namespace)
    space["metadata"]["annotations"] = {names.CLUSTER_LABEL_PREFIX + "original-name": cluster}
    schedules = [
        {"apiGroups": ["nova.elotl.co"], "resources": ["schedules"], "verbs": ["get", "list", "watch"]},
        {"apiGroups": ["nova.elotl.co"], "resources": ["schedules/status"], "verbs": ["patch"]},
        {
            "apiGroups": ["coordination.k8s.io"],
            "resources": ["leases"],
            "resourceNames": [names.AGENT],
            "verbs": ["patch"],
        },
    ]
    status = {
        "apiGroups": ["cluster.elotl.co"],
        "resources": ["clusters/status"],
        "resourceNames": [cluster],
        "verbs": ["patch"],
    }
    # Registration issues certificates in the group. The user is for a credential that an administrator makes.
    subjects = [("Group", member_group(uid)), ("User", user)]
    grants = [*_grant(user, namespace, schedules, subjects), *_grant(user, "", [status, _MAY_REQUEST], subjects)]
    grants.append((LEASES, LEASES.manifest(names.AGENT, namespace, spec={"holderIdentity": user})))
    for _, manifest in grants:
        manifest["metadata"]["ownerReferences"] = owner
    return [(NAMESPACES, space), *grants]


def _grant(
    name: str, namespace: str, rules: Sequence[Obj], subjects: Sequence[tuple[str, str]]
) -> list[tuple[Resource, Obj]]:
    """A role and its binding; for the whole hub, if there is no namespace."""
    role = "Role" if namespace else "ClusterRole"
    bound: Obj = {
        "roleRef": {"apiGroup": _RBAC, "kind": role, "name": name},
        "subjects": [{"apiGroup": _RBAC, "kind": kind, "name": subject} for kind, subject in subjects],
    }
    objects = []
    for kind, fields in ((role, {"rules": list(rules)}), (f"{role}Binding", bound)):
        resource = Resource(f"{_RBAC}/v1", kind, f"{kind.lower()}s", bool(namespace))
        objects.append((resource, resource.manifest(name, namespace) | fields))
    return objects
