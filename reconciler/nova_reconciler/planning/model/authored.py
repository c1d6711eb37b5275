"""What an author wrote: an object without what the hub allocated, or a GitOps tool added for tracking."""

import base64
from collections.abc import Callable

from nova_reconciler.planning.model.authorship import LAST_APPLIED, Authorship
from nova_reconciler.planning.model.derived import has_derived_fields, with_authorship
from nova_schemas import names
from nova_schemas.objects import (
    DEPLOYMENT,
    JOB,
    NAMESPACE,
    SECRET,
    SERVICE,
    GroupKind,
    Obj,
    annotations_of,
    clone,
    dig,
    group_of,
    labels_of,
    map_at,
    maps_at,
)

_TRACKING = frozenset(
    {
        names.TARGET_CLUSTER,
        LAST_APPLIED,
        "applyset.kubernetes.io/part-of",
        "deployment.kubernetes.io/revision",
        "deprecated.daemonset.template.generation",
        "argocd.argoproj.io/instance",
        "argocd.argoproj.io/tracking-id",
        "argocd.argoproj.io/installation-id",
        "kustomize.toolkit.fluxcd.io/name",
        "kustomize.toolkit.fluxcd.io/namespace",
        "helm.toolkit.fluxcd.io/name",
        "helm.toolkit.fluxcd.io/namespace",
        "meta.helm.sh/release-name",
        "meta.helm.sh/release-namespace",
    }
)
_DEFAULT_CPU_PERCENT = 80
_JOB_LABELS = ("controller-uid", "job-name", "batch.kubernetes.io/controller-uid", "batch.kubernetes.io/job-name")


def authored(obj: Obj) -> Obj:
    """A new object, which may share unchanged parts with `obj`."""
    given = obj["metadata"]
    metadata = {field: given[field] for field in ("name", "namespace") if given.get(field)}
    for field in ("labels", "annotations"):
        if field in given and (kept := {n: value for n, value in map_at(given, field).items() if n not in _TRACKING}):
            metadata[field] = kept
    manifest = obj | {"metadata": metadata}
    manifest.pop("status", None)
    kind = group_of(obj["apiVersion"]), obj["kind"]
    clean, is_stored = _CLEANERS.get(kind), "uid" in given
    # These only undo a server's work, so an object from a file does not need them.
    if clean in (_service, _scalable, _autoscaler) and not is_stored:
        return manifest
    if clean is None and "managedFields" not in given:
        return manifest
    authorship = Authorship(obj)
    if clean:
        manifest = clone(manifest)
        clean(manifest, authorship)
    return with_authorship(manifest, authorship) if authorship.is_known and has_derived_fields(kind) else manifest


def with_encoded_data(secret: Obj) -> Obj:
    """Server-side apply never removes a key that arrived as `stringData`, so a Secret is sent with `data` only.

    What has the wrong type stays as it is, for the server to refuse.
    """
    if "stringData" not in secret or not all(isinstance(secret.get(f), dict | None) for f in ("data", "stringData")):
        return secret
    encoded = {
        name: base64.b64encode((text or "").encode()).decode() if isinstance(text, str | None) else text
        for name, text in map_at(secret, "stringData").items()
    }
    rest = {field: value for field, value in secret.items() if field != "stringData"}
    return rest | {"data": map_at(secret, "data") | encoded}


def _service(manifest: Obj, authorship: Authorship) -> None:
    spec = map_at(manifest, "spec")
    for field in ("clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "healthCheckNodePort"):
        # No server allocates None, so without a record of authors it is someone's.
        if not authorship.wrote("spec", field) and (authorship.is_known or spec.get(field) != "None"):
            spec.pop(field, None)
    for index, port in enumerate(maps_at(spec, "ports")):
        if not authorship.wrote("spec", "ports", index, "nodePort"):
            port.pop("nodePort", None)


def _scalable(manifest: Obj, authorship: Authorship) -> None:
    """Only 1 can be the default. Owners alone would not do, since scaling to 0 leaves the field without one."""
    spec = map_at(manifest, "spec")
    if spec.get("replicas") == 1 and authorship.is_known and not authorship.wrote("spec", "replicas"):
        del spec["replicas"]


def _autoscaler(manifest: Obj, authorship: Authorship) -> None:
    """An apply in autoscaling/v1 cannot remove what only v2 has a field for."""
    spec = map_at(manifest, "spec")

    def is_left_over(field: str) -> bool:
        in_v1 = authorship.wrote("metadata", "annotations", f"autoscaling.alpha.kubernetes.io/{field}")
        return field in spec and authorship.is_known and not in_v1 and not authorship.wrote("spec", field)

    if is_left_over("behavior"):
        del spec["behavior"]
    if is_left_over("metrics"):
        is_chosen = authorship.wrote("spec", "targetCPUUtilizationPercentage")
        targets = [map_at(m, "resource", "target") for m in spec["metrics"] if dig(m, "resource", "name") == "cpu"]
        chosen = (target["averageUtilization"] for target in targets if is_chosen and "averageUtilization" in target)
        target = {"type": "Utilization", "averageUtilization": next(chosen, _DEFAULT_CPU_PERCENT)}
        spec["metrics"] = [{"type": "Resource", "resource": {"name": "cpu", "target": target}}]


def _job(manifest: Obj, _: Authorship) -> None:
    spec = map_at(manifest, "spec")
    if not spec.get("manualSelector"):
        spec.pop("selector", None)
        for labels in (labels_of(manifest), labels_of(map_at(spec, "template"))):
            for name in _JOB_LABELS:
                labels.pop(name, None)


def _secret(manifest: Obj, _: Authorship) -> None:
    if (encoded := with_encoded_data(manifest)) is not manifest:
        del manifest["stringData"]
        manifest.update(encoded)
    if manifest.get("type") == "kubernetes.io/service-account-token":
        # Each cluster fills in a token of its own.
        manifest.pop("data", None)
        annotations_of(manifest).pop("kubernetes.io/service-account.uid", None)


def _namespace(manifest: Obj, _: Authorship) -> None:
    manifest.pop("spec", None)
    labels_of(manifest).pop(names.NAME_LABEL, None)


def _cluster_role(manifest: Obj, _: Authorship) -> None:
    if manifest.get("aggregationRule"):
        manifest.pop("rules", None)


_CLEANERS: dict[GroupKind, Callable[[Obj, Authorship], None]] = {
    SERVICE: _service,
    ("autoscaling", "HorizontalPodAutoscaler"): _autoscaler,
    JOB: _job,
    SECRET: _secret,
    NAMESPACE: _namespace,
    DEPLOYMENT: _scalable,
    ("apps", "ReplicaSet"): _scalable,
    ("apps", "StatefulSet"): _scalable,
    ("", "ReplicationController"): _scalable,
    ("rbac.authorization.k8s.io", "ClusterRole"): _cluster_role,
}
