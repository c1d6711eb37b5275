"""The whole agent between a modelled hub and cluster, on a virtual clock. The test writes Schedules as a scheduler."""

import asyncio
import itertools
import logging
from argparse import Namespace
from dataclasses import replace

import pytest

from benchmarks.stand_ins import stand_in_agent
from nova_agent import main
from nova_kube.errors import api_error
from nova_kube.nova_resources import CLUSTERS, SCHEDULES
from nova_kube.resources import Resource
from nova_schemas.bundle import ENTRIES, Entry
from nova_schemas.kinds import CLUSTER
from nova_schemas.names import ADOPT, AGENT, PRUNE, SCHEDULED, SYSTEM_NAMESPACE, cluster_namespace
from nova_schemas.objects import Key, dig, digest, labels_of
from nova_schemas.report import OUTCOMES, RUNNING
from tests.builders import config_map, deployment, manifest, service
from tests.simulation.api_server import ApiServer, Connection, Link
from tests.simulation.repository import definition
from tests.simulation.virtual_time import virtual_time

NAME = "edge"
SETTINGS, OTHER = config_map("settings", {"theme": "light"}), config_map("other", {"size": "1"})
DARK = config_map("settings", {"theme": "dark"})
TAMPERED = {"data": {"theme": "tampered"}}
WIDGETS = definition(Resource("example.com/v1", "Widget", "widgets"))
WIDGET = manifest("Widget", "one", "example.com/v1", spec={"size": 1})
CHECKPOINT = (SYSTEM_NAMESPACE, "nova-agent-state")
_issued = itertools.count(1)


def entry(obj, **fields):
    labelled = obj | {"metadata": obj["metadata"] | {"labels": labels_of(obj) | {SCHEDULED: "true"}}}
    return Entry(Key.of(obj), labelled, digest(obj), source_uid="on-hub", issued=next(_issued), **fields)


def tombstone(obj, uid):
    outline = {"apiVersion": obj["apiVersion"], "metadata": {}}
    return Entry(Key.of(obj), outline, digest(["Retire", uid]), "Retire", uid, issued=next(_issued))


class Server(ApiServer):
    """It lists the writes that it is asked for. `errors` has what it raises instead, by the object's name."""

    def __init__(self, name):
        super().__init__(name, lambda *_: None)
        self.writes, self.errors = [], {}

    def handle(self, method, path, body, params, content_type):
        name = dig(body, "metadata", "name") or path.removesuffix("/status").rpartition("/")[2]
        if method != "GET" and "dryRun" not in params:
            if name in self.errors:
                raise self.errors[name]
            self.writes.append((method, name))
        return super().handle(method, path, body, params, content_type)


class SlowConnection(Connection):
    """`delays` has the seconds that a write takes, by the object's name."""

    def __init__(self, server, delays):
        super().__init__(server, Link(None), AGENT)
        self._delays = delays

    async def request(self, method, path, *arguments, **options):
        if method != "GET":
            await asyncio.sleep(self._delays.get(path.rpartition("/")[2], 0))
        return await super().request(method, path, *arguments, **options)


class Rig:
    def __init__(self, runner):
        self.hub, self.cluster, self.delays = Server("hub"), Server(NAME), {}
        self.sequence, self._runner, self._agent = 0, runner, None
        for resource in (CLUSTERS, SCHEDULES):
            self.hub.store(definition(resource))
        self.hub.store(CLUSTERS.manifest(NAME, spec={}))
        self.cluster.store(manifest("Namespace", "default", namespace=None))

    def start(self, agent=None):
        switches = {"orchestration_enabled": True, "rescheduling_enabled": True, "backpropagation": False}
        flags, hub = (
            Namespace(cluster_name=NAME, heartbeat_interval=10, namespace="default", **switches),
            SlowConnection(self.hub, {}),
        )
        work = agent(hub, NAME) if agent else main._work(flags, hub, SlowConnection(self.cluster, self.delays))
        self._agent = self._runner.get_loop().create_task(work)
        self.wait(5)

    def stop(self):
        self._agent.cancel()
        self._runner.run(asyncio.wait([self._agent]))

    def wait(self, seconds):
        self._runner.run(asyncio.sleep(seconds))
        if self._agent.done() and not self._agent.cancelled():
            self._agent.result()

    def send(self, *entries, shard="shard-0", wait=1, **spec):
        """Replaces a shard's entries. A manifest stands for an entry that applies it."""
        self.sequence += 1
        bundle = ENTRIES.pack([found if isinstance(found, Entry) else entry(found) for found in entries])
        spec = {"sequence": self.sequence, "bundle": bundle} | spec
        schedule = SCHEDULES.manifest(shard, cluster_namespace(NAME), spec=spec)
        self.hub.store((self.hub.get(Key.of(schedule)) or schedule) | {"spec": spec})
        self.wait(wait)

    def outcome(self, obj):
        """As the hub has it."""
        reports = filter(
            None, (dig(schedule, "status", "report") for schedule in self.hub.objects["Schedule"].values())
        )
        return next((o for report in reports for o in OUTCOMES.unpack(report) if o.key == Key.of(obj)), None)

    def status(self, *path):
        return dig(self.hub.get(Key.cluster_scoped(CLUSTER, NAME)), "status", *path)

    def live(self, obj, *path):
        return dig(self.cluster.get(Key.of(obj)), *path)

    def uid(self, obj):
        return self.live(obj, "metadata", "uid")

    def change(self, obj, change, wait=1):
        """Somebody else's edit on the cluster."""
        self.cluster.change(Key.of(obj), change)
        self.wait(wait)

    def written(self, method=None):
        """The objects' names since the last call, in order, without the agent's checkpoint."""
        writes, self.cluster.writes = self.cluster.writes, []
        return [name for verb, name in writes if method in (None, verb) and name not in CHECKPOINT]


