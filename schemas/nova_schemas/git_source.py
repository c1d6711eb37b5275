"""A GitSource follows a path in a Git repository, to the hub or straight to the clusters."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from nova_schemas.base import AGE, Condition, Duration, Kind, Model, column, condition_column, rules
from nova_schemas.base import SecretReference as SecretReference
from nova_schemas.objects import GroupKind, Key
from nova_schemas.rollout import RolloutStrategy
from nova_schemas.selectors import LabelSelector

_CREDENTIAL_IN_URL = "^(?:[a-zA-Z+]+://[^/@]*:[^/@]*@|[hH][tT][tT][pP][sS]?://[^/@]*@)"
_CREDENTIAL_RULE = "the URL must not hold a credential; put it in a Secret and name that in secretRef"


_PROVIDERS = {name.lower(): name for name in ("GitHub", "GitLab", "Gitea")}
_ANY_CASE = WithJsonSchema({"type": "string", "enum": [*_PROVIDERS.values(), *_PROVIDERS]})


def _provider(name: object) -> object:
    return _PROVIDERS.get(name, name) if isinstance(name, str) else name


def _without_credential(url: str) -> str:
    if re.match(_CREDENTIAL_IN_URL, url):
        raise ValueError(_CREDENTIAL_RULE)
    return url


class HelmOptions(Model):
    release_name: str | None = None
    values_files: list[str] = Field(default_factory=list)
    """Relative to `path`. Later files win."""
    regenerate: dict[str, str] = Field(default_factory=dict)
    """By `Kind/name`, any text. When it changes, that object's random values are made anew."""


class ChartRepository(Model):
    url: str = Field(max_length=2048, pattern="^(https?|oci)://[^/@ ]+(/[^ ]*)?$")
    """Charts may be fetched from this URL, and from those below it. It holds no credential."""
    secret_ref: SecretReference | None = None
    plain_http: bool = False
    """For an `oci://` registry without TLS."""


VerifyMode = Literal["HEAD", "Tag", "TagAndHEAD"]


class DecryptionOptions(Model):
    provider: Literal["sops"] = "sops"
    secret_ref: SecretReference
    """Each of its keys that ends in `.agekey` holds age identities."""


class Verification(Model):
    secret_ref: SecretReference
    """Its key `allowed_signers` lists SSH keys, and each that ends in `.asc` holds OpenPGP public keys."""
    mode: VerifyMode | None = None
    """What must be signed. By default, the tag if `ref` is an annotated tag, and else the commit."""


class AllowedKind(Model):
    group: str = ""
    kind: str = Field(min_length=1)

    @property
    def group_kind(self) -> GroupKind:
        return "" if self.group == "core" else self.group, self.kind


