"""Puts seeded workloads to the planner and to a real kube-scheduler, which must agree on how many pods fit."""

import asyncio
import random
import time
import uuid
from collections import Counter
from dataclasses import dataclass, field

import pytest

from nova_kube.client import Client
from nova_kube.resources import NAMESPACES, NODES, PODS, Resource
from nova_reconciler.planning.planner import plan
from nova_reconciler.planning.snapshot import snapshot_of
from nova_schemas.objects import Key, condition
from tests import builders as build
from tests.e2e.harness import OLDER_KUBERNETES

pytestmark = pytest.mark.live

CASES, BATCH, REPLICAS = 200, 50, 5
GPU = "nvidia.com/gpu"
DRA = "resource.k8s.io/v1"
SLICES = Resource(DRA, "ResourceSlice", "resourceslices", False)
CLASSES = Resource(DRA, "DeviceClass", "deviceclasses", False)
CLAIM_TEMPLATES = Resource(DRA, "ResourceClaimTemplate", "resourceclaimtemplates")
ACCOUNTS = Resource("v1", "ServiceAccount", "serviceaccounts")


@dataclass
class Case:
    """One workload, and pools that only its pods tolerate."""

    name: str
    pools: list = field(default_factory=list)
    spec: dict = field(default_factory=dict)
    claim: dict | None = None

    @property
    def nodes(self):
        return [(f"{self.name}-{i}-{n}", pool) for i, pool in enumerate(self.pools) for n in range(pool["count"])]


def random_pool(rng, case, run):
    taints = [{"key": run, "value": case, "effect": "NoSchedule"}]
    if rng.random() < 0.25:
        effect = rng.choice(["NoSchedule", "NoExecute", "PreferNoSchedule"])
        taints.append({"key": "dedicated", "value": rng.choice(["db", "ml"]), "effect": effect})
    labels = {run: case, "disk": rng.choice(["ssd", "hdd"]), "generation": str(rng.randint(1, 5))}
    labels |= {"spot": "true"} if rng.random() < 0.4 else {}
    extra = {"pods": str(rng.choice([2, 3, 110, 110])), GPU: str(rng.choice([0, 1, 2, 4]))}
    used = {}
    if rng.random() < 0.4:
        used = {"cpu": f"{rng.randrange(100, 900, 100)}m", "memory": f"{rng.randint(1, 900)}Mi", "pods": 1}
        used |= {"hostPort/TCP/8080": 1} if rng.random() < 0.4 else {}
    cpu, memory = rng.choice(["1", "1500m", "2", "3"]), rng.choice(["1Gi", "2G", "4Gi"])
    return build.nodes(rng.randint(1, 2), cpu, memory, extra, used=used, labels=labels, taints=taints)


def random_container(rng, name):
    sizes = {"cpu": rng.choice(["100m", "250m", "0.5", "700m", "1"]), "memory": rng.choice(["128Mi", "500M", "0.5Gi"])}
    limits = {"cpu": "2", "memory": "1Gi"}
    resources = rng.choice(
        [
            {"requests": sizes},
            {"limits": sizes},
            {"requests": sizes, "limits": limits},
            {"requests": {"cpu": sizes["cpu"]}, "limits": {"memory": sizes["memory"]}},
            {},
        ]
    )
    return {"name": name, "image": "app:1", "resources": resources}