@pytest.fixture
def rig(caplog):
    """Also fails the test if the agent met an exception that the test did not plant."""
    with virtual_time() as runner:
        (made := Rig(runner)).start()
        yield made
        made.stop()
    errors = [record for record in caplog.get_records("call") if record.levelno >= logging.ERROR]
    assert [record.getMessage() for record in errors if record.exc_info and "planted" not in str(record.exc_info)] == []


def test_objects_arrive_stage_by_stage_however_slow_the_earlier_ones_are(rig):
    rig.delays |= {"widgets.example.com": 3, "settings": 2, "front": 1}
    rig.send(WIDGET, service("front"), SETTINGS, WIDGETS, wait=10)
    assert rig.written() == ["widgets.example.com", "settings", "front", "one"]


def test_objects_leave_in_the_reverse_order_and_after_what_arrives(rig):
    old = [SETTINGS, service("front"), deployment("web")]
    rig.send(*old)
    rig.written()
    rig.delays |= {"next": 3, "web": 2, "front": 1}
    rig.send(*(tombstone(obj, rig.uid(obj)) for obj in old), deployment("next"), wait=10)
    assert rig.written() == ["next", "web", "front", "settings"]


def test_the_shards_of_one_batch_are_ordered_together(rig):
    rig.send(deployment("web"), batch=2)
    assert rig.written() == []
    rig.send(SETTINGS, shard="shard-1", batch=2, sequence=1)
    assert rig.written() == ["settings", "web"]


def test_half_a_batch_is_applied_when_the_rest_never_comes(rig):
    rig.send(deployment("web"), batch=2, wait=3)
    assert rig.written() == ["web"]


def test_a_report_names_the_instruction_that_it_answers(rig):
    first = entry(SETTINGS)
    for sent in (first, entry(DARK), replace(first, issued=next(_issued))):
        rig.send(sent)
        outcome = rig.outcome(SETTINGS)
        assert (outcome.state, outcome.revision, outcome.issued) == ("Applied", sent.revision, sent.issued)
        assert rig.live(SETTINGS, "data") == sent.manifest["data"]


def test_drift_is_repaired_and_reported(rig):
    rig.send(SETTINGS)
    rig.change(SETTINGS, TAMPERED)
    assert rig.live(SETTINGS, "data") == SETTINGS["data"]
    (drift,) = rig.outcome(SETTINGS).drift
    assert (drift.state, [change.path for change in drift.changes]) == ("Healed", ["data.theme"])


def test_a_deleted_copy_is_created_again(rig):
    rig.send(SETTINGS)
    rig.cluster.remove(Key.of(SETTINGS))
    rig.wait(1)
    outcome = rig.outcome(SETTINGS)
    assert rig.live(SETTINGS, "data") == SETTINGS["data"]
    assert (outcome.uid, outcome.drift[0].deleted) == (rig.uid(SETTINGS), True)


def test_a_field_that_nova_did_not_set_is_no_drift(rig):
    rig.send(SETTINGS)
    rig.written()
    rig.change(SETTINGS, {"data": {"theirs": "1"}}, wait=60)
    assert (rig.written(), rig.outcome(SETTINGS).drift) == ([], ())


