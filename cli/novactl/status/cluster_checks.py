"""Each cluster: whether its agent reports, and whether it takes new work."""

from collections.abc import Collection, Iterator

from nova_schemas.cluster import LOST, SILENT, UNREPORTED
from nova_schemas.kinds import CLUSTER
from nova_schemas.names import SCHEDULER
from nova_schemas.objects import Key, Obj, condition, dig, is_true, map_at
from nova_schemas.selectors import texts_at
from novactl.reports.phrases import listed
from novactl.status.check import Check, Result, ago, logs_of
from novactl.status.hub_checks import leader
from novactl.status.survey import Survey

_AGENT_LOG = logs_of("deploy/nova-agent")
_REMEDIES = {
    UNREPORTED: "Install its agent. If there is one, its log on that cluster says whether the hub's address, "
    "the network or the token is at fault. novactl cluster init-kubeconfig makes a new token.",
    SILENT: "What runs there stays, and nothing new arrives. Check the agent's pod and log on that cluster, "
    "and its route to the hub.",
    LOST: "Bring its agent back, and it deletes the copies that were replaced. "
    "If the cluster is gone for good, use novactl cluster remove.",
}
_FOR_INVALID = {
    "InvalidSpec": "Correct that field of the Cluster.",
    "InvalidReport": "Run an agent of the hub's release on that cluster.",
}
_FOR_PROVISIONING: dict[str, tuple[Result, str]] = {
    "ProviderError": ("failed", "Check the scheduler's credentials and quota at the provider. Nova keeps trying."),
    "UnknownFormat": ("failed", "A later release wrote its spec.lifecycle. Run that release of the scheduler."),
    "InUse": ("warning", "Its deletion is halted. Nova takes it back if its agent goes on reporting."),
    "NotOptedIn": ("warning", "Its deletion is halted. Nova takes it back if its agent goes on reporting."),
}


def cluster_checks(survey: Survey) -> Iterator[Check]:
    if CLUSTER not in survey.own:
        return
    if not survey.own[CLUSTER]:
        remedy, command = "Register one; nothing can be placed until then.", "novactl install agent NAME"
        yield Check("cluster", "Clusters", "warning", "NoClusters", "no cluster has registered", remedy, command)
    # A direct source's strays are told of with that source.
    direct = {(name, str(key.plain)) for key, here in survey.standing.items() if key.scope for name in here}
    for cluster in survey.own[CLUSTER]:
        yield _readiness(survey, cluster)
        yield from _remarks(cluster, direct)


def _readiness(survey: Survey, cluster: Obj) -> Check:
    key, status = Key.of(cluster), map_at(cluster, "status")
    ready, beat = condition(status, "Ready"), status.get("lastUpdateTime")
    heard = f"its status was last written {ago(beat, survey.pulse.now)}" if beat else "never heard"
    lifecycle = map_at(cluster, "spec", "lifecycle")
    phase, since = str(lifecycle.get("phase", "")).lower(), ago(lifecycle.get("since"), survey.pulse.now)
    if lifecycle.get("stalled"):
        message = f"it began to start {since}, is still {phase}, and counts as lost until its agent reports"
        remedy = "Look at the cluster at its provider, and at its Provisioning condition."
        return Check("cluster", key, "failed", "FailedToStart", message, remedy, f"kubectl describe cluster {key.name}")
    if is_true(status, "Standby"):
        return Check("cluster", key, "ok", "Standby", f"it is {phase or 'in standby'}; a placement wakes it")
    if lifecycle:
        return Check("cluster", key, "note", "Waking", f"it is {phase}; that began {since}")
    if not ready:
        remedy = "If this lasts, nova-scheduler is not running."
        return Check("cluster", key, "warning", "New", f"the scheduler has not judged it yet; {heard}", remedy)
    if ready.get("status") != "True":
        reason, message = ready.get("reason") or "NotReady", ready.get("message") or "it is not Ready"
        remedy = _REMEDIES.get(reason) or _FOR_INVALID.get(reason, "Its conditions say more.")
        command = _AGENT_LOG if reason in _REMEDIES else f"kubectl describe cluster {key.name}"
        return Check("cluster", key, "failed", reason, f"{message}; {heard}" if beat else message, remedy, command)
    if leader(survey.pulse, SCHEDULER).result == "failed":
        return Check("cluster", key, "note", "Unconfirmed", f"it was Ready when the scheduler last ran; {heard}")
    provisioning = condition(status, "Provisioning")
    is_kept = provisioning.get("reason") in ("Occupied", "Unsurveyed")
    awake = f"; it stays awake: {provisioning.get('message')}" if is_kept else ""
    idle = "it is idle, and " if is_true(status, "Idle") else ""
    return Check("cluster", key, "ok", "Ready", f"{idle}its agent reports; {heard}{awake}")


def _remarks(cluster: Obj, direct: Collection[tuple[str, str]]) -> Iterator[Check]:
    key, spec = Key.of(cluster), map_at(cluster, "spec")
    provisioning = condition(cluster.get("status"), "Provisioning")
    if (cause := provisioning.get("reason")) in _FOR_PROVISIONING:
        result, remedy = _FOR_PROVISIONING[cause]
        yield Check("cluster", key, result, cause, provisioning.get("message", ""), remedy)
    if (delivering := condition(cluster.get("status"), "Delivering")).get("status") == "False":
        remedy = "Nothing new reaches this cluster until that is fixed. The scheduler keeps trying."
        yield Check("cluster", key, "failed", "NotDelivering", delivering.get("message", ""), remedy)
    if spec.get("draining") or spec.get("unschedulable"):
        reason, effect = (
            ("Draining", "whatever may move is leaving") if spec.get("draining") else ("Cordoned", "what runs stays")
        )
        command = f"novactl cluster uncordon {key.name}"
        yield Check("cluster", key, "note", reason, f"it takes nothing new, and {effect}", "To end this:", command)
    if dig(cluster, "status", "rewind"):
        message = "the hub is older than what its agent has applied, so the agent changes nothing"
        remedy = "This ends once the scheduler has heard from every Ready cluster. If it lasts, read its log."
        yield Check("cluster", key, "warning", "HubRestored", message, remedy, logs_of("deploy/nova-scheduler"))
    if strays := [stray for stray in texts_at(cluster, "status", "strays") if (key.name, stray) not in direct]:
        message = f"it runs objects that the hub does not have: {listed(strays)}"
        remedy = "Nova never deletes these. Apply them to the hub again, or delete them on the cluster."
        yield Check("cluster", key, "warning", "Strays", message, remedy)