def random_spec(rng, case, run):
    def sometimes(share=0.2):
        return rng.random() < share

    main = random_container(rng, "main")
    spec = {
        "containers": [main, *[random_container(rng, "second")] * sometimes(0.3)],
        "initContainers": [
            random_container(rng, f"init-{number}") | ({"restartPolicy": "Always"} if sometimes(0.5) else {})
            for number in range(rng.choice([0, 0, 1, 2, 3]))
        ],
        "nodeSelector": {run: case} | ({"disk": "ssd"} if sometimes() else {}),
        "tolerations": [{"key": run, "value": case}],
        "affinity": {},
    }
    if sometimes(0.15):
        # The API server wants a pod's resources to cover its containers'.
        for other in spec["containers"] + spec["initContainers"]:
            other["resources"] = rng.choice([{}, {"requests": {"cpu": "100m"}}])
        spec["resources"] = {rng.choice(["requests", "limits"]): {"cpu": "800m", "memory": "600Mi"}}
    if sometimes():
        main["resources"]["limits"] = main["resources"].get("limits", {}) | {GPU: str(rng.randint(1, 2))}
    if sometimes():
        port = {"containerPort": 8080, "protocol": rng.choice(["TCP", "TCP", "UDP"])}
        spec["hostNetwork"] = sometimes(0.3)
        owner = rng.choice([main, *spec["initContainers"]])
        owner["ports"] = [port if spec["hostNetwork"] else port | {"hostPort": 8080}]
    if sometimes(0.5):
        ways = [{"operator": "Exists"}, {"value": "db"}, {"operator": "Exists", "effect": "NoSchedule"}]
        spec["tolerations"].append({"key": "dedicated", **rng.choice(ways)})
    if sometimes(0.3):
        rules = [("disk", "In", "ssd"), ("disk", "NotIn", "ssd"), ("spot", "Exists"), ("spot", "DoesNotExist")]
        rules += [("generation", "Gt", "2"), ("generation", "Lt", "4"), ("spot", "NotIn", "true")]
        terms = [rng.sample(rules, rng.randint(1, 2)) for _ in range(rng.randint(1, 2))]
        spec["affinity"] |= build.node_affinity(*terms)["affinity"]
    if sometimes():
        spec["affinity"] |= build.apart_from(rng.choice([case, case, "nobody"]))["affinity"]
    return spec


def add_devices(rng, case, driver):
    for pool in case.pools:
        pool["devices"] = [
            {
                "count": rng.randint(1, 3),
                "driver": driver,
                "attributes": {"model": {"string": model}, "compute": {"version": version}},
                "capacity": {"memory": memory},
            }
            for model, version, memory in rng.sample([("small", "7.5.0", "16Gi"), ("big", "9.0.0", "80Gi")], 2)
        ][: rng.randint(1, 2)]
    selectors = [
        f"device.attributes['{driver}'].model == 'small'",
        f"device.capacity['{driver}'].memory.isGreaterThan(quantity('40Gi'))",
        f"device.attributes['{driver}'].compute.isGreaterThan(semver('8.0.0'))",
        "true",
    ]

    def ask():
        chosen = [{"cel": {"expression": rng.choice(selectors)}}]
        return {"deviceClassName": driver, "count": rng.randint(1, 2), "selectors": chosen}

    case.claim = build.claim_template(case.name, {"exactly": ask()})
    case.spec |= build.claiming(case.name)


def random_case(seed, run):
    rng, name = random.Random(seed), f"{run}-{seed}"
    case = Case(name, [random_pool(rng, name, run) for _ in range(rng.randint(1, 2))], random_spec(rng, name, run))
    if seed % 12 == 0:
        add_devices(rng, case, f"{run}.example.com")
    return case


def planned(case):
    """The most replicas that the planner places."""
    objects = [build.cluster("only", *case.pools), build.policy(), *filter(None, [case.claim])]
    for replicas in range(REPLICAS, 0, -1):
        workload = build.deployment(case.name, replicas, pod=case.spec)
        if plan(snapshot_of([*objects, workload])).placements[Key.of(workload)].state == "Placed":
            return replicas
    return 0


def surroundings(case, run):
    """Nodes, their devices, and other people's pods, each with its resource."""
    for name, pool in case.nodes:
        labels = pool["labels"] | {"kubernetes.io/hostname": name}
        status = {"allocatable": pool["allocatable"], "capacity": pool["allocatable"]}
        yield (
            NODES,
            build.manifest("Node", name, namespace=None, labels=labels, spec={"taints": pool["taints"]}, status=status),
        )
        if used := pool["used"]:
            ports = [{"containerPort": 80, "hostPort": 8080}] * ("hostPort/TCP/8080" in used)
            other = build.container(used["cpu"], requests={"memory": used["memory"]}, ports=ports)
            spec = {"nodeName": name, "containers": [other], "tolerations": [{"operator": "Exists"}]}
            yield PODS, build.manifest("Pod", f"other-{name}", namespace=run, spec=spec)
        if groups := pool.get("devices"):
            devices = [
                {
                    "name": f"d{i}-{n}",
                    "attributes": g["attributes"],
                    "capacity": {"memory": {"value": g["capacity"]["memory"]}},
                }
                for i, g in enumerate(groups)
                for n in range(g["count"])
            ]
            spec = {"driver": groups[0]["driver"], "nodeName": name, "devices": devices}
            spec["pool"] = {"name": name, "generation": 1, "resourceSliceCount": 1}
            yield SLICES, build.manifest("ResourceSlice", name, DRA, namespace=None, labels={run: case.name}, spec=spec)
    if case.claim:
        yield CLAIM_TEMPLATES, case.claim | {"metadata": {"name": case.name, "namespace": run}}


