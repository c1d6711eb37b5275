"""What a real kubelet says of a failing container reaches the user as what it is."""

import pytest

from tests.e2e.harness import CLOUD
from tests.real.fleet import app, soon

FAILURES = {
    "CrashLoopBackOff": {"behaviour": "crash"},
    # The name is reserved, and the nodes have no route out.
    "ImagePullBackOff": {"main": {"image": "registry.invalid/app:1"}},
    "OOMKilled": {"behaviour": "hog", "main": {"resources": {"limits": {"memory": "48Mi"}}}},
}


@pytest.mark.parametrize("reason", FAILURES)
def test_a_failing_container_is_reported_with_its_cause_until_it_is_mended(fleet, project, reason):
    project.push(app("web", project.name, annotations=CLOUD, **FAILURES[reason]))
    project.follow()

    def status():
        said = fleet.shell("novactl status", code=None)
        assert reason in said and "Degraded" in fleet.shell(f"novactl get --source {project.name}"), said
        return said

    said = soon(status)
    print(said)
    assert "no database" not in said, "a container's log may hold secrets"
    assert reason == "OOMKilled" or "OOMKilled" not in said
    fleet.shell(f"novactl wait {project.name} --timeout 1s", code=1)
    project.release(app("web", project.name, annotations=CLOUD))
