"""Git sync and the scheduling loop, with the real scheduler and agents in the simulation's world."""

import asyncio
from unittest import mock

import pytest

from nova_kube.resources import Resource
from nova_reconciler.controllers.git_source.hub_writer import HubWriter
from nova_reconciler.controllers.git_source.reading import Reading
from nova_schemas import packed
from nova_schemas.names import APPROVED_COMMIT, PIN, RECREATE
from nova_schemas.objects import Key, dig, is_true
from tests.builders import cluster, deployment, job, manifest, policy
from tests.simulation.api_server import Connection
from tests.simulation.repository import definition
from tests.simulation.scenes import only, scenario, settings, source
from tests.simulation.world import HEARTBEAT

ON_A = {"annotations": {PIN: "a"}}


@scenario
async def test_a_direct_sources_objects_reach_the_clusters_and_never_the_hub(scene):
    await scene.set("direct", destination=only("a"))
    await scene.set("prod", destination=only("b", "c"))
    await scene.push(direct=[settings("new")], prod=[settings("old")])
    assert scene.values() == {"a": "new", "b": "old", "c": "old"}
    assert not [obj for obj in scene.hub.ever("ConfigMap") if obj["metadata"]["name"] == "settings"]
    assert scene.ready("direct")[0] == scene.ready("prod")[0] == "RolledOut"


@scenario
async def test_the_second_source_reports_a_conflict_and_takes_over_when_the_first_lets_go(scene):
    await scene.push(direct=[settings("first"), settings(name="other")])
    await scene.set("another", destination=only("a"))
    await scene.push(another=[settings("second")])
    reason, message = scene.ready("another")
    assert reason == "Conflict" and message.startswith(
        "another/all.yaml:1: ConfigMap default/settings: GitSource direct"
    )
    assert (scene.values()["a"], scene.ready("direct")[0]) == ("first", "RolledOut")
    before = scene.uids("ConfigMap")
    await scene.push(direct=[settings(name="other")])
    assert (scene.values(), scene.uids("ConfigMap"), scene.ready("another")[0]) == (
        {"a": "second"},
        before,
        "RolledOut",
    )


@scenario
async def test_a_source_changes_inlet_and_back_with_nothing_deleted_restarted_or_run_again(scene):
    await scene.push(git=[policy(), deployment(replicas=2), job(), settings()], wait=60)
    before = scene.uids("Pod", "Deployment", "Job", "ConfigMap")
    for destination in ({"clusterSelector": {}}, None):
        await scene.set("git", destination=destination, wait=60)
        assert scene.ready("git")[0] == "RolledOut" and scene.uids("Pod", "Deployment", "Job", "ConfigMap") == before
        assert bool(scene.hub.get(Key.of(deployment()))) == (destination is None)
        assert {entry.scope for entry in await scene.entries()} == {"git" if destination else ""}


@scenario
async def test_what_a_commit_drops_as_its_source_changes_inlet_is_pruned(scene):
    await scene.push(git=[policy(), settings(), settings(name="first")])
    for destination, old, new in (({"clusterSelector": {}}, "first", "second"), (None, "second", "third")):
        scene.cut_off("scheduler", 5)
        await scene.set("git", destination=destination, wait=0)
        await scene.push(git=[policy(), settings(), settings(name=new)], wait=60)
        assert scene.values(new) and not scene.values(old) and scene.ready("git")[0] == "RolledOut"
    await scene.push()
    assert "leaving" not in scene.hub.get(source("git"))["status"]


@scenario
async def test_a_file_moves_between_inlets_whichever_source_syncs_first(scene):
    moving, own = [job(**ON_A), settings(**ON_A)], {name: [settings(name=name, **ON_A)] for name in ("git", "direct")}
    await scene.push(git=own["git"] + moving, direct=own["direct"], wait=60)
    before = scene.uids("Pod", "ConfigMap")
    for to, first in (("direct", "direct"), ("git", "git"), ("direct", "git"), ("git", "direct")):
        await scene.push(first, **own | {to: own[to] + moving})
        assert scene.ready("git")[0] == scene.ready("direct")[0] == "RolledOut"
        assert (scene.uids("Pod", "ConfigMap"), scene.values()) == (before, {"a": "1"})


