"""When a running unit stays, and when it moves."""

import pytest

from nova_reconciler.planning.planner import settle
from nova_schemas.names import PIN
from tests.builders import cluster, config_map, deployment, job, manifest, node_affinity, nodes, policy
from tests.reconciler.planning.planned import Planned

A, B, C = (cluster(name, nodes(1, cpu), labels={"env": "prod"}) for name, cpu in zip("abc", (4, 8, 8), strict=True))
FLEET, TIERS = (A, B, C), policy(tiers="abc")
LOST, DRAINING = cluster("a", state="Lost"), cluster("a", spec={"draining": True})
WITH_DATA = [
    deployment(kind="StatefulSet"),
    deployment(pod={"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}]}),
    manifest("PersistentVolumeClaim", "web"),
    manifest("Database", "web", "example.com/v1", spec={"storage": {"volumeClaimTemplate": {"spec": {"size": 1}}}}),
    manifest("Milvus", "web", "milvus.io/v1beta1"),
]


def web(replicas=2, **fields):
    return deployment("web", replicas, 1, **fields)


@pytest.mark.parametrize(
    "change",
    [
        cluster("a", nodes(1, 4, used={"cpu": 4})),
        cluster("a", state="NotReady"),
        cluster("a", spec={"unschedulable": True}),
        policy(tiers="cba"),
        web(1),
    ],
    ids=["others took the room", "silent", "cordoned", "reordered", "shrunk"],
)
def test_a_unit_stays_while_its_cluster_is_eligible(change):
    after = Planned(*FLEET, TIERS, web()).then(change)
    assert (list(after.where()), after.plan.warnings) == (["a"], [])


def test_a_running_unit_keeps_its_room_from_newcomers_and_from_one_that_grew():
    before = Planned(*FLEET, TIERS, web(), deployment("api", 2, 1))
    after = before.then(deployment("api", 3, 1), deployment("aaa", 1, 1))
    assert [list(after.where(name)) for name in ("web", "api", "aaa")] == [["a"], ["b"], ["b"]]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (policy(tiers="bc"), "policy p no longer selects a"),
        (web(annotations={PIN: "b"}), "its annotation no longer selects a"),
        (web(5), "it outgrew a (room for 4 of 5 pods of web, cpu short by 1)"),
        (LOST, "a is lost"),
        (DRAINING, "a is draining"),
    ],
)
def test_a_move_gives_its_cause(change, cause):
    after = Planned(*FLEET, TIERS, web()).then(change)
    assert list(after.where()) == ["b"]
    assert after.of().reason == after.then().of().reason == f"moved because {cause}"


def test_cluster_labels_move_a_unit_but_not_its_data():
    selective = policy(tiers="abc", clusterSelector={"matchLabels": {"env": "prod"}})
    after = Planned(*FLEET, selective, web(), deployment("db", kind="StatefulSet")).then(cluster("a"))
    assert (after.where(), after.where("db"), list(after.warned("Orphaned"))) == ({"b": 2}, {"a": 1}, ["db"])


def test_assigned_replicas_are_refitted_when_their_constraints_change():
    fleet = (
        cluster("a", nodes(1, 2, labels={"disk": "ssd"}), nodes(1, 2, labels={"disk": "hdd"})),
        cluster("b", nodes(labels={"disk": "ssd"})),
    )
    before = Planned(*fleet, TIERS, web(4))
    assert before.then(web(4, pod=node_affinity([("disk", "Exists")]))).where() == {"a": 4}
    assert before.then(web(4, pod=node_affinity([("disk", "In", "ssd")]))).where() == {"b": 4}


def test_a_unit_that_outgrows_every_cluster_is_updated_in_place_until_room_appears():
    stuck = Planned(*FLEET, TIERS, web()).then(web(9))
    assert (stuck.where(), list(stuck.warned("OverCapacity"))) == ({"a": 9}, ["web"])
    assert stuck.of().reason.endswith("no other eligible cluster has room")
    relieved = stuck.then(cluster("a"))
    assert (relieved.of().reason, relieved.plan.warnings) == ("first tier with room", [])


@pytest.mark.parametrize("change", [policy(match={"app": "other"}), policy(on=["mars"])])
def test_an_orphan_stays_as_last_rendered(change):
    after = Planned(*FLEET, TIERS, web()).then(change, web(3))
    assert (after.of().state, after.where(), after.of().clusters["a"].frozen) == ("Placed", {"a": 2}, True)
    assert list(after.warned("Orphaned")) == ["web"]


@pytest.mark.parametrize("rule", [policy(on="a"), policy(on="a", spread={})])
def test_failover_does_not_delete_configuration_whose_only_cluster_returns(rule):
    lost = Planned(*FLEET, rule, config_map()).then(LOST)
    assert lost.where("settings") == lost.then(A).where("settings") == {"a": None}


