"""Reads one version of the input as Git sync would: each GitSource at its own ref, path and settings, then the rest."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import ValidationError

from nova_reconciler.sources.charts.memory import ChartMemory
from nova_reconciler.sources.charts.repositories import ChartAccess
from nova_reconciler.sources.documents import Document, ReadOptions
from nova_reconciler.sources.errors import GitError, InputError, NoManifests, Problem
from nova_reconciler.sources.reader import Entry, Listing, Reader
from nova_reconciler.sources.sops.decryption import PREVIEW
from nova_reconciler.sources.validation.servers import Servers, defined_by
from nova_schemas.cluster import custom_kinds
from nova_schemas.git_source import GitSource, GitSourceSpec, dependency_cycle
from nova_schemas.kinds import CLUSTER, GIT_SOURCE
from nova_schemas.objects import CRD, GroupKind, dig
from novactl.output import BadInput
from novactl.preview.claims import Claim, Claims
from novactl.preview.flags import Reading
from novactl.preview.fleet import Fleet
from novactl.preview.inputs import PROCESSES, BadManifests, Inputs, Source, gather, read_options
from novactl.preview.repositories import Repositories, Repository
from novactl.preview.views import View

Readers = defaultdict[str, Reader]
"""By source. One that is kept parses only what has changed."""


@dataclass(frozen=True)
class _Candidate:
    source: Source
    repository: Repository | None
    entry: Entry | None = None
    """Where the input defines it."""
    withheld: Collection[str] = ()
    """Its variables whose values are not known."""

    @property
    def claims(self) -> list[Claim]:
        return [Claim(self.repository.folder, self.source.spec.path)] if self.repository else []


@dataclass(frozen=True)
class _Listed:
    """A source's files, which cannot be made documents until every source's CRDs are known."""

    listing: Listing
    options: ReadOptions
    name_of: Callable[[str], str]


class Side:
    def __init__(
        self, view: View, fleet: Fleet, reading: Reading, repositories: Repositories, readers: Readers
    ) -> None:
        self.sources: dict[str, Source] = {}
        self.claimed: defaultdict[str, set[Claim]] = defaultdict(set)
        self._view, self._fleet, self._repositories, self._readers = view, fleet, repositories, readers
        self._reading, self._claims = reading, Claims(view)
        self._charts_before: dict[str, ChartMemory] = {}
        self._listed: dict[str, _Listed] = {}
        self._problems: list[Problem] = []
        self._earlier: Mapping[str, Source] | None = None
        self._is_base = False
        self._scopes: Mapping[GroupKind, bool] = {}
        self._servers: Servers | None = fleet.servers

    def follow(self, *, is_base: bool = False, earlier: "Side | None" = None) -> None:
        """`earlier` is the base of a diff, whose objects stay where this side cannot or does not sync."""
        self._is_base, self._earlier = is_base, earlier.sources if earlier else None
        if earlier:
            self._view.listing.charts.inherit(earlier._view.listing.charts)
            self._charts_before = {name: listed.listing.charts for name, listed in earlier._listed.items()}
        if is_base:
            # The change may be the one that mends it.
            self._servers = None
        waiting = self._in_input()
        waiting += self._only_on_hub({candidate.source.name for candidate in waiting})
        followed: set[str] = set()
        while waiting:
            self._follow(self._outermost(waiting))
            # A GitSource in another's path is as that one reads it.
            claims = {claim for name in self.sources.keys() - followed for claim in self.claimed[name]}
            taken, followed = self._claims.all(claims), set(self.sources)
            waiting = [c for c in waiting if c.source.name not in followed and c.entry not in taken]
        for source in (self._earlier or {}).values():
            self._outlive(source)
        self._assemble()

    def _in_input(self) -> list[_Candidate]:
        """Plain files come first, since their sources may claim kustomizations and charts, which are slow to build."""
        found, taken = [], set[Entry]()
        for entry in sorted(self._view.listing.entries, key=_is_built):
            if (entry not in taken) if _is_built(entry) else _may_define_source(entry):
                for document in _of_kind([entry], GIT_SOURCE):
                    if candidate := self._defined(document, self._view.folder_of(entry)):
                        found.append(replace(candidate, entry=entry))
                        taken |= self._claims.all(candidate.claims)
        return found

    def _defined(self, document: Document, folder: Path | None) -> _Candidate | None:
        try:
            spec = GitSource.from_manifest(document.obj).spec
        except ValidationError:
            # Reading its file reports that.
            return None
        name = document.key.name
        candidate = _Candidate(Source(name, spec, document), self._repositories.find(spec, self._view, folder))
        self.claimed[name].update(candidate.claims)
        return candidate

    def _only_on_hub(self, defined: Collection[str]) -> list[_Candidate]:
        """The snapshot's sources that read some of the input."""
        found, earlier = [], self._earlier or {}
        for name, known in self._fleet.sources.items():
            if known.spec and name not in defined and not (name in earlier and earlier[name].document):
                repository = self._repositories.find(known.spec, self._view, None)
                candidate = _Candidate(Source(name, known.spec), repository, withheld=known.withheld)
                if name in earlier or self._claims.all(candidate.claims):
                    self.claimed[name].update(candidate.claims)
                    found.append(candidate)
        # Two sources most likely have different values for one name.
        uses = Counter(name for candidate in found for name in candidate.withheld)
        given = {name: value for name, value in self._view.options.substitute.items() if uses[name] == 1}
        return [_with_values(candidate, given) for candidate in found]

    def _outermost(self, waiting: list[_Candidate]) -> _Candidate:
        def defines(outer: _Candidate, inner: _Candidate) -> bool:
            if outer is inner or outer.source.spec.destination:
                return False
            if inner.entry:
                return any(inner.entry in self._claims.entries(claim) for claim in outer.claims)
            known = self._fleet.sources.get(outer.source.name)
            return known is not None and inner.source.key in known.objects

        return next((c for c in waiting if not any(defines(other, c) for other in waiting)), waiting[0])

    def _follow(self, first: _Candidate) -> None:
        """The first definition of a name counts, which ends every loop."""
        waiting = deque([first])
        while waiting:
            candidate = waiting.popleft()
            if (name := candidate.source.name) in self.sources:
                continue
            source = self._read(candidate)
            is_own = candidate.entry in self._claims.all(candidate.claims)
            self.sources[name] = source = replace(source, defines_itself=is_own)
            if source.direct:
                continue
            if listed := self._listed.get(name):
                nested = [_named(document, listed) for document in _of_kind(listed.listing.entries, GIT_SOURCE)]
            else:
                nested = [document for document in source.documents or () if document.key.group_kind == GIT_SOURCE]
            folder = candidate.repository.folder if candidate.repository else None
            for document in nested:
                if inner := self._defined(document, folder):
                    waiting.append(replace(inner, source=replace(inner.source, parent=name)))

    def _read(self, candidate: _Candidate) -> Source:
        source, repository = candidate.source, candidate.repository
        spec, before = source.spec, (self._earlier or {}).get(source.name)
        source = replace(source, is_at_hand=repository is not None)
        if spec.suspend and (self._earlier is not None or source.name in self._fleet.sources):
            return source.still(before)
        if repository is None:
            doubt = f"its repository is not at hand; if it is cloned in DIR, give --repo {spec.url}=DIR"
            return replace(source.still(before), doubt=doubt)
        try:
            is_tracking = self._repositories.tracks_change(repository, spec.ref)
            files, commit = self._view.files(repository.folder), None
            if repository.clone and not is_tracking:
                commit, files = self._repositories.pinned(repository.clone, repository.remote, spec.ref)
        except GitError as error:
            return replace(source.still(before), doubt=str(error))
        if candidate.withheld:
            names = ", ".join(candidate.withheld)
            doubt = f"the snapshot does not hold its values for {names}; take one with --with-substitutes"
            state = commit or self._claims.fingerprint(candidate.claims[0])
            return replace(source.still(before), doubt=doubt, fingerprint=state)
        if not is_tracking and not repository.clone:
            where = self._view.name(repository.folder)
            source = replace(source, doubt=f"{where} has no Git history, so its files stand in for {spec.ref}")
            if before and before.documents is not None and not source.differs_from(before):
                return source.still(before)
        path, options = spec.path.lstrip("/") or ".", self._options(spec)
        source = replace(source, synced=spec, documents=[], commit=commit)
        try:
            if files.files.exists(files.top / path, follow=False):
                name_of = cache(lambda file: f"{spec.ref}:{file}" if commit else self._view.name(files.top / file))
                listing = self._readers[source.name].listing([path], options, files)
                if charts := self._charts_before.get(source.name):
                    listing.charts.inherit(charts)
                self._listed[source.name] = _Listed(listing, options, name_of)
            elif not self._is_base:
                place = spec.ref if commit else "its repository"
                self._problems.append(source.problem(f"there is no {spec.path} in {place}"))
        except (GitError, InputError) as error:
            self._problems.append(source.problem(str(error)))
        return source

    def _options(self, spec: GitSourceSpec) -> ReadOptions:
        offered = self._fleet.capabilities(self._reading, spec.destination)
        options = replace(ReadOptions.of_source(spec), with_left_out=True, capabilities=offered, processes=PROCESSES)
        # The change may be the one that lists a repository, or names a key.
        if self._is_base:
            options = replace(options, charts=ChartAccess())
        return replace(options, decryption=PREVIEW) if spec.decryption or self._is_base else options

    def _outlive(self, before: Source) -> None:
        """What a source wrote to the hub stays there if it is deleted or does not prune, its own GitSources too."""
        if before.name not in self.sources:
            if before.defines_itself:
                # It applies the commit that removes it, which is the rest of the input.
                return
            left = None if before.direct else before.documents
            self.sources[before.name] = replace(before, documents=left, is_deleted=True, doubt=None)
        if not (source := self.sources[before.name]).is_deleted and (source.direct or source.spec.prune):
            return
        folder = next((claim.folder for claim in self.claimed[before.name]), None)
        for document in before.documents or ():
            if document.key.group_kind == GIT_SOURCE and (candidate := self._defined(document, folder)):
                self._follow(candidate)

    def _assemble(self) -> None:
        if not self.sources:
            return
        taken = self._claims.all(claim for claims in self.claimed.values() for claim in claims)
        entries = [entry for listed in self._listed.values() for entry in listed.listing.entries]
        entries += [entry for entry in self._view.listing.entries if entry not in taken]
        kept = [document for source in self.sources.values() for document in source.documents or ()]
        shared = [*kept, *_of_kind(entries, CRD, CLUSTER)]
        self._scopes = _scopes(self._fleet, shared)
        if self._servers:
            crds, clusters = ([d.obj for d in shared if d.key.group_kind == kind] for kind in (CRD, CLUSTER))
            self._servers = self._servers.with_crds(crds).with_clusters(clusters)
        for name, listed in self._listed.items():
            source = self.sources[name]
            try:
                documents = listed.listing.documents(
                    replace(listed.options, scopes=self._scopes, servers=self._servers)
                )
            except InputError as error:
                if not (self._is_base and isinstance(error, NoManifests)):
                    self._problems += (replace(p, file=listed.name_of(p.file)) for p in error.problems)
                continue
            documents = self._fleet.manifests([_named(document, listed) for document in documents])
            self._problems += _refusals(source.spec, documents)
            self.sources[name] = replace(source, documents=documents)
        depends_on = {name: source.spec.depends_on for name, source in self.sources.items()}
        for name, source in self.sources.items() if not self._is_base else ():
            if cycle := dependency_cycle(name, depends_on):
                self._problems.append(source.problem(cycle))

    def inputs(self, other: "Side | None" = None, earlier: Inputs | None = None) -> Inputs:
        """Raises InputError. Files that only the other side's sources read are not hub objects on this one either."""
        claims = {claim for claims in self.claimed.values() for claim in claims}
        for name, theirs in other.claimed.items() if other else ():
            # One that is among its own files synced them before it was written there, and may go on afterwards.
            if name in self.claimed or not (other and name in other.sources and other.sources[name].defines_itself):
                claims |= theirs
        taken = self._claims.all(claims)
        unused = dict(self._unused_overlays(taken))
        problems, loose = list(self._problems), []
        options = replace(self._view.options, scopes=self._scopes or self._view.options.scopes, servers=self._servers)
        try:
            loose = self._view.listing.documents(options, taken | unused.keys())
        except NoManifests:
            # The change may be the one that adds the first manifests.
            if not self._is_base:
                raise
        except InputError as error:
            problems += error.problems
            problems += self._hints(error.problems)
        if problems:
            raise InputError(dict.fromkeys(problems))
        inputs = gather([*self._fleet.manifests(loose), *unused.values()], self.sources, earlier)
        inputs.folders = {path.parent for claim in claims for path in self._claims.files(claim)}
        return inputs

    def _unused_overlays(self, taken: Collection[Entry]) -> Iterator[tuple[Entry, Document]]:
        """Beside the environments that have a source, one that has none is not meant for the hub."""
        direct = [claim for name, source in self.sources.items() if source.direct for claim in self.claimed[name]]
        bases = {path for claim in direct for path in self._claims.files(claim)}
        for entry in self._view.listing.entries if bases else ():
            if entry.found and entry.boundary and entry.found.form == "kustomization" and entry not in taken:
                folder = self._view.on_disk(entry.boundary.real(entry.found.path.parent))
                is_named = any(path in (folder, folder / entry.found.path.name) for path in self._view.paths)
                if not is_named and not bases.isdisjoint(self._claims.of(entry.found, entry.boundary)):
                    name = self._view.name(folder)
                    note = f"Left out {name}, which shares a base with a direct source and is no GitSource's path."
                    yield entry, Document.left_out_of(name, note)

    def _hints(self, problems: Iterable[Problem]) -> Iterator[Problem]:
        """Overlays clash when the sources that would keep them apart are taken for another repository's."""
        if any("also defined" in problem.cause for problem in problems):
            strangers = {s.spec.url: s for s in reversed(self.sources.values()) if not s.is_at_hand}
            yield from (
                source.problem(f"not followed: {source.doubt}") for source in strangers.values() if source.doubt
            )