def test_drift_stays_where_it_is_only_to_be_reported(rig):
    rig.send(entry(SETTINGS, drift_mode="Report"))
    rig.change(SETTINGS, TAMPERED, wait=60)
    assert (rig.live(SETTINGS, "data"), rig.outcome(SETTINGS).drift[0].state) == (TAMPERED["data"], "Open")


def contest(rig):
    rig.send(SETTINGS, OTHER)
    rig.written()
    for _ in range(8):
        rig.change(SETTINGS, TAMPERED)


def test_an_object_that_is_changed_back_five_times_is_left_alone_for_a_minute(rig):
    contest(rig)
    assert (rig.written(), rig.outcome(SETTINGS).drift[0].state) == (["settings"] * 5, "Contested")
    rig.change(OTHER, {"data": {"size": "2"}}, wait=50)
    assert rig.written() == ["other"]
    rig.wait(10)
    assert (rig.live(SETTINGS, "data"), rig.outcome(SETTINGS).drift[0].state) == (SETTINGS["data"], "Healed")


def test_a_new_revision_does_not_wait_for_the_repair_limiter(rig):
    contest(rig)
    rig.send(DARK, OTHER)
    assert rig.live(SETTINGS, "data") == DARK["data"]


@pytest.mark.parametrize("labels", [None, {SCHEDULED: "true"}], ids=["unlabelled", "with Nova's label"])
def test_somebody_elses_object_is_a_conflict_until_it_is_adopted(rig, labels):
    theirs = rig.cluster.store(config_map("settings", {"theme": "theirs"}, labels=labels))
    rig.send(SETTINGS, wait=60)
    assert (rig.outcome(SETTINGS).state, rig.live(SETTINGS)) == ("Conflict", theirs)
    assert ADOPT in rig.outcome(SETTINGS).message

    rig.send(config_map("settings", SETTINGS["data"], annotations={ADOPT: "true"}))
    assert (rig.outcome(SETTINGS).state, rig.live(SETTINGS, "data")) == ("Applied", SETTINGS["data"])
    assert rig.uid(SETTINGS) == theirs["metadata"]["uid"]


def test_a_conflict_ends_when_the_other_object_goes(rig):
    rig.cluster.store(DARK)
    rig.send(SETTINGS)
    rig.cluster.remove(Key.of(DARK))
    rig.wait(20)
    assert (rig.outcome(SETTINGS).state, rig.live(SETTINGS, "data")) == ("Applied", SETTINGS["data"])


def test_a_tombstone_deletes_only_the_copy_that_it_names(rig):
    rig.send(SETTINGS)
    uid = rig.uid(SETTINGS)
    rig.send(tombstone(SETTINGS, "an-earlier-copy"), wait=60)
    assert (rig.outcome(SETTINGS).state, rig.outcome(SETTINGS).uid, rig.uid(SETTINGS)) == ("Retiring", uid, uid)
    rig.send(tombstone(SETTINGS, uid))
    assert (rig.outcome(SETTINGS).state, rig.live(SETTINGS)) == ("Retired", None)


def test_a_tombstone_spares_a_namesake_that_appears_while_the_deletion_is_on_its_way(rig):
    rig.send(SETTINGS)
    rig.delays["settings"] = 2
    rig.send(tombstone(SETTINGS, rig.uid(SETTINGS)))
    rig.cluster.remove(Key.of(SETTINGS))
    theirs = rig.cluster.store(DARK)
    rig.wait(60)
    assert rig.written("DELETE") == ["settings"]
    assert (rig.outcome(SETTINGS).state, rig.live(SETTINGS)) == ("Retired", theirs)


def test_a_copy_that_is_annotated_to_stay_only_loses_novas_label(rig):
    rig.send(SETTINGS)
    rig.change(SETTINGS, {"metadata": {"annotations": {PRUNE: "false"}}})
    rig.send(tombstone(SETTINGS, rig.uid(SETTINGS)))
    assert (rig.outcome(SETTINGS).state, labels_of(rig.live(SETTINGS))) == ("Kept", {})


def test_an_entry_that_leaves_its_schedule_is_neither_deleted_nor_repaired(rig):
    rig.send(SETTINGS, OTHER)
    rig.send(OTHER)
    rig.change(SETTINGS, TAMPERED, wait=60)
    assert (rig.live(SETTINGS, "data"), rig.outcome(SETTINGS)) == (TAMPERED["data"], None)
    assert rig.status("strays") == [str(Key.of(SETTINGS))]


