"""Manifests for the objects that the hub lacks, from an old hub or from the running copies themselves."""

import asyncio
import contextlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import groupby

from pydantic import ValidationError

from nova_kube.errors import ApiError, Conflict, UnknownKind
from nova_kube.resources import NAMESPACES
from nova_kube.tasks import each
from nova_reconciler.hub.inputs import explain_invalid
from nova_reconciler.planning.matching.policies import Matcher
from nova_reconciler.planning.matching.rules import annotation_rule, policy_rule
from nova_reconciler.planning.model.authored import authored
from nova_reconciler.planning.model.describe import describe
from nova_reconciler.planning.snapshot import Snapshot, with_profiles
from nova_schemas import names
from nova_schemas.field_path import format_path
from nova_schemas.kinds import POLICY
from nova_schemas.objects import NAMESPACE, POD, PVC, Key, Obj, annotations_of, clone, labels_of, map_at
from nova_schemas.policy import SchedulePolicy
from nova_schemas.stages import stage_of
from nova_schemas.text import shorten
from novactl.importing.differences import REPLICAS, differing
from novactl.importing.findings import Obstacle
from novactl.importing.record import POLL_SECONDS
from novactl.importing.server import Copies, Server, replicas_of
from novactl.importing.survey import LONGEST_REFUSAL
from novactl.output import BadInput
from novactl.reports.phrases import listed

_BINDING_ANNOTATIONS = ("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner")
_BOUND_FIELDS = {PVC: "volumeName", POD: "nodeName"}
_SERVED_POLLS = 50


@dataclass
class Manifests:
    objects: dict[Key, Obj] = field(default_factory=dict)
    obstacles: dict[Key, Obstacle] = field(default_factory=dict)

    def added_to(self, snapshot: Snapshot) -> Snapshot:
        items = {key: describe(obj) for key, obj in self.objects.items() if key.group_kind != POLICY}
        policies = {key.name: _policy(obj) for key, obj in self.objects.items() if key.group_kind == POLICY}
        return with_profiles(
            replace(snapshot, items={**snapshot.items, **items}, policies={**snapshot.policies, **policies})
        )


def _policy(obj: Obj) -> SchedulePolicy:
    try:
        return SchedulePolicy.from_hub(obj)
    except ValidationError as error:
        raise BadInput(f"the old hub's policy {Key.of(obj).name} is invalid: {explain_invalid(error)}") from None


def portable(obj: Obj) -> Obj:
    """The object without what ties it to the server that it was read from."""
    manifest, kind = clone(authored(obj)), Key.of(obj).group_kind
    labels_of(manifest).pop(names.SCHEDULED, None)
    annotations = annotations_of(manifest)
    for name in [name for name in annotations if name == names.PAUSE_UNTIL or name.startswith(_BINDING_ANNOTATIONS)]:
        del annotations[name]
    if kind in _BOUND_FIELDS:
        map_at(manifest, "spec").pop(_BOUND_FIELDS[kind], None)
    if kind == ("", "ServiceAccount"):
        manifest.pop("secrets", None)
    return manifest


def from_old_hub(snapshot: Snapshot, foreign: Copies, objects: Mapping[Key, Obj], policies: Iterable[Obj]) -> Manifests:
    """Only what runs, with its namespaces and the policies that decide it. The rest would start as new work."""
    running = [key for key in foreign if key in objects]
    wanted = {*running, *(Key("", key.namespace, "Namespace") for key in running)} & objects.keys()
    manifests = Manifests({key: portable(objects[key]) for key in wanted if key not in snapshot.items})
    by_name = {Key.of(policy).name: portable(policy) for policy in policies}
    items = {key: describe(objects[key]) for key in wanted}
    matcher = Matcher({name: _policy(policy) for name, policy in by_name.items()}, items)
    for item in items.values():
        if (policy := matcher.policy_for(item)) and policy.name not in snapshot.policies:
            manifests.objects[Key.of(by_name[policy.name])] = by_name[policy.name]
    return manifests


