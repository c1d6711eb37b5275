import base64
import copy
import json

import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from nova_reconciler.provisioning.provider import ProviderError, Site
from nova_reconciler.provisioning.providers.gke import GkeProvider
from tests.reconciler.providers.gke_stand_in import TOKEN, Gke
from tests.reconciler.providers.standing_in import ENROLMENT, reach, serving, stored

REGION = "europe-west1"
SHOP, COPY = Site("shop", REGION), Site("copy", REGION)
AUTOSCALING = {"enabled": True, "minNodeCount": 1, "maxNodeCount": 5}
PROVISIONING = {"enableNodeAutoprovisioning": True, "resourceLimits": [{"resourceType": "cpu", "maximum": "64"}]}
CLUSTER = {
    "name": "shop",
    "locations": [f"{REGION}-b", f"{REGION}-c"],
    "endpoint": "shop.invalid",
    "currentMasterVersion": "1.34.1-gke.100",
    "masterAuth": {"clusterCaCertificate": "Q0E=", "clientKey": "hunter2"},
    "resourceLabels": {"team": "shop", "goog-terraform-provisioned": "true"},
    "autoscaling": PROVISIONING,
    "ipAllocationPolicy": {
        "useIpAliases": True,
        "clusterIpv4CidrBlock": "10.4.0.0/14",
        "clusterSecondaryRangeName": "gke-shop-pods-0a1b2c3d",
        "servicesSecondaryRangeName": "shared-services",
    },
    "privateClusterConfig": {"enablePrivateNodes": True, "masterIpv4CidrBlock": "172.16.0.0/28"},
    "controlPlaneEndpointsConfig": {
        "dnsEndpointConfig": {"endpoint": "dns.invalid"},
        "ipEndpointsConfig": {"enabled": True, "authorizedNetworksConfig": {"enabled": True}},
    },
    "nodePools": [
        {
            "name": "web",
            "initialNodeCount": 1,
            "version": "1.33.5-gke.1",
            "autoscaling": AUTOSCALING,
            "config": {"machineType": "e2-standard-4", "metadata": {"startup-password": "hunter2"}},
        },
        {"name": "batch", "initialNodeCount": 1},
        {"name": "nap-1", "autoscaling": {"enabled": True, "autoprovisioned": True, "maxNodeCount": 1000}},
    ],
}


