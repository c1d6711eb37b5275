import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from nova_reconciler.sources.yaml.codec import dump_all
from tests.builders import cluster, config_map, deployment, manifest, nodes, policy, service
from tests.cli.previews import BURST, EVERYWHERE, FLEET, STORE, TIMES, write

NOVACTL = Path(sys.executable).with_name("novactl")


def test_json_lists_every_object_but_novas_own(plan):
    role = manifest("ClusterRole", "reader", "rbac.authorization.k8s.io/v1", namespace=None)
    result = plan([BURST, deployment("web", 9, "1"), role, config_map("dns", namespace="kube-system")])
    assert result.placed == {"web": {"cloud": 9}, "reader": "Unmatched", "dns": "Ignored"}
    reader, web, _ = result.json["placements"]
    assert reader["namespace"] is None
    assert (web["apiVersion"], web["policy"], web["group"]) == ("apps/v1", "burst", None)
    assert result.json["capacity"]["cloud"]["nova"]["cpu"] == 9000


def test_the_table_leads_with_what_needs_attention(plan):
    result = plan([BURST, deployment("web", 2), deployment("huge", 1, "99")], output="table")
    assert result.out.startswith("✗ 1 object placed on 1 cluster, 1 Pending\n\nNeeds attention")
    assert "Pending Deployment default/huge cloud: " in result.words
    assert "Deployment default/web 2 burst first tier with room" in result.words
    assert "0.2 of 4" in result.words


def test_a_mistyped_cluster_in_a_policy_is_named(plan):
    result = plan([policy("burst", tiers=["onprem", "clod"]), deployment("web", 2)], output="table")
    assert "SchedulePolicy burst names clod, but the fleet has no such cluster." in result.words
    assert "no such cluster" not in plan([BURST, deployment("web", 2)], output="table").words


