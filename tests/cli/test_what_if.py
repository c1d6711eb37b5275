"""`resilience`, `--lose`, `diff --resilience` and costs, as the command line shows them."""

import shutil
from fractions import Fraction
from pathlib import Path

import pytest

from nova_schemas.names import NAME_LABEL, PIN, SPREAD_ONTO
from novactl.preview.cost import Cost
from novactl.reports.cost_outline import add_cost
from novactl.reports.outline import Outline, Toned
from tests.builders import cluster, deployment, git_source, nodes, policy
from tests.cli.previews import BURST, FORMATS, STORE, write, write_snapshot

REGIONS = [
    cluster(name, nodes(1, 4), labels={"region": name[:-2]}) for name in ("east-1", "east-2", "west-1", "west-2")
]
APPS = [
    policy(tiers=["east-1", "west-1"]),
    deployment("db", kind="StatefulSet"),
    deployment("api", 2),
    deployment("web", 6, 1, annotations={SPREAD_ONTO: "east-2,west-2"}),
]
LISTS = ("down", "degraded", "interrupted")


def named(loss):
    return [[workload["name"] for workload in loss[state]] for state in LISTS]


@pytest.fixture
def resilience(run):
    def resilience(objects, *flags, code=0):
        write("app/all.yaml", objects)
        return run("resilience", "app", *flags, code=code)

    return resilience


def test_each_value_of_a_label_is_lost_in_turn(resilience):
    east, west = resilience([*REGIONS, *APPS], "--by", "region", "-o", "json", "--strict", code=1).json["domains"]
    assert (east["domain"], east["clusters"], named(east)) == ("east", ["east-1", "east-2"], [["db"], ["web"], ["api"]])
    assert named(west) == [[], ["web"], []]
    assert {"kind": "StatefulSet", "namespace": "default", "name": "db"}.items() < east["down"][0].items()
    assert east["fixes"][0] == "west-2 needs 2 more CPUs, for web."


def test_strict_passes_what_is_only_degraded(resilience):
    domains = resilience([*REGIONS, APPS[-1]], "--strict", "-o", "json").json["domains"]
    assert [domain["domain"] for domain in domains if domain["degraded"]] == ["east-2", "west-2"]


@pytest.mark.parametrize(("output", "picture"), [("table", "█"), ("markdown", "```mermaid"), ("html", 'class="flow"')])
def test_a_report_says_what_goes_down_then_the_fix_and_has_a_picture(resilience, output, picture):
    text = resilience([*REGIONS, *APPS], "--by", "region", "-o", output).words
    assert text.index("it has data") < text.index("db has data and one copy") < text.rindex(picture)


def test_a_cluster_that_is_not_ready_never_gets_a_tick(run):
    objects = [*REGIONS, deployment(annotations={SPREAD_ONTO: "east-1,east-2,west-1::Duplicate"})]
    write("app/all.yaml", objects[-1:])
    commands = [("resilience",), ("plan", "app"), ("explain", "deployment/web"), ("diff", "app", "app")]
    for state, sign in ((None, "✓"), ("NotReady", "!"), ("Lost", "!")):
        write_snapshot(objects, [cluster("east-1", state=state), *objects[1:]])
        for command in commands:
            text = run(*command, "--fleet", "snapshot.yaml").out
            assert (text[0], "not ready" in text.lower()) == (sign, bool(state)), text


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("resilience", "--by", "zone"), "no cluster has the label 'zone'; the fleet has"),
        (("plan", "--lose", "region=north"), "selects none of the fleet's 4 clusters"),
        (("plan", "--lose", ""), "selects none"),
        (("plan", "--lose", "region:east"), "is not part of a label selector"),
        (("diff", "app", "--resilience", "zone"), "--resilience: no cluster has the label"),
    ],
)
def test_a_question_that_would_lose_nothing_is_refused(run, flags, words):
    write("app/all.yaml", [*REGIONS, *APPS])
    assert words in run(*flags, "app", code=2).err


