"""The policies, sources and clusters that objects are planned under, and whom a change in them concerns.

Like `Neighbours`, it may name too many objects, never too few.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any, Self

from nova_reconciler.planning.matching.bounds import namespace_bound
from nova_reconciler.planning.matching.policies import Matcher
from nova_reconciler.planning.model.cluster_view import ClusterView
from nova_reconciler.planning.result import Placement
from nova_reconciler.planning.snapshot import Options, Scope, Snapshot
from nova_schemas.names import PIN, SPREAD_ONTO
from nova_schemas.objects import Key
from nova_schemas.policy import SchedulePolicy

# An object that depends on room is decided again in every plan anyway.
_ROOM = ("pools", "allocatable", "used", "nodes", "namespaces", "why_quotas_unknown")
_all_but_room = attrgetter(*(field.name for field in fields(ClusterView) if field.name not in _ROOM))


@dataclass(frozen=True)
class Setting:
    policies: dict[str, SchedulePolicy]
    scopes: dict[str, Scope]
    clusters: dict[str, tuple[dict[str, str], object]]
    """Each one's labels, and all else about it but its room."""
    held_policies: dict[str, str]
    options: Options
    group_labels: frozenset[str]
    is_draining: bool

    @classmethod
    def of(cls, snapshot: Snapshot) -> Self:
        views, policies = snapshot.clusters, snapshot.all_policies().values()
        return cls(
            dict(snapshot.policies),
            dict(snapshot.scopes),
            {name: (view.labels, (view.pools is None, _all_but_room(view))) for name, view in views.items()},
            dict(snapshot.held_policies),
            snapshot.options,
            frozenset(policy.spec.group_by.label_key for policy in policies if policy.spec.group_by),
            any(view.draining for view in views.values()),
        )

    def concerned(self, before: "Setting", snapshot: Snapshot, placements: Mapping[Key, Placement]) -> set[Key] | None:
        """Those objects at rest that may now be placed otherwise. None means all."""
        if self._shared != before._shared:
            return None
        policies, scopes = _differing(before.policies, self.policies), _differing(before.scopes, self.scopes)
        scopes |= {name for name, scope in self.scopes.items() if not policies.isdisjoint(scope.destination.policies)}
        keys = (
            {key for key in (*snapshot.items, *snapshot.current, *placements) if key.scope in scopes}
            if scopes
            else set()
        )
        for versions in (before.policies, self.policies) if policies else ():
            matcher = Matcher({name: versions[name] for name in policies & versions.keys()}, snapshot.items)
            keys.update(key for key, item in snapshot.items.items() if not key.scope and matcher.policy_for(item))
        if clusters := _differing(before.clusters, self.clusters):
            labels = [setting.clusters[name][0] for name in clusters for setting in (before, self)]
            keys.update(self._minding(clusters, labels, snapshot, placements))
        return keys

    @property
    def _shared(self) -> object:
        """What any object may depend on."""
        return self.clusters.keys(), self.held_policies, self.options, self.group_labels, self.is_draining

    def _minding(
        self,
        clusters: set[str],
        labels: Collection[Mapping[str, str]],
        snapshot: Snapshot,
        placements: Mapping[Key, Placement],
    ) -> Iterator[Key]:
        """The objects on these clusters, and those that their state or labels could draw there."""

        steady = [
            view.labels for name, view in snapshot.clusters.items() if name not in clusters and not view.why_closed
        ]

        @cache
        def may_mind(scope: str, name: str | None, *, is_content: bool) -> bool:
            own = self.scopes.get(scope)
            policy = name and ((own and own.policies.get(name)) or self.policies.get(name))
            selectors = [own.destination.cluster_selector] if own else []
            selectors += filter(None, (policy.spec.cluster_selector, policy.spec.order)) if policy else ()

            def selects(some: Mapping[str, str]) -> bool:
                return all(selector.matches(some) for selector in selectors)

            if not policy and not own:
                return not is_content
            # Such a one stays where it is, and all that could change is whether it has anywhere else to go.
            stays = policy and is_content and not (policy.spec.spread_constraints or policy.spec.order)
            if stays and len(list(islice(filter(selects, steady), 2))) == 2:
                return False
            return any(map(selects, labels))

        for key, placement in placements.items():
            targets, item = placement.clusters, snapshot.items.get(key)
            annotations = item.annotations if item else {}
            named = annotations.get(PIN, "") + annotations.get(SPREAD_ONTO, "")
            is_content = _stays_freely(placement) and namespace_bound(snapshot, key) is None
            if (
                not clusters.isdisjoint(targets)
                or (named and any(name in named for name in clusters))
                or may_mind(key.scope, placement.policy, is_content=is_content)
            ):
                yield key


def _stays_freely(placement: Placement) -> bool:
    """One that has a cause to leave, and cannot, says so in its reason."""
    return all(not target.frozen and target.share.reason == placement.reason for target in placement.clusters.values())


def _differing(old: Mapping[str, Any], new: Mapping[str, Any]) -> set[str]:
    return {
        name
        for name in old.keys() | new.keys()
        if old.get(name) is not new.get(name) and old.get(name) != new.get(name)
    }
