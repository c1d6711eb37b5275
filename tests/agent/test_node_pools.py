"""A cluster of any size fits in one small status, which never promises room that the nodes lack."""

import random
from collections import defaultdict

import orjson

from nova_agent.cluster.node_pools import Occupied, node_of, pool_nodes
from nova_reconciler.planning.model.cluster_view import view_of
from nova_schemas.cluster import Cluster, ClusterStatus
from tests.builders import cluster

TYPE, ZONE, GIB = "node.kubernetes.io/instance-type", "topology.kubernetes.io/zone", 2**30


def node(labels=None, spec=None, ready="True", **allocatable):
    status = {"allocatable": {"cpu": "4", **allocatable}, "conditions": [{"type": "Ready", "status": ready}]}
    return node_of({"metadata": {"labels": labels or {}}, "spec": spec or {}, "status": status})


def cloud_node(number, chance):
    cores, zone = chance.choice([4, 8, 16, 32, 64, 96]), f"eu-west-1{chance.choice('abc')}"
    labels = {
        "kubernetes.io/hostname": f"ip-10-0-{number // 250}-{number % 250}.eu-west-1.compute.internal",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
        TYPE: f"m6i.{cores // 4}xlarge",
        "beta.kubernetes.io/instance-type": f"m6i.{cores // 4}xlarge",
        ZONE: zone,
        "topology.ebs.csi.aws.com/zone": zone,
        "topology.kubernetes.io/region": "eu-west-1",
        "eks.amazonaws.com/nodegroup": f"workers-{cores}",
        "eks.amazonaws.com/capacityType": chance.choice(["SPOT", "ON_DEMAND"]),
        "example.com/rack": f"rack-{number // 40}",
        "example.com/instance-id": f"i-{number:017x}",
    }
    memory = cores * 4 * GIB - chance.randrange(500) * 4096
    taints = [{"key": "batch", "effect": "NoSchedule", "timeAdded": str(number)}] if cores == 96 else []
    found = node(labels, {"taints": taints}, cpu=f"{cores * 1000 - 80}m", memory=str(memory), pods="110")
    return Occupied(found, {name: chance.randrange(amount) for name, amount in found.allocatable.items()})


def status_of(nodes):
    pools, dropped = pool_nodes(nodes)
    status = {"nodePools": pools, "droppedNodeLabels": dropped}
    assert len(orjson.dumps(status)) < 200_000
    return ClusterStatus.model_validate(status)


def as_planned(status):
    return view_of(Cluster.from_manifest(cluster("big") | {"status": status.dump()})).pools


def test_five_thousand_nodes_fit_and_their_room_is_never_overstated():
    chance = random.Random(0)
    nodes = [cloud_node(number, chance) for number in range(5000)]
    status = status_of(nodes)
    assert sum(pool.count for pool in status.node_pools) == 5000
    assert status.dropped_node_labels == ["example.com/instance-id", "example.com/rack"]
    for resource in ("cpu", "memory", "pods"):
        real, told = defaultdict(list), defaultdict(list)
        for one in nodes:
            real[one.node.labels[TYPE], one.node.labels[ZONE]].append(
                one.node.allocatable[resource] - one.used[resource]
            )
        for pool in as_planned(status):
            free = pool.allocatable[resource] - pool.used[resource]
            told[pool.labels[TYPE], pool.labels[ZONE]] += [free] * pool.count
        for kind, rooms in real.items():
            assert all(said <= room for said, room in zip(sorted(told[kind]), sorted(rooms), strict=True))
        assert sum(map(sum, told.values())) > 0.95 * sum(map(sum, real.values()))


def test_the_few_empty_nodes_of_a_large_cluster_stay_visible():
    chance = random.Random(0)
    nodes = [Occupied(node(), {"cpu": chance.randrange(2000, 4000), "pods": chance.randrange(99)}) for _ in range(3000)]
    status = status_of([*nodes, Occupied(node()), Occupied(node())])
    assert [pool.count for pool in as_planned(status) if not any(pool.used.values())] == [2]
    assert [pool.used["cpu"] for pool in status.node_pools] == ["4"], "a reader that knows no loads sees the busiest"


def test_a_small_cluster_is_reported_exactly():
    nodes = [Occupied(node({"kubernetes.io/hostname": name, "disk": "ssd"}), {"cpu": 123}) for name in "ab"]
    pool = {"count": 2, "allocatable": {"cpu": "4", "pods": "110"}, "used": {"cpu": "123m"}, "labels": {"disk": "ssd"}}
    assert pool_nodes(nodes) == ([pool], [])


def test_a_node_without_pod_slots_is_not_given_the_default():
    assert status_of([Occupied(node(pods="0"))]).node_pools[0].allocatable["pods"] == "0"


def test_labels_whose_names_are_node_unique_do_not_swell_the_status():
    nodes = [Occupied(node({f"{'storage.' * 20}example.com/volume-{number}": "attached"})) for number in range(1000)]
    assert sum(pool.count for pool in status_of(nodes).node_pools) == 1000


def test_cordoned_and_unready_nodes_offer_no_room():
    nodes = node(), node(ready="Unknown"), node(spec={"unschedulable": True})
    assert [one.schedulable for one in nodes] == [True, False, False]