@pytest.mark.parametrize("first", ["git", "direct"])
@scenario
async def test_jobs_that_swap_sources_and_clusters_in_one_commit_do_not_run_again(scene, first):
    own = {name: [settings(name=name, **ON_A)] for name in ("git", "direct")}
    await scene.push(git=[*own["git"], job("one", **ON_A)], direct=[*own["direct"], job("two", **ON_A)], wait=60)
    before, on_b = scene.uids("Job"), {"annotations": {PIN: "b"}}
    await scene.push(first, git=[*own["git"], job("two", **on_b)], direct=[*own["direct"], job("one", **on_b)], wait=60)
    assert len(before) == 2 and scene.uids("Job") == before
    assert scene.ready("git")[0] == scene.ready("direct")[0] == "RolledOut"


@scenario
async def test_what_may_have_moved_to_a_source_that_cannot_be_read_is_not_pruned(scene):
    await scene.push(direct=[settings(), settings(name="other")])
    await scene.push(direct=[settings("2", name="other")], git=None)
    assert scene.ready("direct")[0] == "AwaitingApproval"
    assert (len(scene.values()), scene.values("other")["a"]) == (3, "2")
    await scene.push(git=[])
    assert (scene.values(), scene.ready("direct")[0]) == ({}, "RolledOut")


@scenario
async def test_emptying_a_direct_source_waits_for_approval(scene):
    await scene.push(direct=[settings()])
    await scene.push(direct=[])
    assert (scene.ready("direct")[0], len(scene.values())) == ("AwaitingApproval", 3)
    scene.annotate("direct", APPROVED_COMMIT)
    await asyncio.sleep(20)
    assert scene.values() == {}


@scenario
async def test_a_deleted_source_leaves_its_copies_and_takes_them_back_when_it_returns(scene):
    await scene.push(direct=[deployment(), job()], wait=60)
    before = scene.uids("Pod", "Deployment", "Job")
    scene.hub.remove(source("direct"))
    await asyncio.sleep(60)
    assert [entry.is_stray for entry in await scene.entries()] == [True] * 6
    assert all(at.get(Key.of(deployment())) for at in scene.clusters.values())
    assert not any(dig(obj, "metadata", "annotations") == {"nova.elotl.co/source": "direct"} for obj in scene.hub.all())
    await scene.set("renamed", path="direct", destination={"clusterSelector": {}}, wait=60)
    assert (scene.ready("renamed")[0], scene.uids("Pod", "Deployment", "Job")) == ("RolledOut", before)


@scenario
async def test_without_pruning_what_a_commit_drops_is_left_running(scene):
    await scene.set("direct", prune=False)
    await scene.push(direct=[settings()])
    await scene.push(direct=[])
    assert (len(scene.values()), scene.ready("direct")[0]) == (3, "RolledOut")


@scenario
async def test_a_commit_with_a_forbidden_object_is_refused_whole(scene):
    await scene.set("direct", destination={"clusterSelector": {}, "namespaces": ["def*"]})
    await scene.push(direct=[settings()])
    for obj, cause in (
        (settings(namespace="elotl"), "the namespace elotl is Nova's own"),
        (manifest("Cluster", "x", "cluster.elotl.co/v1alpha1", namespace=None), "belongs on the hub"),
        (settings(namespace="other"), "is outside the source's destination.namespaces"),
        (manifest("Namespace", "default", namespace=None), "not in the source's destination.clusterScopedKinds"),
    ):
        await scene.push(direct=[settings("2"), obj])
        reason, message = scene.ready("direct")
        assert (reason, scene.values()["a"]) == ("InvalidCommit", "1") and "all.yaml:2" in message and cause in message


@scenario
async def test_a_changed_job_runs_again_only_if_its_author_says_so(scene):
    await scene.push(direct=[job(**ON_A)], wait=60)
    await scene.push(direct=[job(cpu="200m", **ON_A)], wait=60)
    assert (scene.ready("direct")[0], len(scene.uids("Job"))) == ("InvalidCommit", 1)
    await scene.push(direct=[job(cpu="200m", annotations={PIN: "a", RECREATE: "true"})], wait=60)
    assert (scene.ready("direct")[0], len(scene.uids("Job"))) == ("RolledOut", 2)


