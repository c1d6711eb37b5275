"""Commits are pushed while things break, and their source gains and loses a destination.

NOVA_FAULTS sets how many faults, and NOVA_FAULT_SEED which.
"""

import contextlib
import itertools
import json
import os
import random
import time
from collections import defaultdict

import pytest

from nova_kube.resources import Resource
from nova_schemas.names import AGENT
from nova_schemas.objects import Key
from nova_schemas.times import format_time, parse_time
from tests.builders import config_map, deployment, manifest
from tests.e2e.harness import BOTH, PATIENCE, as_yaml, eventually, ref
from tests.soak.history import History
from tests.soak.invariants import Settled, is_met, unasked_deletions
from tests.soak.workloads import CLUSTERS, Repository

pytestmark = pytest.mark.live
FAULTS = ["scheduler", "agent-onprem", "agent-cloud", "apiserver-nova", "cut-off", "git", "restore"]
AT_ONCE = 3
CLOSINGS = [{}, {"unschedulable": True, "draining": True}, {}, {"unschedulable": True}, {}]


def agent_writes(fleet, cluster):
    lines = fleet.sandbox.audit_log(cluster).read_text().split("\n")[:-1]
    events = [json.loads(line) for line in lines if f'"userAgent":"{AGENT}"' in line]
    done = [event for event in events if event["stage"] == "ResponseComplete"]
    return [event for event in done if event["objectRef"]["resource"] != "leases"]


def endless_faults(rng):
    """Every kind in each nine, and none twice in one batch."""
    while True:
        order = rng.sample(FAULTS, len(FAULTS))
        yield from order + rng.sample(order[:-1], -len(order) % AT_ONCE)


def watched_kinds(fleet, space):
    kinds = ("Pod", "PersistentVolumeClaim", "ConfigMap", "Service", "Deployment", "StatefulSet", "DaemonSet", "Job")
    widgets = Resource(f"{space.name}.example.com/v1", "Widget", "widgets")
    return [*(fleet.onprem.resource(ref(kind)) for kind in kinds), widgets]


def add_bystanders(fleet, space):
    """Other people's, inside a Namespace and under a CRD that Nova moves and may prune."""
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    theirs = [space(manifest, "PersistentVolumeClaim", "theirs", spec=claim), space.custom(name="theirs")]
    return [(obj, fleet.onprem.create(obj)["metadata"]["uid"]) for obj in theirs]


def assert_as_committed(commits, history, drained):
    copies = defaultdict(dict)
    for cluster, obj in history.objects():
        copies[Key.of(obj)][cluster] = obj
    for want in commits.wants:
        here = copies.pop(want.key, {})
        if want.key.kind != "Job":
            assert is_met(want, here) and here.keys() <= set(want.clusters), (want, list(here))
        if want.replicas is not None:
            assert sum(obj["spec"]["replicas"] for obj in here.values()) == want.replicas, want
            assert len(want.clusters) == 1 or drained not in here, want
        assert want.key.kind != "DaemonSet" or len(here) == len(CLUSTERS)
    left = [key for key in copies if key.kind not in ("Pod", "PersistentVolumeClaim")]
    assert {key.name for key in left} <= {"theirs", "kube-root-ca.crt"}, left


