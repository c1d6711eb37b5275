"""Incremental planning equals a full plan, through any history, and skips what is at rest."""

import os
from dataclasses import replace

from hypothesis import given, settings

from nova_reconciler.planning.aftermath import copies_handed_over
from nova_reconciler.planning.planner import copies_after, plan
from nova_reconciler.planning.replanner import Replanner
from nova_reconciler.planning.snapshot import Snapshot, snapshot_of, with_source
from nova_schemas.bundle import Move
from nova_schemas.git_source import GitSourceSpec
from nova_schemas.names import PIN
from nova_schemas.objects import Key
from tests.builders import (
    apart_from,
    claim_template,
    claiming,
    cluster,
    deployment,
    job,
    manifest,
    nodes,
    one_of,
    policy,
    service,
)
from tests.reconciler.planning.test_properties import randoms, scenario, seeded

MORE = int(os.environ.get("NOVA_MORE_EXAMPLES", 1))
RBAC = "rbac.authorization.k8s.io/v1"


class History:
    def __init__(self, objects):
        self.objects, self.parts = {}, {}
        self.put(*objects)
        self.sources = {}
        self.current, self.held, self.replanner, self.snapshot = {}, {}, Replanner(), snapshot_of([])

    def replan(self):
        parts = [self.parts[key] for key in self.objects]
        merged = (
            {k: v for part in parts for k, v in getattr(part, f).items()} for f in ("items", "policies", "clusters")
        )
        old, new = self.snapshot, Snapshot(*merged, current=self.current, held=self.held)
        for name, (spec, objects) in self.sources.items():
            new = with_source(new, name, spec, objects.values())
        keys = old.items.keys() | new.items.keys() | old.current.keys() | new.current.keys()
        changed = {k for k in keys if (old.items.get(k), old.current.get(k)) != (new.items.get(k), new.current.get(k))}
        self.snapshot, self.plan, full = new, self.replanner.plan(new, changed), plan(new)
        assert self.plan == full
        assert list(self.plan.placements) == list(full.placements)

    def carry_out(self, **how):
        if self.plan.handovers:
            self.current = copies_handed_over(self.snapshot, self.plan.handovers)
        else:
            self.current = copies_after(self.snapshot, self.plan.placements, **how)

    def put(self, *objects):
        self.objects |= {Key.of(obj): obj for obj in objects}
        self.parts |= {Key.of(obj): snapshot_of([obj]) for obj in objects}


