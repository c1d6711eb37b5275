"""From a push to running containers, in the order that the repository asks for."""

import base64

import pytest

from nova_schemas.hooks import HELM_HOOK
from nova_schemas.objects import dig
from tests.builders import job, manifest
from tests.e2e.harness import BOTH, CLOUD
from tests.git_servers import self_signed, ssh_key
from tests.real import images
from tests.real.fleet import app, service, soon
from tests.real.load import request


def version_on(node, namespace):
    """Through kube-proxy."""
    address = node.api.field(service("web", namespace), "spec", "clusterIP")
    try:
        return address and request(address, "/", port=80)["version"]
    except OSError:
        return None


def test_the_agents_image_is_small():
    size = images.archive(f"{images.AGENT}:{images.CURRENT}").stat().st_size
    print(f"The agent's image is {size / 1e6:.0f} MB, unpacked.")
    assert size < 250e6


@pytest.mark.parametrize("protocol", ["https", "ssh"])
def test_a_push_arrives_by_the_git_servers_webhook(fleet, git_server, project, protocol):
    name, settings = project.name, {}
    if protocol == "ssh":
        private, public = ssh_key()
        git_server.api("POST", "/user/keys", {"title": name, "key": public.decode()})
        settings["url"] = git_server.api("GET", f"/repos/{git_server.user}/{name}")["ssh_url"]
        settings["credential"] = {"identity": private, "known_hosts": git_server.known_hosts}
    assert settings.get("url", project.url).startswith(f"{protocol}://")
    fleet.hub.apply(manifest("Secret", f"{name}-hook", namespace="elotl", stringData={"token": "t0ken"}))
    scheduler = fleet.onprem.api.field(manifest("Service", "nova-scheduler", namespace="elotl"), "spec", "clusterIP")
    hook = {"url": f"http://{scheduler}/hooks/git/{name}", "content_type": "json", "secret": "t0ken"}
    git_server.api("POST", f"/repos/{git_server.user}/{name}/hooks", {"type": "gitea", "active": True, "config": hook})

    for version in "12":
        project.push(app("web", name, version=version, annotations=BOTH), service("web", name, annotations=BOTH))
        if version == "1":
            project.follow(webhookSecretRef={"name": f"{name}-hook"}, **settings)
        soon(lambda version=version: {version_on(node, name) for node in fleet.nodes} == {version})


def test_a_resource_is_admitted_by_the_webhook_that_came_with_it(fleet, project):
    name, group = project.name, f"{project.name}.example.com"
    certificate, key = self_signed(f"admit.{name}.svc")
    tls = manifest(
        "Secret", "tls", namespace=name, stringData={"tls.crt": certificate.decode(), "tls.key": key.decode()}
    )
    backend = app(
        "admit",
        name,
        main={"volumeMounts": [{"name": "tls", "mountPath": "/tls"}]},
        pod={"volumes": [{"name": "tls", "secret": {"secretName": "tls"}}]},
    )
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    definition = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = manifest(
        "CustomResourceDefinition", f"widgets.{group}", "apiextensions.k8s.io/v1", namespace=None, spec=definition
    )
    hook = {
        "name": group,
        "clientConfig": {
            "service": {"namespace": name, "name": "admit", "path": "/admit"},
            "caBundle": base64.b64encode(certificate).decode(),
        },
        "rules": [{"apiGroups": [group], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]}],
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    webhook = manifest(
        "MutatingWebhookConfiguration", name, "admissionregistration.k8s.io/v1", namespace=None, webhooks=[hook]
    )
    widget = manifest("Widget", "one", f"{group}/v1", namespace=name, spec={"size": 1})
    project.push(widget, webhook, crd, service("admit", name, 443), backend, tls)
    project.follow(destination={"clusterSelector": {}})
    project.wait()
    # Only a creation is admitted, so a widget that came before its webhook would stay as it was.
    assert [node.api.field(widget, "spec") for node in fleet.nodes] == [{"size": 1, "admitted": True}] * 2


def test_a_migration_has_ended_before_any_cluster_serves_the_release(fleet, project):
    name = project.name

    def release(version):
        return app("web", name, version=version, annotations=BOTH), service("web", name, annotations=BOTH)

    project.push(*release("1"))
    project.follow(destination={"clusterSelector": {}})
    project.wait()
    migration = job("migrate", "10m", namespace=name, annotations={HELM_HOOK: "pre-upgrade"} | CLOUD)
    asking = {"image": f"{images.APP}:1", "args": ["migrate"], "env": [{"name": "ASK", "value": "http://web/"}]}
    migration["spec"]["template"]["spec"]["containers"][0] |= asking
    project.release(*release("2"), migration)

    (pod,) = fleet.cloud.api.list("Pod", name, labelSelector="app=migrate")
    ended = dig(pod["status"]["containerStatuses"][0], "state", "terminated")
    assert ended["message"] == "1"
    for node in fleet.nodes:
        newest = max(found["metadata"]["creationTimestamp"] for found in node.api.list("ReplicaSet", name))
        assert ended["finishedAt"] <= newest
        soon(lambda node=node: version_on(node, name) == "2")