@pytest.fixture(scope="module")
def private_key():
    key = rsa.generate_private_key(65537, 2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


@pytest.fixture
def gke(monkeypatch, private_key):
    gke = Gke()
    with serving(gke.answer) as gke.url:
        key = {
            "type": "service_account",
            "project_id": "the-keys-own",
            "client_email": "nova@dummy.invalid",
            "private_key": private_key,
            "token_uri": f"{gke.url}/token",
        }
        gke.key = json.dumps(key)
        monkeypatch.setenv("GCE_ACCESS_KEY", base64.encodebytes(gke.key.encode()).decode())
        monkeypatch.setenv("GCE_PROJECT_ID", "fleet")
        gke.shop = gke.add(REGION, copy.deepcopy(CLUSTER))
        gke.sizes["shop", "web"] = [3, 2]
        yield gke


@pytest.fixture
def provider(gke):
    return GkeProvider(gke.url)


def test_suspends_with_the_autoscalers_off_and_restores_them(gke, provider, network):
    blueprint = stored(provider.blueprint(SHOP))
    reach(lambda: provider.suspend(SHOP), gke.finish)
    assert list(gke.sizes.values()) == [[0, 0]] * 3
    assert gke.shop["autoscaling"] == {}
    assert not any(pool.get("autoscaling") for pool in gke.shop["nodePools"])
    gke.stable = False
    assert not provider.suspend(SHOP)
    gke.stable = True

    reach(lambda: provider.resume(SHOP, blueprint), gke.finish)
    assert list(gke.sizes.values()) == [[3, 3], [1, 1], [0, 0]]
    assert gke.shop["autoscaling"] == PROVISIONING
    assert gke.shop["nodePools"][0]["autoscaling"] == AUTOSCALING
    assert set(network.allowed) == {"127.0.0.1"}


def test_waking_just_as_a_step_of_the_suspension_ends_undoes_that_step(gke, provider):
    blueprint = provider.blueprint(SHOP)
    provider.suspend(SHOP)
    gke.before_listing_operations = gke.finish
    assert not provider.resume(SHOP, blueprint)
    assert provider.resume(SHOP, blueprint)
    assert gke.shop["autoscaling"] == PROVISIONING


def test_a_failed_operation_is_reported_and_tried_again(gke, provider):
    provider.suspend(SHOP)
    gke.finish(error="quota exceeded")
    with pytest.raises(ProviderError, match="last operation on shop failed: quota exceeded"):
        provider.suspend(SHOP)
    reach(lambda: provider.suspend(SHOP), gke.finish)


def test_a_clone_has_its_sources_settings_but_not_its_addresses_or_credentials(gke, provider):
    blueprint = stored(provider.blueprint(SHOP))
    assert "hunter2" not in str(blueprint)
    reach(lambda: provider.create(COPY, blueprint, "mark"), gke.finish)
    assert gke.created == [
        {
            "name": "copy",
            "locations": CLUSTER["locations"],
            "initialClusterVersion": "1.34",
            "resourceLabels": {"team": "shop", "nova-mark": "mark"},
            "autoscaling": PROVISIONING,
            "ipAllocationPolicy": {"useIpAliases": True, "servicesSecondaryRangeName": "shared-services"},
            "networkConfig": {"defaultEnablePrivateNodes": True},
            "controlPlaneEndpointsConfig": CLUSTER["controlPlaneEndpointsConfig"] | {"dnsEndpointConfig": {}},
            "nodePools": [
                {
                    "name": "web",
                    "initialNodeCount": 3,
                    "autoscaling": AUTOSCALING,
                    "config": {"machineType": "e2-standard-4"},
                },
                {"name": "batch", "initialNodeCount": 1, "config": {}},
            ],
        }
    ]


def test_deletes_and_recreates_only_the_cluster_in_its_zone(gke, provider):
    for zone in ("us-east1-b", "us-east1-c"):
        gke.add(zone, copy.deepcopy(CLUSTER) | {"locations": [zone]})
    with pytest.raises(ProviderError, match="in us-east1-b and us-east1-c; Nova cannot tell"):
        provider.delete(Site("shop", "us-east1"))
    site = Site("shop", "us-east1", "us-east1-c")
    blueprint = stored(provider.blueprint(site))
    reach(lambda: provider.delete(site), gke.finish)
    assert [location for location, _ in gke.clusters] == [REGION, "us-east1-b"]
    reach(lambda: provider.create(site, blueprint, "A Mark/That No Label Could Hold"), gke.finish)
    assert gke.clusters["us-east1-c", "shop"]["resourceLabels"]["nova-mark"].isalnum()


def test_someone_elses_cluster_is_not_adopted(gke, provider):
    gke.add(REGION, copy.deepcopy(CLUSTER) | {"name": "copy", "resourceLabels": {"nova-mark": "another hub's"}})
    with pytest.raises(ProviderError, match="Nova did not create it"):
        provider.create(COPY, provider.blueprint(SHOP), "mark")
    assert gke.operations == []


def test_only_a_cluster_whose_creation_failed_is_removed_for_another_try(gke, provider):
    blueprint = provider.blueprint(SHOP)
    provider.create(COPY, blueprint, "mark")
    gke.finish(error="the zone is out of machines")
    gke.clusters[REGION, "copy"]["status"] = "ERROR"
    with pytest.raises(ProviderError, match="the zone is out of machines"):
        provider.create(COPY, blueprint, "mark")
    reach(lambda: provider.create(COPY, blueprint, "mark"), gke.finish)

    gke.clusters[REGION, "copy"] |= {"status": "DEGRADED", "conditions": [{"message": "its key is disabled"}]}
    with pytest.raises(ProviderError, match="copy is DEGRADED: its key is disabled"):
        provider.create(COPY, blueprint, "mark")
    assert gke.pending == []


def test_an_error_or_a_partial_list_is_not_absence(gke, provider, monkeypatch):
    blueprint = provider.blueprint(SHOP)
    gke.missing_zones = [f"{REGION}-b"]
    for step in (lambda: provider.delete(COPY), lambda: provider.create(COPY, blueprint, "mark")):
        with pytest.raises(ProviderError, match="could not list the clusters in europe-west1-b"):
            step()
    for gke.denied in ("/groups/", "/clusters"):
        with pytest.raises(ProviderError, match=r"403 .*denied to Bearer \(hidden\)$"):
            provider.suspend(SHOP)
    gke.denied = None
    monkeypatch.delenv("GCE_PROJECT_ID")
    with pytest.raises(ProviderError, match=r"404 .*projects/the-keys-own/"):
        GkeProvider(gke.url).delete(SHOP)
    assert gke.operations == []


def test_autopilot_is_left_alone(gke, provider):
    gke.shop["autopilot"] = {"enabled": True}
    for operation in (provider.blueprint, provider.suspend, provider.delete):
        with pytest.raises(ProviderError, match="is an Autopilot cluster"):
            operation(SHOP)


@pytest.mark.parametrize("key", ["hunter2", base64.b64encode(b'{"private_key": "hunter2"}').decode()])
def test_a_bad_key_is_named_but_not_quoted(provider, monkeypatch, key):
    monkeypatch.setenv("GCE_ACCESS_KEY", key)
    with pytest.raises(ProviderError, match=r"^GCE_ACCESS_KEY is not a service account's JSON key in base64$"):
        provider.suspend(SHOP)


def test_without_the_variable_googles_own_chain_is_used(gke, provider, monkeypatch, tmp_path):
    (tmp_path / "key.json").write_text(gke.key)
    monkeypatch.delenv("GCE_ACCESS_KEY")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", str(tmp_path / "key.json"))
    assert provider.blueprint(SHOP)["sizes"] == {"web": 3, "batch": 1, "nap-1": 0}


def test_helm_gets_an_access_token_and_the_endpoint_that_is_open(gke, provider, installed):
    provider.install_agent(SHOP, ENROLMENT)
    gke.shop["controlPlaneEndpointsConfig"]["dnsEndpointConfig"]["allowExternalTraffic"] = True
    provider.install_agent(SHOP, ENROLMENT)
    assert [(given["server"], given.get("certificate-authority-data"), given["token"]) for given in installed] == [
        ("https://shop.invalid", "Q0E=", TOKEN),
        ("https://dns.invalid", None, TOKEN),
    ]