def relatives(rng):
    """Objects with each kind of tie to another."""

    def app():
        return f"t{rng.randint(0, 2)}-{rng.randint(0, 1)}"

    def mine(kind, api, **fields):
        return manifest(kind, "tied", api, labels=team, **fields)

    def anyone():
        return {"team": f"t{rng.randint(0, 2)}"}

    team = anyone()
    role, account = {"kind": "Role", "name": "robot"}, {"kind": "ServiceAccount", "name": "robot"}
    served = ["example.com", "storage.k8s.io", "*"]
    definition = {"group": "example.com", "names": {"kind": "Widget"}}
    backend = {"service": {"name": app(), "namespace": "default"}}
    owned = deployment("owned", labels=team, kind="ReplicaSet")
    owned["metadata"]["ownerReferences"] = [{"kind": "Deployment", "name": app(), "controller": True}]
    return [
        deployment("caller", 1, labels=team, env={"URL": f"http://{app()}.default.svc"}, namespace="other"),
        deployment("claimant", 1, labels=team, pod=claiming("gpu")),
        claim_template("gpu", {"exactly": {"deviceClassName": "gpu", "count": rng.randint(1, 2)}}),
        service(app(), spec={"selector": {"app": app()}}, labels=team),
        manifest("Namespace", "other", namespace=None, labels=rng.choice([{}, {"tier": "gold"}])),
        policy("gold", on=["c"], namespaceSelector={"matchLabels": {"tier": "gold"}}),
        manifest("CustomResourceDefinition", "widgets", "apiextensions.k8s.io/v1", namespace=None, spec=definition),
        mine("Widget", "example.com/v1"),
        mine("PodDisruptionBudget", "policy/v1", spec={"selector": {"matchLabels": {"app": app()}}}),
        mine("Ingress", "networking.k8s.io/v1", spec={"defaultBackend": backend}),
        mine("Rollout", "argoproj.io/v1alpha1", spec={"workloadRef": {"kind": "Deployment", "name": app()}}),
        mine("APIService", "apiregistration.k8s.io/v1", namespace=None, spec=backend),
        deployment("operator", 1, labels=anyone(), pod={"serviceAccountName": "robot"}),
        manifest("ServiceAccount", "robot", labels=anyone()),
        manifest("RoleBinding", "robot", RBAC, labels=anyone(), roleRef=role, subjects=[account]),
        manifest("Role", "robot", RBAC, labels=anyone(), rules=[{"apiGroups": [rng.choice(served)]}]),
        manifest("Gadget", "kept", "example.com/v1", annotations={PIN: rng.choice("abc")}),
        manifest("StorageClass", "fast", "storage.k8s.io/v1", namespace=None, labels=anyone()),
        deployment("writer", 1, labels=anyone(), pod={"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}),
        manifest("PersistentVolumeClaim", "data", labels=anyone()),
        deployment("dns", 1, labels=team, namespace="kube-system"),
        job(labels=team),
        owned,
    ]


def disturb(rng, history):
    others = [*scenario(rng, plain=rng.random() < 0.8), *relatives(rng)]
    users = [key for key in history.objects if key.kind not in ("Cluster", "SchedulePolicy")]
    match rng.choice(
        ["write"] * 4
        + ["delete", "observe"] * 2
        + ["resize", "hold", "close", "anything"]
        + ["fail", "relabel", "rule"] * 2
    ):
        case "write":
            history.put(rng.choice([obj for obj in others if obj["kind"] not in ("Cluster", "SchedulePolicy")]))
        case "delete" if users:
            del history.objects[rng.choice(users)]
        case "observe" if history.current:
            key = rng.choice(sorted(history.current))
            name = rng.choice(sorted(history.current[key]))
            facts = [{"unschedulable": 1}, {"finished": True}, {"usage": {"cpu": 3000, "pods": 2}}, {"replicas": 3}]
            facts += [{"move": Move(trouble="Unschedulable"), "unschedulable": 1}, {"move": Move(retiring=True)}]
            copy = replace(history.current[key][name], **rng.choice(facts))
            history.current = history.current | {key: history.current[key] | {name: copy}}
        case "resize":
            old = rng.choice([obj for key, obj in history.objects.items() if key.kind == "Cluster"])
            history.put(old | {"status": old["status"] | {"nodePools": [nodes(rng.randint(1, 4), rng.randint(2, 12))]}})
        case "close":
            old = rng.choice([obj for key, obj in history.objects.items() if key.kind == "Cluster"])
            history.put(old | {"spec": {"unschedulable": True, "draining": rng.random() < 0.7}})
        case "fail":
            old = rng.choice([obj for key, obj in history.objects.items() if key.kind == "Cluster"])
            conditions = cluster("any", state=rng.choice([None, None, "NotReady", "Lost", "Standby"]))["status"][
                "conditions"
            ]
            history.put(old | {"status": old["status"] | {"conditions": conditions}})
        case "relabel":
            old = rng.choice([obj for key, obj in history.objects.items() if key.kind == "Cluster"])
            like = rng.choice([obj for obj in others if obj["kind"] == "Cluster"])
            history.put(old | {"metadata": like["metadata"] | {"name": old["metadata"]["name"]}})
        case "rule":
            history.put(rule := rng.choice([obj for obj in others if obj["kind"] == "SchedulePolicy"]))
            if rng.random() < 0.2:
                del history.objects[Key.of(rule)]
        case "hold":
            history.held = dict.fromkeys(rng.sample(users, min(len(users), rng.randint(0, 1))), "held")
        case "anything":
            history.put(rng.choice(others))


@settings(seeded, max_examples=25 * MORE)
@given(randoms)
def test_incremental_planning_equals_a_full_plan(rng):
    history = History([*scenario(rng, plain=True), *rng.sample(relatives(rng), 17)])
    for _ in range(25):
        history.replan()
        if rng.random() < 0.8:
            history.carry_out(keep_retiring=rng.random() < 0.2)
        if rng.random() < 0.6:
            disturb(rng, history)


def disturb_a_source(rng, history):
    name, others = rng.choice(["one", "two"]), [*scenario(rng, plain=True), *relatives(rng)]
    others = {Key.of(obj): obj for obj in others if obj["kind"] != "Cluster"}
    where = {"clusterSelector": one_of(*rng.sample("abc", rng.randint(1, 3))), "policies": rng.choice([[], ["t0"]])}
    spec = GitSourceSpec.model_validate({"url": "/repository", "destination": where})
    if name not in history.sources:
        history.sources[name] = spec, dict(rng.sample(sorted(others.items()), 12))
    _, objects = history.sources[name]
    match rng.choice(["write", "delete"] * 4 + ["redirect", "remove"]):
        case "write":
            objects.update([rng.choice(sorted(others.items()))])
        case "delete" if objects:
            del objects[rng.choice(sorted(objects))]
        case "redirect":
            history.sources[name] = spec, objects
        case "remove":
            del history.sources[name]


@settings(seeded, max_examples=15 * MORE)
@given(randoms)
def test_that_holds_with_direct_sources_and_no_cluster_gets_one_name_twice(rng):
    history = History([*scenario(rng, plain=True), *rng.sample(relatives(rng), 10)])
    for _ in range(25):
        history.replan()
        copies = [(key.plain, name) for key, p in history.plan.placements.items() for name in p.clusters]
        assert len(copies) == len(set(copies))
        if rng.random() < 0.8:
            history.carry_out(keep_retiring=rng.random() < 0.2)
        rng.choice([disturb, disturb_a_source, lambda *_: None])(rng, history)


def test_anti_affinity_sees_the_namespaces_of_pods_at_rest():
    gold = manifest("Namespace", "other", namespace=None, labels={"tier": "gold"})
    history = History([cluster("a", nodes(1)), policy(), gold, deployment("db", namespace="other")])
    for _ in range(2):
        history.replan()
        history.carry_out()
    history.put(deployment(pod=apart_from("db", namespaceSelector={"matchLabels": {"tier": "gold"}})))
    history.replan()
    assert history.plan.placements[Key.of(deployment())].state == "Pending"


def test_a_spilled_unit_notices_room_that_another_frees():
    fleet = [cluster("a", nodes(1, 4)), cluster("b"), policy(tiers=["a", "b"], returnToPreferred=True)]
    history = History([*fleet, deployment("first", 1, 3), deployment("second", 1, 3)])
    for _ in range(2):
        history.replan()
        history.carry_out()
    del history.objects[Key.of(deployment("first"))]
    history.replan()
    assert history.plan.placements[Key.of(deployment("second"))].preferred_has_room


def test_only_a_change_and_its_neighbours_are_decided_again():
    apps = [build(name) for name in ("web", "api", "db") for build in (deployment, service)]
    history = History([cluster("a"), cluster("b"), policy(), *apps])
    for _ in range(2):
        history.replan()
        history.carry_out()
    history.put(cluster("a", nodes(9, 16)))
    history.replan()
    assert history.replanner.decided == set()
    history.put(deployment("api", 5))
    history.replan()
    assert history.replanner.decided == {Key.of(deployment("api")), Key.of(service("api"))}


def test_a_silent_cluster_or_an_edited_policy_has_only_its_own_work_decided_again():
    web, api, dns = (deployment(name, labels={"team": name}) for name in ("web", "api", "dns"))
    rules = [policy("web", match={"team": "web"}), policy("api", match={"team": "api"}, on=["b"])]
    rules.append(policy("dns", match={"team": "dns"}, on=["b", "c"], spread={"spreadMode": "Duplicate"}))
    history = History([cluster("a"), cluster("b"), cluster("c"), *rules, web, api, dns])

    def decided_after(change):
        for _ in range(2):
            history.replan()
            history.carry_out()
        history.put(change)
        history.replan()
        return {key.name for key in history.replanner.decided}

    assert decided_after(cluster("c", state="NotReady")) == {"dns"}
    assert decided_after(cluster("c")) == {"dns"}
    assert decided_after(policy("api", match={"team": "api"}, on=["a", "b"])) == {"api"}