def read_inputs(paths: Iterable[str], fleet: Fleet, reading: Reading, readers: Readers | None = None) -> Inputs:
    readers = defaultdict(Reader) if readers is None else readers
    view = View.of(list(paths), read_options(reading, fleet.scopes, fleet.capabilities(reading)), readers[""])
    with ExitStack() as stack:
        side = Side(view, fleet, reading, Repositories(stack, reading.repositories, reading.branches or ()), readers)
        try:
            side.follow()
            return side.inputs()
        except InputError as error:
            raise BadManifests(error.problems) from None
        except GitError as error:
            raise BadInput(str(error)) from None


def _refusals(spec: GitSourceSpec, documents: Iterable[Document]) -> Iterable[Problem]:
    """Why Git sync would make no revision of them."""
    if spec.destination is None:
        return ()
    # This brings the API client with it, which is slow to import.
    from nova_reconciler.hub.revision_builder import RevisionBuilder

    try:
        RevisionBuilder().build({d.key: d for d in documents if not d.left_out}, spec.destination, (), spec.prune)
    except InputError as error:
        return error.problems
    return ()


def _is_built(entry: Entry) -> bool:
    return entry.found is not None and entry.found.form in ("kustomization", "chart")


def _may_define_source(entry: Entry) -> bool:
    """Much quicker than parsing a file that its source will parse again."""
    found, boundary = entry.found, entry.boundary
    if found and found.form != "file":
        return False
    # A pipe can be read only once.
    if not (found and boundary and boundary.files.is_file(found.path)):
        return True
    with suppress(InputError):
        return GIT_SOURCE[1] in boundary.text(found.path)
    return False