@pytest.mark.parametrize("lose", [["region=east"], ["east-1,east-2"], [f"{NAME_LABEL}=east-1", "--lose", "east-2"]])
def test_plan_shows_what_follows_a_loss(run, lose):
    write("app/all.yaml", [*REGIONS, *APPS])
    result = run("plan", "app", "--lose", *lose, "-o", "json", "--strict", code=1)
    assert result.placed == {"api": {"west-1": 2}, "db": {"east-1": 1}, "web": {"east-2": 0, "west-2": 6}}
    assert named(result.json["lost"]) == [["db"], ["web"], ["api"]]


def test_diff_loses_clusters_after_the_change(diff):
    base, head = [BURST, deployment()], [BURST, deployment(), deployment("db", kind="StatefulSet")]
    result = diff(base, head, "--lose", "onprem")
    assert (result.changes["web"], result.risks) == (("Moved", {"onprem": 1}, {"cloud": 1}), [("Down", "db")])
    for output in FORMATS:
        assert "db has data and one copy" in diff(base, head, "--lose", "onprem", output=output).words


def test_a_change_that_takes_another_teams_spare_room_is_a_risk(diff):
    theirs = [cluster("a", nodes(1, 4)), cluster("b", nodes(1, 4)), policy(tiers="ab"), deployment("theirs", 2, 1)]
    base, head = ([deployment("ours", count, 1, annotations={PIN: "b"})] for count in (2, 3))
    fleet = write_snapshot([*theirs, *base])
    assert diff(base, head, "--strict", fleet=fleet).risks == []
    result = diff(base, head, "--strict", "--resilience", NAME_LABEL, fleet=fleet, code=1)
    assert result.risks == [("NoLongerSurvives", "theirs")]
    assert "down without a" in result.json["risks"][0]["message"]


def test_what_did_not_survive_before_is_no_new_risk_even_if_it_changes_source(run):
    write("base/shop/db.yaml", [deployment("db", annotations={PIN: "onprem"})])
    shutil.copytree("base", "head")
    write("base/source.yaml", [git_source("shop", "${URL}", "shop")])
    write("head/source.yaml", [git_source("shop", "${URL}", "shop", {})])
    result = run("diff", "base", "head", "--fleet", "fleet.yaml", "--resilience", NAME_LABEL, "-o", "json")
    assert (result.risks, named(result.json["resilience"]["domains"][1])) == ([], [["db"], [], []])


def test_the_retail_stores_burst_shows_its_cost_and_no_longer_survives(run):
    shutil.copytree(STORE / "manifests", "head")
    orders = Path("head/orders.yaml")
    orders.write_text(orders.read_text().replace("replicas: 2", "replicas: 16"))
    command = "diff", STORE / "manifests", "head", "--fleet", STORE / "fleet.yaml", "--resilience", NAME_LABEL
    result = run(*command, "-o", "json")
    assert result.risks == [("NoLongerSurvives", name) for name in ("checkout", "orders", "ui")]
    cost = result.json["cost"]
    assert cost["clusters"]["cloud"] == round(16 * (0.3 * 0.03 + 0.5 * 0.004) * 730, 2)
    assert (cost["monthlyBefore"], cost["monthly"]) == (18.71, 142.08)
    change, survival, money = run(*command, "-o", "markdown").out.splitlines()[2].split("<br>")[:3]
    assert "moves to cloud" in change and "no longer survive the loss of cloud" in survival and "up 123.37" in money
    assert "142.08 a month" in run(*command, "-o", "html").out


def test_what_has_no_price_is_named_and_not_counted_as_free(plan):
    web = deployment("web", 2, 1, requests={"memory": "1Gi"}, annotations={SPREAD_ONTO: "onprem,cloud"})
    assert "cost" not in plan([web]).json
    objects = [web, cluster("cloud", spec={"prices": {"cpu": "0.1"}})]
    gaps = {"unpriced": ["onprem"], "unpricedResources": {"cloud": ["memory"]}}
    assert plan(objects).json["cost"] == {"monthly": 73, "clusters": {"cloud": 73}, **gaps}
    assert "for lack of prices: onprem, memory on cloud" in plan(objects, output="table").words


def test_a_first_price_is_no_rise():
    outline = Outline("", Toned("", "plain"))
    add_cost(outline, Cost({"cloud": Fraction(65)}, [], {}), Cost({}, ["cloud"], {}))
    assert outline.verdicts[0].text == "Requests cost 65.00 a month. 1 cluster had no prices before."