class AccountReference(Model):
    namespace: str = Field(pattern="^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)
    name: str = Field(pattern="^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$", max_length=253)


class Destination(Model):
    """Where a direct source's objects may run. They are never objects on the hub."""

    cluster_selector: LabelSelector
    """`{}` selects every cluster. It is required, so that a misspelling cannot mean that."""
    policies: list[str] = Field(default_factory=list)
    """The hub's policies that may decide this source's objects, after its own."""
    namespaces: list[str] | None = None
    """If set, a commit with an object in any other namespace is refused. `*` matches any text."""
    cluster_scoped_kinds: list[AllowedKind] = Field(default_factory=list)
    """The kinds without a namespace that are allowed although `namespaces` is set."""
    service_account: AccountReference | None = None
    """Agents apply, adopt and delete as this account of their own cluster."""

    @property
    def is_tenant(self) -> bool:
        return self.namespaces is not None or self.service_account is not None

    @property
    def user(self) -> str:
        """The account's name to an API server, or empty."""
        account = self.service_account
        return f"system:serviceaccount:{account.namespace}:{account.name}" if account else ""


class Notification(Model):
    secret_ref: SecretReference
    """Each of its values has Apprise URLs, one a line."""


class CommitStatus(Model):
    provider: Annotated[Literal["GitHub", "GitLab", "Gitea"], BeforeValidator(_provider), _ANY_CASE]
    url: str | None = Field(None, pattern=r"^https?://[^/@\s]+(/\S*)?$")
    """The address of the server or of the repository, if the source's own `url` does not say."""
    secret_ref: SecretReference
    """Its `token` key may write commit statuses."""


class GitSourceSpec(Model):
    model_config = rules((f"!self.url.matches('{_CREDENTIAL_IN_URL}')", _CREDENTIAL_RULE))

    url: Annotated[str, Field(min_length=1, max_length=2048), AfterValidator(_without_credential)]
    """HTTPS, HTTP, SSH, `git://` or `file://`, or a path that the scheduler can read. It holds no credential."""
    ref: str = "HEAD"
    """A branch, tag or commit. The default follows the default branch, or a working copy's current one."""
    path: str = "."
    """A plain folder, a kustomization or a chart."""
    interval: Duration = "1m"
    """The time between polls. A repository on the scheduler's own disk is also watched."""
    secret_ref: SecretReference | None = None
    """The credential for Git."""
    webhook_secret_ref: SecretReference | None = None
    """Its `token` key authenticates push webhooks for this source."""
    target_namespace: str = "default"
    """For namespaced objects that name none."""
    substitute: dict[str, str] = Field(default_factory=dict)
    """Values for `${NAME}` in the manifests' text."""
    helm: HelmOptions | None = None
    """For a path that is a chart."""
    chart_repositories: list[ChartRepository] = Field(default_factory=list, max_length=100)
    """The only places from which the scheduler fetches this source's charts."""
    destination: Destination | None = None
    """Makes the source direct."""
    decryption: DecryptionOptions | None = None
    """The keys for files that are encrypted with SOPS."""
    verify: Verification | None = None
    """Refuses a commit that none of these keys has signed."""
    depends_on: list[str] = Field(default_factory=list)
    """A revision waits, on each cluster, until these sources are healthy there."""
    rollout: RolloutStrategy | None = None
    """Stages each commit across the clusters."""
    notify: list[Notification] = Field(default_factory=list)
    """Who hears of failures, rollbacks, approvals wanted and completions."""
    commit_status: CommitStatus | None = None
    """Sets each commit's status on GitHub, GitLab or Gitea."""
    prune: bool = True
    """Deletes what leaves the repository."""
    suspend: bool = False
    """Takes no new commit. What was applied keeps running, is repaired, and fails over."""


def dependency_cycle(source: str, depends_on: Mapping[str, Sequence[str]]) -> str | None:
    """Says how the source comes to depend on itself, if it does."""
    paths, waiting = {}, [[source]]
    for path in waiting:
        for other in depends_on.get(path[-1], ()):
            if other == source:
                return f"dependsOn forms a cycle: {' → '.join([*path, source])}"
            if other not in paths:
                paths[other] = [*path, other]
                waiting.append(paths[other])
    return None


class Rollout(Model):
    """How far the applied commit has got. Each list is cut short; the counts are whole."""

    commit: str
    objects: int = 0
    ready: int = 0
    progressing: int = 0
    degraded: int = 0
    """Those of the progressing objects that are failing. They are listed first."""
    conflicts: int = 0
    """Those of the pending objects whose name another source has on a cluster. They are listed first."""
    pending: int = 0
    unmatched: int = 0
    not_assessed: int = 0
    """They are applied, and nothing tells whether they work. These and the suspended are not among the ready."""
    suspended: int = 0
    staging: str = ""
    """What its stages, hooks or waves wait for, or why they have failed."""
    failed: bool = False
    """It goes no further without a new revision or a retry."""
    attempt: str = ""
    """Opaque. It differs for each revision, retry and stage that `staging` may be about."""
    progressing_objects: list[str] = Field(default_factory=list)
    pending_objects: list[str] = Field(default_factory=list)
    unmatched_objects: list[str] = Field(default_factory=list)
    not_assessed_objects: list[str] = Field(default_factory=list)
    suspended_objects: list[str] = Field(default_factory=list)
    unproven_objects: list[str] = Field(default_factory=list)
    """Those of the progressing objects whose old copy stays until a person says that the new one works."""


class Hold(Model):
    """A field that a recovery patched, and that Git sync leaves as the hub has it."""

    group: str = ""
    kind: str
    namespace: str = ""
    name: str
    field_path: str
    item_names: list[str] = Field(default_factory=list)
    """For each index in the path, that list item's name if it has one, by which it is found when the list changes."""
    plan: str
    run: str
    since: str

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name, self.kind, self.group)

    def __str__(self) -> str:
        return f"{self.field_path} of {self.key}"


class GitSourceStatus(Model):
    conditions: list[Condition] = Field(default_factory=list)
    observed_generation: int | None = None
    attempted_commit: str | None = None
    applying_commit: str | None = None
    """Set while the hub holds part of a commit; this source's objects are not replanned meanwhile."""
    applied_commit: str | None = None
    revision: str | None = None
    """The stored revision that a direct source's objects are planned from."""
    written: str | None = None
    """The stored list of what a source without a destination has written to the hub."""
    charts: str | None = None
    """The stored record of what its charts rendered, with their random values."""
    restore: str | None = None
    """The last restore of the hub after which this source has synced."""
    rolled_out_commit: str | None = None
    handled_sync_request: str | None = None
    errors: list[str] = Field(default_factory=list)
    inventory: str | None = None
    """A packed list of the hub objects that belong to this source."""
    claims: str | None = None
    """A packed list of the objects that this source defines and another owns."""
    leaving: str | None = None
    """A packed list of the objects that have moved to another scope, whose copies are still to be handed over."""
    rollout: Rollout | None = None
    notified: list[str] = Field(default_factory=list)
    """Fingerprints of the latest notifications, each with its receiver."""
    notify_error: str | None = None
    commit_status: str | None = None
    """A fingerprint of the last commit status that was set."""
    commit_status_error: str | None = None
    holds: dict[str, Hold] = Field(default_factory=dict)
    """By an opaque id. Removing an entry releases the field."""


class GitSource(Kind):
    """Syncs a path in a Git repository to the hub or, with a destination, to clusters."""

    API_VERSION = "nova.elotl.co/v1alpha1"
    PLURAL = "gitsources"
    COLUMNS = (
        column("URL", ".spec.url"),
        condition_column("Synced", "Synced"),
        condition_column("Ready", "Ready"),
        condition_column("Message", "Ready", "message"),
        column("Applied", ".status.appliedCommit", wide=True),
        AGE,
    )

    spec: GitSourceSpec
    status: GitSourceStatus = Field(default_factory=GitSourceStatus)
