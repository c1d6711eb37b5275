"""The flags that the offline commands share. Importing this is cheap, so `--help` is quick."""

import functools
import inspect
import os
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from novactl.output import BadInput


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    MARKDOWN = "markdown"
    HTML = "html"


class PlainFormat(StrEnum):
    TABLE = "table"
    JSON = "json"


_READING, _SCHEDULER = "Reading manifests", "As given to the scheduler (a snapshot knows them)"

Paths = Annotated[
    list[str], typer.Argument(metavar="PATH", help="Files, folders, kustomizations or charts; - is standard input.")
]
Output = Annotated[Format, typer.Option("--output", "-o", help="The report's format.")]
PlainOutput = Annotated[PlainFormat, typer.Option("--output", "-o", help="The report's format.")]
FleetFile = Annotated[str | None, typer.Option("--fleet", metavar="FILE", help="Clusters, or a hub's snapshot.")]
Strict = Annotated[bool, typer.Option("--strict", help="Exit 1 for a Pending or Unmatched object, or a warning.")]
Lose = Annotated[
    list[str] | None,
    typer.Option("--lose", metavar="SELECTOR", help="Then lose these clusters, such as region=east. Repeatable."),
]
Namespace = Annotated[
    str, typer.Option("--namespace", "-n", metavar="NS", help="For objects that name none.", rich_help_panel=_READING)
]
Variables = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Replaces ${NAME}. Repeatable.", rich_help_panel=_READING),
]
HelmValues = Annotated[
    list[str] | None,
    typer.Option("--values", metavar="FILE", help="A chart's values. Repeatable.", rich_help_panel=_READING),
]
HelmRelease = Annotated[
    str | None,
    typer.Option("--release-name", metavar="NAME", help="A chart's release name.", rich_help_panel=_READING),
]
Repos = Annotated[
    list[str] | None,
    typer.Option(
        "--repo", metavar="URL=DIR", help="Follow that URL's GitSources in DIR. Repeatable.", rich_help_panel=_READING
    ),
]
Branches = Annotated[
    list[str] | None,
    typer.Option(
        "--branch",
        metavar="NAME",
        help="The branch that the files are for; by default, the default and the current one. Repeatable.",
        rich_help_panel=_READING,
    ),
]
KubeVersion = Annotated[
    str | None,
    typer.Option(
        "--kube-version",
        metavar="X.Y",
        help="The clusters' version; else the fleet's lowest.",
        rich_help_panel=_READING,
    ),
]
ApiVersions = Annotated[
    list[str] | None,
    typer.Option(
        "--api-versions",
        metavar="GROUP/VERSION[/KIND]",
        help="An API that charts see beside the fleet's. Repeatable.",
        rich_help_panel=_READING,
    ),
]
MultiClusterCapacity = Annotated[
    bool | None,
    typer.Option(
        "--multi-cluster-capacity/--no-multi-cluster-capacity",
        help="Spill replicas, not whole units, by default.",
        rich_help_panel=_SCHEDULER,
    ),
]
LunaManagement = Annotated[
    bool | None,
    typer.Option(
        "--luna-management-enabled/--no-luna-management-enabled",
        help="Label pods for Luna.",
        rich_help_panel=_SCHEDULER,
    ),
]
GlobalServices = Annotated[
    bool | None,
    typer.Option(
        "--global-services/--no-global-services",
        help="Add Cilium's global-service annotations.",
        rich_help_panel=_SCHEDULER,
    ),
]


@dataclass(frozen=True)
class Reading:
    namespace: Namespace = "default"
    variables: Variables = None
    helm_values: HelmValues = None
    helm_release: HelmRelease = None
    repos: Repos = None
    branches: Branches = None
    kube_version: KubeVersion = None
    api_versions: ApiVersions = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", self.namespace):
            raise BadInput(f"--namespace: {self.namespace!r} is not a namespace's name")
        if self.kube_version is not None and not re.fullmatch(r"v?\d+\.\d+(\.\d+([-+][\w.+-]+)?)?", self.kube_version):
            raise BadInput(f"--kube-version: {self.kube_version!r} is not a version, such as 1.34 or 1.34.3")
        for api in sorted(self.apis):
            if not re.fullmatch(r"[A-Za-z0-9][\w.-]*(/[\w.-]+){0,2}", api, re.ASCII):
                raise BadInput(f"--api-versions: {api!r} is not GROUP/VERSION or GROUP/VERSION/KIND")
        for number, pair in enumerate(self.variables or (), 1):
            # The text is not repeated: it may be a password that lost its name.
            if not re.match(r"[A-Za-z_][A-Za-z0-9_]*=", pair):
                raise BadInput(f"--set number {number} is not NAME=VALUE, with letters, digits and _ in the name")
        for number, pair in enumerate(self.repos or (), 1):
            url, _, folder = pair.partition("=")
            # Nor is the URL, which may hold a token.
            if not url or not folder:
                raise BadInput(f"--repo number {number} is not URL=DIR")
            if not os.path.isdir(os.path.expanduser(folder)):  # noqa: PTH111, PTH112 (these never raise)
                raise BadInput(f"--repo number {number}: {folder} is not a folder")

    @property
    def apis(self) -> frozenset[str]:
        """As with Helm, one flag may list several."""
        return frozenset(api.strip() for some in self.api_versions or () for api in some.split(",") if api.strip())

    @property
    def repositories(self) -> dict[str, Path]:
        """A shell does not expand a ~ that follows the URL."""
        pairs = (pair.partition("=") for pair in self.repos or ())
        return {url: Path(os.path.expanduser(folder)).resolve() for url, _, folder in pairs}  # noqa: PTH111

    @property
    def substitute(self) -> dict[str, str]:
        return {name: value for name, _, value in (pair.partition("=") for pair in self.variables or ())}


@dataclass(frozen=True)
class SchedulerFlags:
    """None leaves a setting as the snapshot has it, or at its default."""

    multi_cluster_capacity: MultiClusterCapacity = None
    luna_management: LunaManagement = None
    global_services: GlobalServices = None

    @property
    def given(self) -> dict[str, bool]:
        return {name: value for name, value in asdict(self).items() if value is not None}


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Gives a command a flag for each field of its `Reading` and `SchedulerFlags`, unless it has one by that name."""
    given = inspect.signature(command).parameters
    groups = {name: p.annotation for name, p in given.items() if p.annotation in (Reading, SchedulerFlags)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}
    own = {name: parameter for name, parameter in given.items() if name not in groups}
    added = [p.replace(kind=p.KEYWORD_ONLY) for some in members.values() for p in some.values() if p.name not in own]

    @functools.wraps(command)
    def run(**flags: Any) -> None:
        def built(name: str) -> object:
            return groups[name](**{field: flags[field] for field in members[name] if flags[field] is not None})

        command(**{name: flags[name] for name in own}, **{name: built(name) for name in groups})

    # Typer reads both.
    parameters = [*own.values(), *added]
    vars(run)["__signature__"] = inspect.Signature(parameters)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