def test_a_deleted_objects_room_is_free_at_once():
    assert Planned(*FLEET, TIERS, web(4)).then(deployment("renamed", 4, 1), without=["web"]).where("renamed") == {
        "a": 4
    }


def test_a_moved_objects_room_is_held_until_it_is_retired():
    before = Planned(*FLEET, policy(on="a"), web(4))
    changes = web(4, annotations={PIN: "b"}), deployment("next", 4, 1)
    moving = before.then(*changes)
    assert moving.of("next").state == "Pending"
    assert moving.then().where("next") == before.then(*changes, planner=settle).where("next") == {"a": 4}
    assert moving.mid_move().then().of("next").state == "Pending"


def test_each_cluster_is_tried_once_for_unschedulable_pods():
    planned, visited = Planned(*FLEET, TIERS, web()), []
    for _ in range(4):
        visited += planned.where()
        planned = planned.observe("web", visited[-1], trouble="Unschedulable").then()
    assert visited == ["a", "b", "c", "c"]


def test_an_unavailable_deployment_tries_one_other_cluster_and_comes_back():
    away = Planned(*FLEET, TIERS, web()).observe("web", "a", trouble="Unavailable").then().mid_move()
    back = away.observe("web", "b", trouble="Unavailable").then()
    assert (away.where(), back.where()) == ({"b": 2}, {"a": 2})
    assert back.observe("web", "a", trouble="Unavailable").then().where() == {"a": 2}


@pytest.mark.parametrize("obj", WITH_DATA, ids=lambda obj: obj["kind"])
def test_data_moves_only_when_its_policy_says_so(obj):
    before = Planned(*FLEET, TIERS, obj)
    assert list(before.then(LOST).where()) == list(before.then(DRAINING).where()) == ["a"]
    for after in (
        before.then(policy(tiers="b")),
        before.then(LOST, policy(tiers="abc", moveStateful=True), planner=settle),
    ):
        assert (list(after.where()), list(after.warned("StatefulMove"))) == (["b"], ["web"])


def test_a_started_job_moves_only_off_a_lost_cluster_or_by_its_policy():
    before = Planned(*FLEET, TIERS, job("web")).observe("web", "a", started=True)
    assert [next(iter(before.then(change).where())) for change in (DRAINING, LOST, policy(tiers="c"))] == [
        "a",
        "b",
        "c",
    ]


def test_a_finished_job_never_runs_again_and_takes_no_room():
    before = Planned(*FLEET, TIERS, job("once", 4)).observe("once", "a", started=True, finished=True)
    assert [list(before.then(change).where("once")) for change in (LOST, policy(tiers="c"))] == [["a"], ["a"]]
    assert before.then(web(4)).where() == {"a": 4}


def test_a_spilled_unit_returns_only_with_return_to_preferred():
    spilled = Planned(*FLEET, TIERS, web(5))
    assert not spilled.then(cluster("a")).of().preferred_has_room
    waiting = spilled.then(cluster("a"), policy(tiers="abc", returnToPreferred=True))
    assert (waiting.where(), waiting.of().preferred_has_room) == ({"b": 5}, True)
    assert waiting.observe("web", "b", trouble="PreferredHasRoom").then().where() == {"a": 5}


def test_a_held_object_keeps_its_place_and_its_room_even_when_absent():
    before = Planned(*FLEET, TIERS, web(4))
    held = {before.of().key: "its commit is being applied"}
    assert before.then(policy(tiers="b"), held=held).where() == {"a": 4}
    assert before.then(deployment("next", 1, 1), without=["web"], held=held).where("next") == {"b": 1}


def test_a_spread_job_does_not_run_again_in_a_zone_where_it_finished():
    fleet = [cluster(name, labels={"zone": zone}) for name, zone in zip("abc", "xxy", strict=True)]
    before = Planned(*fleet, policy(spread={"topologyKey": "zone"}), job("once")).observe("once", "a", finished=True)
    after = before.then(cluster("a", labels={"zone": "x"}, state="Lost"))
    assert set(after.where("once")) == set(after.then().where("once")) == {"a", "c"}


def test_a_rollout_has_data_if_its_workload_ref_mounts_some():
    reference = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    rollout = manifest("Rollout", "canary", "argoproj.io/v1alpha1", spec={"workloadRef": reference})
    assert Planned(*FLEET, TIERS, rollout, WITH_DATA[1]).then(LOST).where("canary") == {"a": 1}


def test_a_spilled_units_reason_counts_the_replicas_that_stay_and_admits_when_none_has_room():
    running = Planned(A, B, policy(tiers="ab", spillMode="Replicas"), web())
    assert "a: room for 4 of 10 pods of web, cpu short by 6" in running.then(web(10)).of().reason
    assert running.then(web(20)).of().reason == "no tier has room for the rest"