async def create_all(client, objects):
    in_flight = asyncio.Semaphore(16)

    async def create(resource, obj):
        async with in_flight:
            await client.create(resource, obj)

    await asyncio.gather(*(create(*entry) for entry in objects))


def is_decided(pod):
    scheduled = condition(pod["status"], "PodScheduled")
    # A pod is turned away at first if its claim has yet to be made.
    waits_for_claim = "resourceclaim" in scheduled.get("message", "").lower()
    return pod["spec"].get("nodeName") or (scheduled.get("reason") == "Unschedulable" and not waits_for_claim)


async def bound(client, run, batch, expected):
    """Pods bound for each case, once every pod is decided.

    kube-scheduler may turn a pod away before its cache has the case's Nodes, and then tries again. So a count below
    the expected one is believed only at the deadline.
    """
    deadline = time.monotonic() + 30
    pods, version = await client.list_at(PODS, run, labelSelector=f"batch={batch}")
    latest = {pod["metadata"]["name"]: pod for pod in pods}

    def counts():
        return Counter(pod["metadata"]["labels"]["app"] for pod in latest.values() if pod["spec"].get("nodeName"))

    def done():
        return all(map(is_decided, latest.values())) and counts() >= Counter(expected)

    while not done() and time.monotonic() < deadline:
        async for kind, pod in client.watch(PODS, version, 1, run, labelSelector=f"batch={batch}"):
            version = pod["metadata"]["resourceVersion"]
            if kind != "BOOKMARK":
                latest[pod["metadata"]["name"]] = pod
    assert not [name for name, pod in latest.items() if not is_decided(pod)]
    return counts()


async def clear(client, run):
    await client.request("DELETE", PODS.path(run), params={"gracePeriodSeconds": "0"})
    for resource in (SLICES, NODES):
        await client.request("DELETE", resource.path(), params={"labelSelector": run})


@pytest.mark.skipif(bool(OLDER_KUBERNETES), reason="its cases need the DRA API of 1.34")
async def test_the_planner_and_kube_scheduler_agree_on_how_many_pods_fit(sandbox):
    run = f"fit-{uuid.uuid4().hex[:6]}"
    cases = [random_case(seed, run) for seed in range(CASES)]
    expected = {case.name: planned(case) for case in cases}
    assert set(expected.values()) == set(range(REPLICAS + 1))
    driver, actual = f"{run}.example.com", Counter()
    async with Client(sandbox.kubeconfig("cloud"), manager="fit-test") as client:
        try:
            await client.create(NAMESPACES, NAMESPACES.manifest(run))
            await client.apply(ACCOUNTS, ACCOUNTS.manifest("default", run))
            selectors = [{"cel": {"expression": f"device.driver == '{driver}'"}}]
            await client.create(CLASSES, CLASSES.manifest(driver, spec={"selectors": selectors}))
            for start in range(0, CASES, BATCH):
                batch = cases[start : start + BATCH]
                await create_all(client, [entry for case in batch for entry in surroundings(case, run)])
                # One pod more than the planner allows is enough to show that no more fit.
                pods = [
                    build.manifest(
                        "Pod", f"{c.name}-{n}", namespace=run, labels={"app": c.name, "batch": str(start)}, spec=c.spec
                    )
                    for c in batch
                    for n in range(min(expected[c.name] + 1, REPLICAS))
                ]
                await create_all(client, [(PODS, pod) for pod in pods])
                actual += await bound(client, run, start, {case.name: expected[case.name] for case in batch})
        finally:
            await clear(client, run)
            await client.delete(CLASSES, driver)
            await client.delete(NAMESPACES, run)
    differing = [
        (case, expected[case.name], actual[case.name]) for case in cases if expected[case.name] != actual[case.name]
    ]
    assert not differing