def _of_kind(entries: Iterable[Entry], *kinds: GroupKind) -> list[Document]:
    """For kinds without a namespace."""
    manifests = (manifest for entry in entries for manifest in entry.parsed.manifests)
    return [manifest.document("", namespaced=False) for manifest in manifests if manifest.group_kind in kinds]


def _named(document: Document, listed: _Listed) -> Document:
    file = listed.name_of(document.file)
    return document if file == document.file else replace(document, file=file)


def _with_values(candidate: _Candidate, given: Mapping[str, str]) -> _Candidate:
    spec: GitSourceSpec = candidate.source.spec
    values = {name: given[name] for name in candidate.withheld if name in given}
    source = replace(candidate.source, spec=spec.model_copy(update={"substitute": spec.substitute | values}))
    return replace(candidate, source=source, withheld=[name for name in candidate.withheld if name not in values])


def _scopes(fleet: Fleet, documents: Iterable[Document]) -> dict[GroupKind, bool]:
    """Whether each custom kind is namespaced. A CRD anywhere wins over what the clusters report."""
    reported: dict[GroupKind, bool] = {}
    defined = {}
    for document in documents:
        obj = document.obj
        if document.key.group_kind == CRD:
            defined[defined_by(obj)] = dig(obj, "spec", "scope") != "Cluster"
        elif document.key.group_kind == CLUSTER and isinstance(packed := dig(obj, "status", "customKinds"), str):
            reported |= custom_kinds(packed)
    return reported | dict(fleet.scopes) | defined