def test_the_table_fits_a_narrow_terminal(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    result = run("plan", STORE / "manifests", "--fleet", STORE / "fleet.yaml", "--strict")
    assert max(map(len, result.out.splitlines())) <= 80
    assert "first tier with room" in result.words


def test_many_clusters_are_listed_and_not_given_columns(plan):
    fleet = write("many.yaml", [cluster(f"edge-{number}") for number in range(12)])
    result = plan([policy(spread=EVERYWHERE), deployment("web", 2)], output="table", fleet=fleet)
    assert all(f"edge-{number} {TIMES}2" in result.words for number in range(12))


def test_capacity_shows_gpus_and_other_peoples_pods(plan):
    fleet = write("gpu.yaml", [cluster("lab", nodes(2, 8, extra={"nvidia.com/gpu": 4}, used={"cpu": "1"}))])
    llm = deployment("llm", 3, main={"resources": {"limits": {"cpu": "1", "nvidia.com/gpu": 2}}})
    result = plan([policy(), llm], output="table", fleet=fleet)
    assert "5 of 16" in result.words
    assert "75% 6 of 8" in result.words


@pytest.mark.parametrize(
    ("objects", "code"),
    [
        ([BURST, deployment()], 0),
        ([deployment()], 1),
        ([BURST, deployment(cpu="99")], 1),
        ([BURST, policy("unused"), deployment()], 1),
    ],
)
def test_strict_fails_on_any_problem_and_still_reports(plan, objects, code):
    assert plan(objects, "--strict", code=code).json == plan(objects).json


def test_clusters_in_the_input_form_the_fleet(run):
    write("app.yaml", [*FLEET, BURST, deployment()])
    assert run("plan", "app.yaml", "-o", "json").placed == {"web": {"onprem": 1}}


def test_a_cluster_in_the_input_adds_labels_and_keeps_the_fleets_capacity(plan):
    labelled = manifest("Cluster", "onprem", "cluster.elotl.co/v1alpha1", namespace=None, labels={"tier": "gold"})
    gold = policy(clusterSelector={"matchLabels": {"tier": "gold"}})
    result = plan([labelled, gold, deployment("small"), deployment("large", 9, "1")])
    assert result.placed == {"small": {"onprem": 1}, "large": "Pending"}


def test_having_no_cluster_is_said_plainly(run):
    write("app.yaml", [BURST, deployment()])
    assert "There is no cluster" in run("plan", "app.yaml").out
    result = run("plan", "app.yaml", "-o", "json")
    assert result.placed == {"web": "Pending"}
    assert "--fleet" in result.err


def test_namespace_set_and_standard_input(run, monkeypatch):
    text = dump_all([policy(on=["${WHERE}"]), deployment(namespace=None)])
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    result = run("plan", "-", "--fleet", "fleet.yaml", "-n", "shop", "--set", "WHERE=onprem", "-o", "json")
    assert result.placed == {"web": {"onprem": 1}}
    assert result.json["placements"][0]["namespace"] == "shop"


def test_a_chart_takes_values_and_a_release_name(run):
    write("chart/Chart.yaml", [{"apiVersion": "v2", "name": "shop", "version": "1.0.0"}])
    template = write("chart/templates/all.yaml", [BURST, deployment("RELEASE", 77)])
    text = template.read_text().replace("RELEASE", "{{ .Release.Name }}").replace("77", "{{ .Values.replicas }}")
    template.write_text(text)
    write("prod.yaml", [{"replicas": 3}])
    flags = ("--values", "prod.yaml", "--release-name", "eu")
    assert run("plan", "chart", "--fleet", "fleet.yaml", *flags, "-o", "json").placed == {"eu": {"onprem": 3}}


def test_the_schedulers_flags_change_the_plan(plan):
    objects = [BURST, deployment("web", 7, "1")]
    assert plan(objects, "--multi-cluster-capacity").placed == {"web": {"onprem": 4, "cloud": 3}}
    objects = [policy(spread={}), deployment("web", 2), service("web")]
    assert plan(objects).json["placements"][1]["global"]
    assert not plan(objects, "--no-global-services").json["placements"][1]["global"]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["missing"], "missing: no such file"),
        (["fleet.yaml", "--fleet", "missing.yaml"], "missing.yaml: no such file"),
        (["fleet.yaml", "--fleet", ""], "no such file"),
        (["fleet.yaml", "--set", "hunter2"], "--set number 1 is not NAME=VALUE"),
        (["fleet.yaml", "-n", "Not A Name"], "--namespace"),
        (["-", "--fleet", "-"], "only once"),
        (["-", "--watch"], "cannot watch standard input"),
    ],
)
def test_bad_usage_exits_2_and_prints_no_plan(run, arguments, complaint):
    result = run("plan", *arguments, "-o", "json", code=2)
    assert complaint in result.err
    assert (result.out, "hunter2" in result.err) == ("", False)


def test_plan_imports_nothing_slow_and_writes_utf8_in_any_locale():
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1", "PYTHONIOENCODING": "ascii"}
    command = [NOVACTL, "plan", STORE / "manifests", "--fleet", STORE / "fleet.yaml"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, check=True)
    imported = {line.split("|")[-1].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "pydantic" in imported
    assert not imported & {"kubernetes", "aiohttp", "git", "rich", "jsonschema", "watchfiles", "celpy", "asyncio"}
    assert done.stdout.startswith("✓")


def test_watch_replans_and_outlives_a_broken_file(tmp_path):
    path = write(tmp_path / "app.yaml", [*FLEET, BURST, deployment("web", 2, "1")])
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
    # The alarm ends a watch that misses a change, so that the test fails and does not hang.
    program = "from signal import *; alarm(30); signal(SIGINT, default_int_handler); import novactl.main as m; m.main()"
    with subprocess.Popen([sys.executable, "-c", program, "plan", path, "--watch"], **pipes) as process:

        def report_after(text=None):
            if text:
                (tmp_path / "saving").write_text(text)
                (tmp_path / "saving").replace(path)
            lines = []
            while not (line := process.stdout.readline()).startswith("Watching"):
                assert line, lines
                lines.append(line)
            return "".join(lines)

        try:
            assert "first tier with room" in report_after()
            assert "app.yaml:" in report_after("kind: [")
            assert "spilled from onprem" in report_after(dump_all([*FLEET, BURST, deployment("web", 9, "1")]))
        finally:
            process.send_signal(signal.SIGINT)
        assert process.wait() == 0
