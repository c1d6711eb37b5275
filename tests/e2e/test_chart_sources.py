"""A source with a fetched chart, on real API servers."""

import pytest

from nova_reconciler.sources.charts.capabilities import BUILT_IN_APIS, KUBE_VERSION
from nova_schemas.cluster import served_apis
from tests.builders import config_map, one_of
from tests.chart_servers import chart, facts, open_shelf
from tests.e2e.harness import OLDER_KUBERNETES, eventually, ref

pytestmark = pytest.mark.live
CLOUD = {"clusterSelector": one_of("cloud")}


@pytest.mark.skipif(bool(OLDER_KUBERNETES), reason="they are those of the newest version")
def test_the_offline_capabilities_are_those_of_a_real_cluster(fleet):
    status = fleet.hub.field(ref("Cluster", "cloud"), "status")
    built_in = {api for api in served_apis(status["apis"]) if "example.com" not in api}
    assert {api for api in BUILT_IN_APIS if not api.startswith("v1/")} <= built_in
    assert status["gitVersion"].startswith(f"v{KUBE_VERSION}")


def test_a_chart_keeps_its_password_and_renders_only_when_it_must(fleet, space, repo, tmp_path):
    widgets = f'{{{{ .Capabilities.APIVersions.Has "{space.name}.example.com/v1/Widget" }}}}'
    templates = facts("db", "Secret", password="{{ randAlphaNum 20 }}")
    templates += facts("facts", version="{{ .Chart.Version }}", widgets=widgets)
    secret, seen = ref("Secret", "db", space.name), space(config_map, "facts")

    def renders():
        return fleet.sandbox.log("scheduler").read_text().count(f"Chart.yaml in namespace {space.name}")

    with open_shelf(tmp_path / "shelf") as shelf:

        def use(version):
            return repo.commit(chart("app", "", needs=[("db", version, shelf.url)]))

        shelf.publish(chart("db", templates))
        source = space.source(repo.path, destination=CLOUD, chartRepositories=[{"url": shelf.url}])
        space.synced(source, use("1.0.0"))
        running, rendered = [fleet.cloud.get(secret), fleet.cloud.get(seen)], renders()
        assert rendered and running[1]["data"] == {"version": "1.0.0", "widgets": "false"}

        space.synced(source, repo.commit({"README.md": "Before a restart."}))
        fleet.restart("scheduler")
        space.synced(source, repo.commit({"README.md": "After it."}))
        assert renders() == rendered

        shelf.publish(chart("db", templates, "1.1.0"), digest="0" * 64)
        assert "but the repository's index says" in space.synced(source, use("1.1.0"), "FetchFailed")["errors"][0]
        assert [fleet.cloud.get(secret), fleet.cloud.get(seen)] == running
        shelf.publish(chart("db", templates, "1.1.0"))
        eventually(lambda: fleet.cloud.field(seen, "data", "version") == "1.1.0")

    fleet.cloud.apply(space.crd())
    eventually(lambda: fleet.cloud.field(seen, "data", "widgets") == "true")
    assert "connection refused" in space.synced(source, use("1.2.0"), "FetchFailed")["errors"][0]
    assert fleet.cloud.get(secret) == running[0] and fleet.cloud.field(seen, "data", "version") == "1.1.0"
