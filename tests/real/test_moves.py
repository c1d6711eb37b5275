"""Moves and rollouts under load, and what happens to data."""

from nova_schemas.names import NAME_LABEL
from nova_schemas.objects import condition
from tests.builders import config_map, one_of, policy
from tests.e2e.harness import ref
from tests.real.fleet import app, service, soon
from tests.real.load import Load, request

LEAST_REQUESTS = 10_000
STAGES = [{"name": "canary", "clusterSelector": one_of("cloud"), "soak": "5s"}, {"name": "rest", "clusterSelector": {}}]


def shop(name, version="1", behaviour="serve", **where):
    """Its pods read a ConfigMap for each request."""
    mounts = {"volumeMounts": [{"name": "settings", "mountPath": "/settings"}]}
    volumes = {"volumes": [{"name": "settings", "configMap": {"name": "settings"}}]}
    web = app("web", name, 2, version=version, behaviour=behaviour, main=mounts, pod=volumes)
    return web, service("web", name), config_map(data={"greeting": "hello"}, namespace=name), placing(name, **where)


def placing(name, **where):
    return policy(name, namespaceSelector={"matchLabels": {NAME_LABEL: name}}, followDependencies=True, **where)


def runs_on(fleet, project, *clusters):
    soon(lambda: set(fleet.pods(project.name)) == set(clusters))


def test_no_request_fails_across_a_move_a_drain_and_staged_rollouts(fleet, project):
    name, everywhere = project.name, {"spread": {"topologyKey": NAME_LABEL, "spreadMode": "Duplicate"}}
    project.push(*shop(name, on=["onprem"]))
    project.follow(rollout={"stages": STAGES, "deadline": "40s", "onFailure": "Rollback"})
    project.wait()

    with Load(fleet, name, "web") as load:
        project.release(*shop(name, on=["cloud"]))
        runs_on(fleet, project, "cloud")

        project.release(*shop(name, tiers=["cloud", "onprem"]))
        fleet.shell("novactl cluster drain cloud")
        runs_on(fleet, project, "onprem")
        fleet.shell("novactl cluster uncordon cloud")

        project.release(*shop(name, **everywhere))
        project.release(*shop(name, "2", **everywhere))
        soon(lambda: [len(pods) for pods in fleet.pods(name).values()] == [2, 2])

        good = fleet.pods(name)
        project.release(*shop(name, "3", "crash", **everywhere), code=1)
        soon(lambda: condition(fleet.hub.field(project.source, "status"), "Ready")["reason"] == "RolledBack")
        soon(lambda: fleet.pods(name) == good)
        soon(lambda: load.answers.total() >= LEAST_REQUESTS)

    print(f"{load.answers.total()} answers, {len(load.failures)} failures: {dict(load.answers)}")
    assert load.failures == []
    assert set(load.answers) == {(cluster, version) for cluster in ("onprem", "cloud") for version in "12"}
    assert len(fleet.onprem.api.list("ReplicaSet", name)) == 2, "the bad release went no further than the canary"


def test_a_lost_clusters_work_is_served_elsewhere_and_its_copy_goes_when_it_returns(fleet, project):
    name = project.name
    project.push(*shop(name, tiers=["cloud", "onprem"]))
    project.follow()
    project.wait()
    before = fleet.pods(name)
    assert set(before) == {"cloud"}

    with Load(fleet, name, "web") as load:
        fleet.cloud.set_link("down")
        try:
            soon(lambda: load.answers["onprem", "1"])
            assert condition(fleet.hub.field(ref("Cluster", "cloud"), "status"), "Ready")["reason"] == "ClusterLost"
        finally:
            fleet.cloud.set_link("up")
    runs_on(fleet, project, "onprem")
    project.wait()


def test_a_file_is_still_there_after_its_workload_has_moved_away_and_back(fleet, project):
    name = project.name
    db = app("db", name, kind="StatefulSet", main={"volumeMounts": [{"name": "data", "mountPath": "/data"}]})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    db["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]

    def move_to(node):
        project.release(db, placing(name, on=[node.name], moveStateful=True))
        runs_on(fleet, project, node.name)
        return node.api.field(ref("Pod", "db-0", name), "status", "podIP")

    project.push(db, placing(name, on=["cloud"]))
    project.follow()
    request(move_to(fleet.cloud), "/file", b"orders")
    assert request(move_to(fleet.onprem), "/file") == ""
    assert request(move_to(fleet.cloud), "/file") == "orders"
