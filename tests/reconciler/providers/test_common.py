import subprocess
import sys
import traceback

import pytest

from nova_reconciler import charts
from nova_reconciler.provisioning.provider import ProviderError, Site
from nova_reconciler.provisioning.providers import built_in
from nova_reconciler.provisioning.providers.enrolling import enrol
from nova_reconciler.provisioning.providers.errors import reported
from tests.reconciler.providers.standing_in import ENROLMENT, LoopbackOnly


@pytest.mark.parametrize(("detected", "service"), [("aws", "eks"), ("gce", "gke"), ("azure", "aks"), ("kind", "kind")])
def test_a_provider_answers_to_both_its_names(detected, service, network):
    assert {type(built_in(name)).__name__ for name in (detected, service)} == {f"{service.title()}Provider"}
    assert network.allowed == []


def test_an_unknown_provider_is_named_beside_the_known():
    with pytest.raises(ProviderError, match=r"no provider 'k3s'; built in are aks, aws"):
        built_in("k3s")


def test_without_the_sdks_kind_works_and_the_others_name_their_extra():
    script = """
import sys
sys.modules.update(dict.fromkeys(["boto3", "botocore", "google.auth", "google.cloud", "azure"]))
from nova_reconciler.provisioning.providers import ProviderError, built_in
for name in ("kind", "aws", "gce", "azure"):
    try:
        print(type(built_in(name)).__name__)
    except ProviderError as error:
        print(str(error).split()[-1])
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed.split() == ["KindProvider", "[eks]", "[gke]", "[aks]"]


@pytest.mark.parametrize("service", ["eks", "gke", "aks", "kind"])
def test_a_blueprint_of_another_format_or_service_is_refused(service):
    site = Site("copy", "region")
    with pytest.raises(ProviderError, match="has format 2"):
        built_in(service).create(site, {"format": 2, "service": service}, "mark")
    with pytest.raises(ProviderError, match="is for 'other'"):
        built_in(service).resume(site, {"format": 1, "service": "other"})


@pytest.mark.parametrize(
    "quoted",
    [
        "the key hunter2-from-env",
        "Invalid header value b'Bearer hunter2'",
        "host:eks\nx-amz-security-token:hunter2/+=\n",
        "?X-Amz-Signature=hunter2&next=1",
        "-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----",
        "proxy http://me:hunter2@proxy:3128",
        "ya29.hunter2 eyJhunter2.hunter2.hunter2 k8s-aws-v1.hunter2",
    ],
)
def test_no_credential_reaches_an_error_or_its_traceback(quoted, monkeypatch):
    monkeypatch.setenv("AZURE_CLIENT_SECRET", "hunter2-from-env")

    @reported
    def failing():
        raise ValueError(f"refused \x1b{quoted} today")

    with pytest.raises(ProviderError, match=r"^ValueError: refused [^\x1b\n]*\(hidden\).* today$") as caught:
        failing()
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_the_kubeconfig_is_removed_when_helm_fails(monkeypatch):
    paths = []

    def install_agent(kubeconfig, enrolment):
        paths.append(kubeconfig)
        raise charts.ChartError("the cluster is unreachable")

    monkeypatch.setattr(charts, "install_agent", install_agent)
    with pytest.raises(ProviderError, match="the cluster is unreachable"):
        reported(enrol)(b"{}", ENROLMENT)
    assert not paths[0].exists()


def test_the_guard_stops_a_call_before_it_is_made():
    guard, calls = LoopbackOnly(), []
    guarded = guard.before(calls.append, lambda host: host)
    guarded("127.0.0.1")
    with pytest.raises(PermissionError):
        guarded("anything else")
    assert (calls, guard.refused) == (["127.0.0.1"], ["anything else"])