def test_every_invariant_holds_through_faults_and_the_fleet_converges(fleet, space, repo, tmp_path):
    rng, sandbox = random.Random(int(os.environ.get("NOVA_FAULT_SEED", 1))), fleet.sandbox
    total = int(os.environ.get("NOVA_FAULTS", 9))
    faults = list(itertools.islice(endless_faults(rng), total))
    commits = Repository(space, repo, rng)
    commits.history = history = History(fleet, space.name, watched_kinds(fleet, space), f"{space.name}-git")
    backup, away = tmp_path / "backup", tmp_path / "away"

    def converge(drained=None):
        def is_rolled_out():
            status = fleet.hub.field(source, "status")
            assert status.get("rolledOutCommit") == commits.head, (status.get("conditions"), status.get("rollout"))
            assert_as_committed(commits, history, drained)
            return commits.head in history.called_green

        try:
            eventually(is_rolled_out, max(PATIENCE, 90))
            history.note(history.now(), Settled(commits.wants))
        finally:
            history.check()

    def is_rolling_out():
        status = fleet.hub.field(source, "status")
        assert status["rollout"]["commit"] == commits.head, status.get("conditions")
        return True

    def inject(fault, paused):
        if fault == "git":
            repo.path.rename(away)
        elif fault == "restore":
            sandbox.restore_hub(backup)
        elif fault == "cut-off":
            agent = rng.choice(["agent-onprem", "agent-cloud"])
            if sandbox.is_running(agent):
                sandbox.pause(agent)
                paused.add(agent)
        else:
            sandbox.kill(fault)

    def repair(paused):
        for process in ("apiserver-nova", "scheduler", "agent-onprem", "agent-cloud"):
            if not sandbox.is_running(process):
                sandbox.start(process)
        if away.exists():
            eventually(lambda: "FetchFailed" in str(fleet.hub.field(source, "status", "conditions")), 90)
            away.rename(repo.path)
        for agent in paused:
            sandbox.resume(agent)
        if any(app.has_typo for app in commits.apps.values()):
            eventually(is_rolling_out, 90)
            fleet.round_trip()
            commits.mend_typos()

    def change_inlet():
        is_direct = fleet.hub.field(source, "spec", "destination") is not None
        fleet.hub.patch(source, {"spec": {"destination": None if is_direct else {"clusterSelector": {}}}})
        # The Namespace has to leave the hub before it can come back, and the hub's outages delay that.
        fleet.restart("controller-manager-nova")
        commits.made["made hub" if is_direct else "made direct"] += 1

    def close(cluster, **spec):
        eventually(
            lambda: fleet.hub.patch(ref("Cluster", cluster), {"spec": {"unschedulable": None, "draining": None} | spec})
        )

    with history, contextlib.ExitStack() as cleanup:
        # After the hub's outages it backs off for a minute or more, and deletes no Namespace meanwhile.
        cleanup.callback(fleet.restart, "controller-manager-nova")
        for cluster in CLUSTERS:
            cleanup.callback(close, cluster)
        # Git sync is to be the Namespace's only author.
        fleet.hub.delete(ref("Namespace", space.name))
        eventually(lambda: not fleet.hub.get(ref("Namespace", space.name)))
        commits.push()
        source = space.source(repo.path)
        converge()
        bystanders = add_bystanders(fleet, space)
        for start, closing in zip(range(0, total, AT_ONCE), itertools.cycle(CLOSINGS)):
            batch, paused = faults[start : start + AT_ONCE], set()
            commits.closed = rng.choice(CLUSTERS) if closing else None
            drained = commits.closed if "draining" in closing else None
            if drained:
                commits.drain(drained)
            if closing:
                close(commits.closed, **closing)
            if "restore" in batch:
                backup.unlink(missing_ok=True)
                sandbox.backup_hub(backup)
                assert any(map(commits.try_edit, ("move", "scale")))
                converge(drained)
            if start // AT_ONCE % 2:
                change_inlet()
            for fault in sorted(batch, key=lambda fault: fault == "git"):
                for _ in range(2):
                    # An object that comes and goes after a backup is unknown to the restored hub, which keeps it.
                    commits.edit(may_remove="restore" not in batch)
                    # Not a wait for anything: it lands what comes next at a random point of the commit's rollout.
                    time.sleep(rng.uniform(0, 0.6))
                inject(fault, paused)
            repair(paused)
            converge(drained)
            if closing:
                close(commits.closed)
            print(f"converged after fault {start + len(batch)}: {batch}, with {closing} on {commits.closed}")

    assert all(fleet.onprem.uid(obj) == uid for obj, uid in bystanders)
    audit = {
        cluster: [event for event in agent_writes(fleet, cluster) if event["objectRef"].get("namespace") == space.name]
        for cluster in CLUSTERS
    }
    deleted, unasked = unasked_deletions(audit, commits.asked)
    print(
        f"{total} faults, edits {dict(commits.made)}, {deleted.total()} deletions of {commits.asked.total()} asked for"
    )
    print(f"checks made: {dict(history.invariants.exercised)}")
    evidence = [
        (cluster, event["requestReceivedTimestamp"], event["verb"], event["responseStatus"]["code"], name)
        for cluster, resource, name in unasked
        for event in audit[cluster]
        if (event["objectRef"]["resource"], event["objectRef"].get("name")) == (resource, name)
    ]
    assert deleted and not unasked, evidence
    assert len(history.invariants.exercised) == 6


def test_once_settled_nova_writes_nothing_but_heartbeats_for_a_minute(fleet, space, repo):
    objects = [space(deployment, "web", 2, annotations=BOTH), space(config_map, labels={"app": "web"})]
    commit = repo.commit({"all.yaml": as_yaml(space.policy(group="app"), *objects)})
    source = space.source(repo.path)
    space.synced(source, commit)
    fleet.round_trip()
    eventually(lambda: fleet.hub.ready(objects[0]) == 2 and fleet.hub.list("ScheduleGroup"))

    def writes():
        kinds = ("Schedule", "ScheduleGroup", "GitSource", "SchedulePolicy", "Deployment", "ConfigMap")
        versions = [obj["metadata"]["resourceVersion"] for kind in kinds for obj in fleet.hub.list(kind)]
        return versions, [len(agent_writes(fleet, cluster)) for cluster in fleet.clusters]

    def after_heartbeats(seconds):
        beat = ref("Cluster", "cloud"), "status", "lastUpdateTime"
        until = format_time(parse_time(fleet.hub.field(*beat)) + seconds)
        eventually(lambda: fleet.hub.field(*beat) >= until, seconds + 30)
        return writes()

    settled = after_heartbeats(3)
    assert all(settled[1]) and after_heartbeats(60) == settled
