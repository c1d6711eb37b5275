"""What agents report of their clusters, and what the hub does with a policy that cannot mean anything."""

import pytest

from nova_kube.errors import ApiError
from nova_reconciler.planning.model.cluster_view import view_of
from nova_schemas.cluster import Cluster, custom_kinds
from nova_schemas.objects import dig
from tests.builders import deployment, manifest, one_of, override, template
from tests.e2e.harness import OLDER_KUBERNETES, ONPREM, eventually, ref

pytestmark = pytest.mark.live
ONPREM_CLUSTER = ref("Cluster", "onprem")


def others_cpu(fleet):
    return sorted(
        dig(pool, "used", "cpu")
        for pool in fleet.hub.field(ONPREM_CLUSTER, "status", "nodePools")
        if dig(pool, "used", "cpu")
    )


def test_other_peoples_pods_take_room_and_an_operators_pods_count_once(fleet, space):
    widget = space.custom(annotations=ONPREM, spec={"resources": {"requests": {"cpu": "700m"}}})
    fleet.hub.apply(space.crd(annotations=ONPREM))
    eventually(lambda: fleet.hub.apply(widget))
    uid = eventually(lambda: fleet.onprem.uid(widget))
    eventually(lambda: fleet.outcome(widget, "onprem"))
    operated = space(deployment, "operated", 1, "700m")
    operated["metadata"]["ownerReferences"] = [
        {"apiVersion": widget["apiVersion"], "kind": "Widget", "name": "one", "uid": uid, "controller": True}
    ]
    fleet.onprem.apply(operated, space(deployment, "theirs", 1, "300m"))

    eventually(lambda: fleet.outcome(widget, "onprem").usage.get("cpu") == 700 and others_cpu(fleet) == ["300m"])
    eventually(lambda: fleet.hub.field(ONPREM_CLUSTER, "status", "available", "cpu") == "3000m")
    # 4 CPUs, less 300m of theirs, less the 700m that the operator was seen to use.
    filler = space(deployment, "filler", 31, "100m")
    fleet.hub.apply(space.policy(on=["onprem"]), filler)
    eventually(lambda: "room for 30 of 31" in fleet.hub.events(filler).get("Pending", ""))


def test_a_clusters_own_quota_and_default_requests_count_as_room(fleet, space):
    quota = space(manifest, "ResourceQuota", "team", spec={"hard": {"requests.cpu": "500m"}})
    defaults = [{"type": "Container", "defaultRequest": {"cpu": "200m"}}]
    limits = space(manifest, "LimitRange", "team", spec={"limits": defaults})
    fleet.onprem.apply(ref("Namespace", space.name), limits, space(deployment, "theirs", 1, "100m"), quota)

    def reported():
        rules = view_of(Cluster.from_hub(fleet.hub.get(ONPREM_CLUSTER))).namespaces.get(space.name)
        return rules and rules.defaults and [found.used for found in rules.quotas.values()]

    eventually(lambda: reported() == [{"requests.cpu": 100}])
    web = space(deployment, "web", 3, main={"resources": {}})
    fleet.hub.apply(space.policy(tiers=["onprem", "cloud"], spillMode="Replicas"), web)
    eventually(lambda: (fleet.onprem.ready(web), fleet.cloud.ready(web)) == (2, 1))
    fleet.round_trip()
    assert (fleet.where(web), reported()) == ({"onprem": 2, "cloud": 1}, [{"requests.cpu": 100}])


def test_the_agent_finds_extended_resource_toleration_and_the_hub_refuses_a_bad_price(fleet):
    eventually(lambda: fleet.hub.field(ONPREM_CLUSTER, "status", "extendedResourceToleration"))
    for price in ("$0.03", -1):
        with pytest.raises(ApiError, match=r"spec\.prices\.cpu"):
            fleet.hub.patch(ONPREM_CLUSTER, {"spec": {"prices": {"cpu": price}}})
    fleet.hub.patch(ONPREM_CLUSTER, {"spec": {"prices": {"cpu": 0.03, "memory": "0.004"}}})
    fleet.hub.patch(ONPREM_CLUSTER, {"spec": {"prices": None}})