@pytest.mark.parametrize(
    ("error", "cause"), [(api_error(403, "over quota"), "over quota"), (RuntimeError("planted"), "RuntimeError")]
)
def test_a_failing_object_fails_alone_and_is_tried_again(rig, error, cause):
    rig.cluster.errors["settings"] = error
    rig.send(SETTINGS, OTHER, deployment("web"))
    assert rig.written() == ["other", "web"]
    assert (rig.outcome(SETTINGS).state, rig.outcome(OTHER).state) == ("Failed", "Applied")
    assert cause in rig.outcome(SETTINGS).message
    rig.cluster.errors.clear()
    rig.wait(15)
    assert (rig.outcome(SETTINGS).state, rig.outcome(SETTINGS).message) == ("Applied", "")


def test_a_damaged_shard_keeps_its_entries_and_holds_up_no_other(rig):
    rig.send(SETTINGS)
    rig.send(bundle="1:damaged")
    rig.send(OTHER, shard="shard-1")
    rig.change(SETTINGS, TAMPERED)
    assert (rig.live(SETTINGS, "data"), rig.live(OTHER, "data")) == (SETTINGS["data"], OTHER["data"])


def test_a_restart_writes_nothing_again(rig):
    rig.send(SETTINGS, service(), deployment(), WIDGETS, WIDGET, wait=10)
    rig.change(SETTINGS, TAMPERED)
    rig.stop()
    rig.cluster.writes.clear()
    rig.hub.writes.clear()
    rig.start()
    rig.wait(60)
    assert rig.cluster.writes == []
    assert set(rig.hub.writes) == {("PATCH", NAME), ("PATCH", "nova-agent")}, "only heartbeats"


def test_a_restart_catches_up_with_drift_and_edits(rig):
    rig.send(SETTINGS, OTHER, service())
    rig.stop()
    rig.written()
    rig.change(OTHER, {"data": {"size": "2"}})
    rig.send(DARK, OTHER, service())
    rig.start()
    assert sorted(rig.written()) == ["other", "settings"]
    assert (len(rig.outcome(SETTINGS).drift), len(rig.outcome(OTHER).drift)) == (0, 1)


@pytest.mark.parametrize("is_away", [False, True], ids=["while it runs", "while it is stopped"])
def test_a_rewound_hub_changes_nothing_until_the_scheduler_has_answered(rig, is_away):
    rig.send(OTHER)
    rig.send(SETTINGS, tombstone(OTHER, rig.uid(OTHER)))
    backup = rig.hub.backup()
    rig.send(DARK, OTHER, deployment())
    rig.written()
    if is_away:
        rig.stop()
    rig.hub.restore(backup)
    if is_away:
        rig.start()
    rig.wait(60)
    rewind = rig.status("rewind")
    assert rewind["sequence"] == rig.sequence
    found = {copy.key: copy.uid for copy in RUNNING.unpack(rewind["running"])}
    assert found == {Key.of(obj): rig.uid(obj) for obj in (DARK, OTHER, deployment())}

    rig.send(SETTINGS, tombstone(OTHER, rig.uid(OTHER)), rewindToken="an-earlier-one")
    rig.change(SETTINGS, TAMPERED, wait=60)
    assert rig.cluster.writes == []

    rig.send(SETTINGS, OTHER, rewindToken=rewind["token"], wait=15)
    assert (rig.live(SETTINGS, "data"), rig.status("rewind")) == (SETTINGS["data"], None)
    assert rig.written("DELETE") == []


def test_the_benchmarks_stand_in_agent_reports_as_a_real_one_does(rig):
    rig.stop()
    rig.start(stand_in_agent)
    rig.send(SETTINGS, OTHER)
    rig.send(sent := entry(DARK))
    outcome = rig.outcome(DARK)
    assert (outcome.health, outcome.revision, outcome.issued) == ("Healthy", sent.revision, sent.issued)
    assert rig.outcome(OTHER) is None


def test_an_object_is_not_written_under_another_identity_than_the_hub_judged(rig):
    rig.cluster.store(WIDGETS | {"spec": WIDGETS["spec"] | {"scope": "Cluster"}})
    rig.send(WIDGET, replace(entry(config_map(namespace="bank")), key=Key.of(SETTINGS)))
    assert "has no namespaces on this cluster" in rig.outcome(WIDGET).message
    assert "another object" in rig.outcome(SETTINGS).message
    assert not {"one", "settings"} & {name for _, name in rig.cluster.writes}