def from_clusters(snapshot: Snapshot, foreign: Copies) -> Manifests:
    lacking = {key: here for key, here in foreign.items() if key not in snapshot.items}
    # Policies select namespaces by their labels. One whose copies differ stays on the hub, which holds up nothing.
    namespaces = {key: portable(here[min(here)]) for key, here in lacking.items() if key.group_kind == NAMESPACE}
    manifests = Manifests(namespaces)
    matcher = Matcher(snapshot.policies, manifests.added_to(snapshot).items)
    for key, here in lacking.items():
        merged = _merged(snapshot, matcher, here)
        if not isinstance(merged, str):
            manifests.objects[key] = merged
        elif key.group_kind != NAMESPACE:
            manifests.obstacles[key] = Obstacle("NotCopied", merged)
    return manifests


def _merged(snapshot: Snapshot, matcher: Matcher, here: Mapping[str, Obj]) -> Obj | str:
    """One manifest for all the copies, or why there is none."""
    clusters = sorted(here)
    manifest, *others = (portable(here[cluster]) for cluster in clusters)
    item, counts = describe(manifest), [replicas_of(here[cluster]) for cluster in clusters]
    rule = annotation_rule(item.annotations, snapshot.clusters) if not item.problem else None
    if not rule and (policy := matcher.policy_for(item)):
        rule = policy_rule(policy, snapshot.clusters, snapshot.options)
    spread = rule.spec.spread_constraints if rule else None
    paths = sorted({format_path(path) for other in others for path in differing(manifest, other) if path != REPLICAS})
    if paths and not (spread and spread.overrides):
        return f"its copies differ in {listed(paths)}; add a policy that spreads it with overrides, and import again"
    if rule is None:
        if len(set(counts)) > 1:
            split = ", ".join(f"{cluster}: {count}" for cluster, count in zip(clusters, counts, strict=True))
            return f"its replicas differ; add a policy with percentageSplit: {{{split}}}, and import again"
        pin = {names.SPREAD_ONTO: f"{','.join(clusters)}::Duplicate"} if others else {names.PIN: clusters[0]}
        manifest["metadata"]["annotations"] = annotations_of(manifest) | pin
    elif None not in counts and (rule.mode == "Spill" or (spread and spread.spread_mode == "Divide")):
        manifest["spec"]["replicas"] = sum(filter(None, counts))
    return manifest


async def write(hub: Server, manifests: Manifests, definitions: Mapping[tuple[str, str], Obj]) -> None:
    """Creates them, and never replaces an object. What the hub refuses moves to `manifests.obstacles`."""
    objects = dict(manifests.objects)
    custom = {key.group_kind for key in objects} & definitions.keys()
    objects = {Key.of(definitions[kind]): portable(definitions[kind]) for kind in custom} | objects

    async def create(key: Key) -> None:
        manifest = objects[key]
        try:
            if key.group_kind in custom:
                await _until_served(hub, manifest)
            resource = await hub.discovery.resource(manifest["apiVersion"], key.kind)
            with contextlib.suppress(Conflict):
                # No stored object has this version, so the apply can only create.
                await hub.client.apply(
                    resource, manifest | {"metadata": manifest["metadata"] | {"resourceVersion": "1"}}
                )
        except (ApiError, UnknownKind) as error:
            if isinstance(error, ApiError) and error.is_transient:
                raise
            if key.group_kind == POLICY:
                raise BadInput(f"the hub refuses the old hub's policy {key.name}: {error}") from None
            manifests.objects.pop(key, None)
            reason = f"the hub refuses it: {shorten(str(error), LONGEST_REFUSAL)}"
            manifests.obstacles[key] = Obstacle("NotCopied", reason)

    for namespace in {key.namespace for key in objects if key.namespace}:
        objects.setdefault(Key("", namespace, "Namespace"), NAMESPACES.manifest(namespace))
    for _, stage in groupby(sorted(objects, key=stage_of), key=stage_of):
        await each(stage, create)


async def _until_served(hub: Server, manifest: Obj) -> None:
    """A new CRD takes a moment to be served."""
    for _ in range(_SERVED_POLLS):
        with contextlib.suppress(UnknownKind):
            await hub.discovery.resource(manifest["apiVersion"], manifest["kind"])
            return
        await asyncio.sleep(POLL_SECONDS)