@scenario
async def test_a_custom_resource_waits_until_a_cluster_says_whether_its_kind_has_namespaces(scene):
    issuer = manifest("Issuer", "main", "example.com/v1", **ON_A)
    await scene.push(direct=[issuer, settings()])
    assert "no cluster reports the kind Issuer" in scene.ready("direct")[1] and len(scene.values()) == 3
    scene.clusters["a"].store(definition(Resource("example.com/v1", "Issuer", "issuers", namespaced=False)))
    await asyncio.sleep(15)
    assert scene.ready("direct")[0] == "RolledOut" and scene.clusters["a"].get(Key.of(issuer)._replace(namespace=""))


@scenario
async def test_a_small_commit_stores_one_chunk_and_old_revisions_are_collected(scene):
    many = [settings(name=f"m{number}", **ON_A) for number in range(300)]
    await scene.push(direct=[*many, settings("0", **ON_A)])
    counts = []
    for value in "1234":
        before = scene.chunks()
        await scene.push(direct=[*many, settings(value, **ON_A)])
        assert len(scene.chunks() - before) == 2, "the chunk, and the head that names it"
        counts.append(len(scene.chunks()))
    assert len(set(counts)) == 1 and counts[0] > 5


@scenario
async def test_a_lost_revision_deletes_nothing_and_is_stored_again(scene):
    await scene.push(direct=[settings()])
    scene.repository.is_down = True
    for key in list(scene.hub.objects["Secret"]):
        scene.hub.remove(key)
    await scene.restarted()
    assert [entry.action for entry in await scene.entries()] == ["Apply"] * 3
    scene.repository.is_down = False
    await asyncio.sleep(20)
    assert scene.ready("direct")[0] == "RolledOut"


@scenario
async def test_a_direct_source_fails_over_after_a_restart_while_git_is_down(scene):
    await scene.push(direct=[policy(tiers=["a", "b"]), deployment()])
    scene.repository.is_down = True
    await scene.restarted()
    scene.cut_off("a", 200)
    await asyncio.sleep(100)
    assert scene.clusters["b"].get(Key.of(deployment()))


@scenario
async def test_a_restart_sends_nothing_again(scene):
    objects = [settings(name=f"m{number}", **ON_A) for number in range(20)]
    await scene.push(git=[*objects, settings(**ON_A)], direct=[deployment()])
    writes, handle = [], scene.hub.handle

    def noting(method, path, *rest):
        writes.extend([path] if method in ("POST", "PATCH") and "/clusters/" not in path and "rbac" not in path else [])
        return handle(method, path, *rest)

    scene.hub.handle = noting
    await scene.restarted()
    assert [path for path in writes if "elotl-cluster-" not in path.rpartition("/")[2] and "/leases/" not in path] == []
    await scene.push(git=[*objects, settings("2", **ON_A)])
    assert {path.rpartition("/")[2] for path in writes if "/configmaps/" in path} == {"settings"}


@scenario
async def test_after_a_restore_old_objects_stay_held_through_a_restart_until_git_has_synced(scene):
    await scene.push(git=[settings("old", **ON_A)], direct=[settings("old", name="own")])
    scene.back_up()
    await scene.push(git=[settings("new", **ON_A)], direct=[settings("new", name="own")])
    scene.repository.is_down = True
    scene.restore()
    await asyncio.sleep(30)
    await scene.restarted()
    scene.repository.is_down = False
    await asyncio.sleep(30)
    for name in ("settings", "own"):
        seen = [obj["data"]["v"] for obj in scene.clusters["a"].ever("ConfigMap") if obj["metadata"]["name"] == name]
        assert "old" not in seen[seen.index("new") :]
    assert scene.ready("git")[0] == scene.ready("direct")[0] == "RolledOut"


@scenario
async def test_a_copy_that_is_being_applied_during_a_restore_is_not_forgotten(scene):
    request = Connection.request

    async def slow_to_apply(connection, method, path, *arguments, **options):
        await asyncio.sleep(15 if method == "PATCH" and path.endswith("/configmaps/settings") else 0)
        return await request(connection, method, path, *arguments, **options)

    staying = settings(name="staying")
    await scene.push(direct=[staying, settings(**ON_A)])
    scene.back_up()
    with mock.patch.object(Connection, "request", slow_to_apply):
        await scene.push(direct=[staying, settings(annotations={PIN: "b"})], wait=2)
        scene.restore()
        await scene.push(direct=[staying, settings(**ON_A)], wait=90)
    assert (set(scene.values()), scene.ready("direct")[0]) == ({"a"}, "RolledOut")


