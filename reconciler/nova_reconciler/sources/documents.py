"""What goes into a read and what comes out, apart from the reader so that its parts can share them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

from nova_reconciler.planning.model.describe import describe
from nova_reconciler.planning.model.item import Item
from nova_reconciler.sources.charts.capabilities import Capabilities
from nova_reconciler.sources.charts.memory import ChartMemory
from nova_reconciler.sources.charts.repositories import Access, ChartAccess
from nova_reconciler.sources.errors import Problem
from nova_reconciler.sources.sops.decryption import Decryption
from nova_reconciler.sources.validation.faults import Fault
from nova_reconciler.sources.validation.servers import Servers
from nova_schemas.git_source import GitSourceSpec, HelmOptions
from nova_schemas.objects import GroupKind, Key, Obj


class Checks(Protocol):
    """What an API server would say of an object. It is worked out only when it is asked for."""

    def faults(self, *, with_rules: bool = True) -> Sequence[Fault]: ...

    def update_faults(self, old: Obj, new: Obj) -> Iterable[Fault]: ...

    def problems(self, faults: Iterable[Fault | None]) -> list[Problem]: ...


@dataclass(frozen=True)
class Document:
    """One object and where it was written. What kustomize or Helm made is at line 1 of its source."""

    obj: Obj
    key: Key
    file: str
    line: int
    left_out: str | None = None
    """Set on what is no part of the input, such as an uninstall hook: a sentence that says what it is, and why."""
    has_stand_ins: bool = False
    """A preview has not decrypted its values, so it must not be applied."""
    unstable: str = ""
    """The fields that its chart fills differently at each render."""
    checks: Checks | None = field(default=None, compare=False, repr=False)

    @cached_property
    def item(self) -> Item:
        """Kept here, since a reader hands out the same document until its file changes."""
        return describe(self.obj)

    @classmethod
    def left_out_of(cls, file: str, note: str) -> Self:
        return cls({}, Key("", "", ""), file, 1, note)


@dataclass(frozen=True)
class ReadOptions:
    namespace: str = "default"
    """For namespaced objects that name none."""
    substitute: Mapping[str, str] = field(default_factory=dict)
    """Values for `${NAME}` in the text."""
    helm_values: tuple[str, ...] = ()
    """Relative to the path being read or, failing that, to the root or current folder. Later files win."""
    helm_release: str | None = None
    """The chart's name by default."""
    scopes: Mapping[GroupKind, bool] = field(default_factory=dict)
    """Whether each further kind is namespaced. A CRD in the input wins."""
    with_left_out: bool = False
    """Also gives what is left out, for a preview to name."""
    decryption: Decryption = field(default_factory=Decryption)
    """By default, an encrypted file is refused."""
    capabilities: Capabilities = field(default_factory=Capabilities)
    charts: ChartAccess = field(default_factory=ChartAccess)
    chart_memory: ChartMemory | None = field(default=None, compare=False)
    """The read updates it. By default, each Reader has its own."""
    helm_regenerate: Mapping[str, str] = field(default_factory=dict)
    """By `Kind/name`. An object's unstable values are made anew when its entry changes."""
    servers: Servers | None = field(default_factory=Servers)
    """What none of them would take is refused. With None, only what Nova itself would misread is."""
    processes: int = 1
    """How many may parse at once. They are forked, which a server with threads must not do."""

    @classmethod
    def of_source(cls, spec: GitSourceSpec) -> Self:
        """Git sync and the preview both read a source by these."""
        helm = spec.helm or HelmOptions()
        allowed = tuple(Access(entry.url, plain_http=entry.plain_http) for entry in spec.chart_repositories)
        return cls(
            spec.target_namespace,
            spec.substitute,
            tuple(helm.values_files),
            helm.release_name,
            charts=ChartAccess(allowed),
            helm_regenerate=helm.regenerate,
        )