def test_provider_region_gpus_and_an_autoscaler_are_detected(fleet, space):
    labels = {"topology.kubernetes.io/region": "eu-west-1", "topology.kubernetes.io/zone": "eu-west-1a"}
    spec = {"providerID": "aws:///eu-west-1a/i-1", "taints": [{"key": "gpu", "effect": "NoSchedule"}]}
    room = {"cpu": "8", "memory": "32Gi", "pods": "110", "nvidia.com/gpu": "4"}
    node = manifest(
        "Node", space.name, namespace=None, labels=labels, spec=spec, status={"capacity": room, "allocatable": room}
    )
    luna = space(manifest, "Pod", "luna", spec=template(main={"image": "elotl/luna-manager:1"})["spec"])
    fleet.onprem.apply(ref("Namespace", space.name))
    fleet.onprem.create(node)
    try:
        eventually(lambda: fleet.onprem.apply(luna))
        eventually(lambda: fleet.hub.field(ONPREM_CLUSTER, "status", "autoscaler") == "Luna")

        def row():
            header, values = fleet.tool("kubectl", "get", "clusters", "onprem", "-o", "wide").stdout.splitlines()
            assert len(header.split()) == len(values.split())
            return dict(zip(header.split(), values.split(), strict=True))

        eventually(lambda: row()["AVAIL-NVIDIAGPU"] == "4")
        assert " ".join(row()) == (
            "NAME K8S-VERSION K8S-CLUSTER NOVA-CREATED PROVIDER REGION ZONE AVAIL-CPU AVAIL-MEM AVAIL-NVIDIAGPU "
            "AVAIL-AMDGPU READY IDLE STANDBY"
        )
        detected = fleet.hub.field(ONPREM_CLUSTER, "metadata", "labels")
        facts = [detected[f"nova.elotl.co/cluster.{fact}"] for fact in ("provider", "region", "zone", "version")]
        assert facts == ["aws", "eu-west-1", "eu-west-1a", (OLDER_KUBERNETES or "1.34")[:4]]
    finally:
        fleet.onprem.delete(luna, node)
    eventually(lambda: not fleet.hub.field(ONPREM_CLUSTER, "status", "autoscaler"))


def test_the_hub_refuses_a_policy_that_cannot_mean_anything(fleet, space):
    meaningless = {
        "Unsupported value": {"clusterSelector": {"matchExpressions": [{"key": "a", "operator": "Near"}]}},
        "need values": {"clusterSelector": one_of()},
        "should match": {"spread": {"overrides": [override("cloud", deployment(), {"spec..replicas": "1"})]}},
        "cannot be combined": {"spread": {"spreadMode": "Divide"}, "tiers": ["cloud"]},
    }
    for message, options in meaningless.items():
        with pytest.raises(ApiError, match=message):
            fleet.hub.apply(space.policy(**options))


def test_an_invalid_policy_marks_only_itself_and_its_workloads_stay(fleet, space):
    web, api = space(deployment, "web"), space(deployment, "api")
    fleet.hub.apply(space.policy("a", match={"app": "web"}, on=["onprem"]), space.policy("b", on=["cloud"]), web)
    eventually(lambda: fleet.where(web) == {"onprem": 1})

    broken = space.policy("a", match={"app": "web"}, spread={"percentageSplit": {"cloud": "lots"}})
    fleet.hub.apply(broken, api)

    eventually(lambda: fleet.where(api) == {"cloud": 1})
    (condition,) = eventually(
        lambda: [c for c in fleet.hub.field(broken, "status", "conditions") if c["status"] == "False"]
    )
    assert "percentageSplit" in condition["message"]
    fleet.round_trip()
    assert fleet.where(web) == {"onprem": 1}


def test_custom_kinds_are_reported_as_crds_come_and_go_although_an_aggregated_api_is_broken(fleet, space):
    def served():
        kinds = custom_kinds(fleet.hub.field(ONPREM_CLUSTER, "status", "customKinds"))
        return {kind: namespaced for (group, kind), namespaced in kinds.items() if group.startswith(space.name)}

    group, absent = f"broken.{space.name}.example.com", {"namespace": space.name, "name": "absent"}
    spec = {"group": group, "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": absent}
    broken = manifest("APIService", f"v1.{group}", "apiregistration.k8s.io/v1", namespace=None, spec=spec)
    widgets, gadgets = space.crd("Widget"), space.crd("Gadget")
    gadgets["spec"]["scope"] = "Cluster"
    try:
        fleet.onprem.apply(broken, widgets, gadgets)
        eventually(lambda: served() == {"Widget": True, "Gadget": False})
        fleet.onprem.delete(widgets)
        eventually(lambda: served() == {"Gadget": False})
    finally:
        fleet.onprem.delete(broken)