@scenario
async def test_a_restore_that_takes_back_a_change_of_inlet_runs_no_job_again(scene):
    await scene.push(git=[job(**ON_A), settings("1", **ON_A)], wait=30)
    before = scene.uids("Job")
    await scene.set("git", destination={"clusterSelector": {}}, wait=45)
    scene.back_up()
    await scene.set("git", destination=None, wait=0.02)
    await scene.push(git=[job(**ON_A), settings("2", **ON_A)], wait=0)
    await scene.act("restart", "a", 5)
    scene.restore()
    await scene.push(wait=45)
    assert (scene.uids("Job"), scene.ready("git")[0]) == (before, "RolledOut")


@pytest.mark.parametrize("slow", [(Reading, "verify"), (HubWriter, "check")], ids=["reading", "checking"])
@scenario
async def test_a_sync_that_outlasts_its_sources_spec_does_not_act_on_it(scene, slow):
    step = getattr(*slow)

    async def slowly(*arguments):
        await asyncio.sleep(15)
        return await step(*arguments)

    await scene.push(git=[settings(**ON_A)], wait=30)
    before = scene.hub.get(Key.of(settings()))["metadata"]["uid"]
    scene.back_up()
    with mock.patch.object(*slow, slowly):
        await scene.set("git", destination={"clusterSelector": {}}, wait=2)
        scene.restore()
    await scene.push(wait=60)
    assert (scene.hub.get(Key.of(settings()))["metadata"]["uid"], scene.ready("git")[0]) == (before, "RolledOut")


@pytest.mark.parametrize("lead", [0.5, 2])
@scenario
async def test_a_job_that_ends_during_one_restore_is_still_itself_after_the_next(scene, lead):
    await scene.set("git", destination=None)
    await scene.push(git=[settings("1", **ON_A)], wait=30)
    scene.back_up()
    await scene.push(git=[job(**ON_A), settings("1", **ON_A)], wait=lead)
    await scene.act("restart", "a", 5)
    scene.restore()
    await asyncio.sleep(30)
    await scene.push(wait=45)
    await scene.set("git", destination={"clusterSelector": {}}, wait=45)
    scene.back_up()
    await scene.push(git=[job(**ON_A), settings("2", **ON_A)], wait=10)
    scene.restore()
    await scene.push(wait=45)
    assert scene.clusters["a"].get(Key.of(job())) and len(scene.uids("Job")) == 1


@scenario
async def test_a_list_of_what_runs_that_outgrows_one_status_arrives_in_pieces(scene):
    many = [settings(name=f"s{number}", **ON_A) for number in range(30)]
    await scene.push(direct=many[:1])
    scene.back_up()
    await scene.push(direct=many)
    before = scene.uids("ConfigMap")
    with mock.patch.object(packed, "_LONGEST_PIECE", 100):
        scene.restore()
        await scene.push(wait=45)
    sent = {text for obj in scene.hub.ever("Cluster") if (text := dig(obj, "status", "rewind", "running"))}
    assert sum(map(packed.is_piece, sent)) > 3 and max(map(len, sent)) < 130
    assert (scene.uids("ConfigMap"), scene.ready("direct")[0]) == (before, "RolledOut")
    assert len(await scene.entries()) == len(many)


@scenario
async def test_an_agent_with_nothing_to_report_mostly_renews_its_lease(scene):
    def writes(kind):
        return sum(obj["metadata"].get("namespace", obj["metadata"]["name"])[-1] == "a" for obj in scene.hub.ever(kind))

    await asyncio.sleep(30)
    leases, statuses = writes("Lease"), writes("Cluster")
    await asyncio.sleep(60 * HEARTBEAT)
    assert writes("Lease") - leases in range(48, 52) and writes("Cluster") - statuses in range(9, 12)
    assert is_true(scene.hub.get(Key.of(cluster("a")))["status"], "Ready")
