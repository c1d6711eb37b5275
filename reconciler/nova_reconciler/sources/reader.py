"""Reads files, folders, kustomizations and charts into checked objects, or says all that is wrong with them."""

import hashlib
import os
import sys
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from nova_reconciler.sources.assemble import assemble
from nova_reconciler.sources.boundary import Boundary, shown
from nova_reconciler.sources.charts.capabilities import defined_by
from nova_reconciler.sources.charts.memory import ChartMemory
from nova_reconciler.sources.documents import Document, ReadOptions
from nova_reconciler.sources.errors import GitError, InputError, NoManifests, Problem, refusal
from nova_reconciler.sources.forking import starmap_forked
from nova_reconciler.sources.manifests import Parsed, parse
from nova_reconciler.sources.origins import Origins
from nova_reconciler.sources.sops.ciphertexts import Ciphertexts, Undecrypted
from nova_reconciler.sources.sops.decryption import Decryption
from nova_reconciler.sources.text import decode, read_stream, substitute
from nova_reconciler.sources.unread import RENDER_IT, is_documentation, tool_of, why_no_manifests
from nova_reconciler.sources.walk import CHART, Found, find
from nova_schemas.kinds import NOVA_GROUPS
from nova_schemas.objects import CRD

__all__ = ["Document", "Entry", "Listing", "ReadOptions", "Reader", "read_paths"]

STDIN = "<stdin>"
_DEFAULTS = ReadOptions()
_MOST_ROUNDS = 2


def read_paths(
    paths: Sequence[str | Path], options: ReadOptions = _DEFAULTS, *, root: Path | None = None
) -> list[Document]:
    """With a root, paths and file names are relative to it, and nothing outside it is read."""
    return Reader().read(paths, options, Boundary(root.resolve(), root.resolve()) if root else None)


@dataclass(eq=False)
class Entry:
    """A file, kustomization or chart, which is parsed or built only when it is asked for."""

    load: Callable[[], Parsed]
    found: Found | None = None
    boundary: Boundary | None = None

    @cached_property
    def parsed(self) -> Parsed:
        try:
            return self.load()
        except InputError as error:
            return Parsed(problems=error.problems)


@dataclass(frozen=True)
class Listing:
    """What there is under some paths. A preview leaves out the entries that a GitSource reads."""

    by_path: Mapping[str | Path, Sequence[Entry]]
    boundary: Boundary | None
    charts: ChartMemory = field(default_factory=ChartMemory)
    parse_ahead: Callable[[Sequence[Entry]], None] = lambda _: None

    @property
    def entries(self) -> list[Entry]:
        return [entry for entries in self.by_path.values() for entry in entries]

    def documents(self, options: ReadOptions, without: Container[Entry] = ()) -> list[Document]:
        wanted = [entry for entry in self.entries if entry not in without]
        self.parse_ahead(wanted)
        self._build(wanted)
        by_path = {
            path: [Parsed(has_manifests=True) if entry in without else entry.parsed for entry in entries]
            for path, entries in self.by_path.items()
        }
        self.charts.tidy()
        found = [parsed for files in by_path.values() for parsed in files]
        has_any = _has_manifests(found)
        unread = [_unread(path, files, self.boundary, alone=not has_any) for path, files in by_path.items()]
        if not has_any and (problems := [problem for parsed in unread for problem in parsed.problems]):
            raise NoManifests(problems)
        return assemble(found + unread, options)

    def _build(self, entries: Sequence[Entry]) -> None:
        """A chart may ask for the APIs that the input defines, which are known only once every chart has run."""
        charts = self.charts
        built = {entry for entry in entries if entry.found and entry.found.form in ("chart", "kustomization")}
        if built and not charts.renders:
            charts.defined = _defined_in(entry for entry in entries if entry not in built)
        for _ in range(_MOST_ROUNDS if built else 0):
            charts.defined = _defined_in(entries)
            if all(seen in (None, charts.defined) for seen in charts.asked.values()):
                break
            for entry in built:
                del entry.parsed


class Reader:
    """Parses only the files that changed since its last read. Its reads share documents, so they must not be edited."""

    def __init__(self) -> None:
        self._parsed: dict[tuple[str, str], Parsed] = {}
        self._earlier: dict[tuple[str, str], Parsed] = {}
        self._options = _DEFAULTS
        self._substituted: dict[str, str] = {}
        self._charts = ChartMemory()

    def read(
        self, paths: Sequence[str | Path], options: ReadOptions = _DEFAULTS, boundary: Boundary | None = None
    ) -> list[Document]:
        listing = self.listing(paths, options, boundary)
        try:
            return listing.documents(options)
        finally:
            # A read that Git broke off has not looked at all that was known before it.
            if not isinstance(sys.exception(), GitError):
                self._earlier = {}

    def listing(self, paths: Sequence[str | Path], options: ReadOptions, boundary: Boundary | None = None) -> Listing:
        """It holds until this reader's next read."""
        is_alike = (options.substitute, options.decryption) == (self._substituted, self._options.decryption)
        self._earlier = self._earlier | self._parsed if is_alike else {}
        self._parsed, self._options, self._substituted = {}, options, dict(options.substitute)
        self._charts = options.chart_memory or self._charts
        self._charts.asked.clear()
        by_path = {path: list(self._path(path, boundary)) for path in dict.fromkeys(paths)}
        return Listing(by_path, boundary, self._charts, self._parse_ahead)

    def _parse_ahead(self, entries: Sequence[Entry]) -> None:
        """Parses the plain files side by side. One that cannot be read is left for its entry to report."""
        unknown: dict[tuple[str, str], bytes] = {}
        for entry in entries if self._options.processes > 1 else ():
            found, boundary = entry.found, entry.boundary
            # A pipe can be read only once.
            if found and boundary and found.form == "file" and boundary.files.is_file(found.path):
                name = boundary.name(found.path)
                with suppress(InputError):
                    data = boundary.files.read(found.path, name)
                    if not self._known(name, blob_id := _blob_id(data)):
                        unknown[name, blob_id] = data
        jobs = [(data, name, self._substituted, self._options.decryption) for (name, _), data in unknown.items()]
        work = partial(_parse_and_describe, self._options.namespace)
        results = starmap_forked(work, jobs, [len(data) for data in unknown.values()], self._options.processes)
        for (name, blob_id), parsed in zip(unknown, results, strict=True):
            self._keep(name, blob_id, parsed)

    def _path(self, given: str | Path, boundary: Boundary | None) -> Iterator[Entry]:
        path = boundary.base / given if boundary and boundary.base else Path(given)
        try:
            if str(given) == "-" and not boundary:
                yield Entry(lambda: self._file(read_stream(sys.stdin.buffer, STDIN), STDIN))
                return
            if given == "" and not boundary:
                raise refusal('""', "no such file or folder")
            boundary = boundary or Boundary.around(path)
            # A shell's <(command) is a link to a pipe, which is in no folder.
            if boundary.sealed or not os.path.exists(path) or path.is_dir() or path.is_file():  # noqa: PTH110
                boundary.resolve(path)
        except InputError as error:
            yield Entry(partial(Parsed, problems=error.problems))
            return
        for found in find(path, boundary):
            if isinstance(found, Problem):
                yield Entry(partial(Parsed, problems=[found]))
            else:
                yield Entry(partial(self._found, found, path, boundary), found, boundary)

    def _found(self, found: Found, given: Path, boundary: Boundary) -> Parsed:
        name, files = boundary.name(found.path), boundary.files
        if found.form == "other":
            return Parsed(unread=name)
        if found.form == "file":
            return self._known(name, files.blob_id(found.path)) or self._file(files.read(found.path, name), name)
        # Plain folders need neither program, nor what it takes to find and run them.
        from nova_reconciler.sources.renderers import helm, kustomize

        if found.form == "kustomization":
            if given not in (found.path, found.path.parent) and kustomize.is_component(found.path, boundary):
                return Parsed(unread=name)
            secrets = Ciphertexts(self._options.decryption, self._substituted)
            render = partial(helm.render, options=self._options, memory=self._charts)
            built, origins = kustomize.build(found.path, boundary, secrets, render)
            return self._file(built, name, generated=True, secrets=secrets, origins=origins)
        folder = given if files.is_dir(given) else given.parent
        output = helm.template(found.path, folder, self._options, self._charts, boundary)
        chart = boundary.name(found.path.parent) if found.path.name == CHART else name
        return self._file(output.encode(), name, generated=True, chart=chart)

    def _file(
        self,
        data: bytes,
        name: str,
        *,
        generated: bool = False,
        chart: str | None = None,
        secrets: Ciphertexts | None = None,
        origins: Origins | None = None,
    ) -> Parsed:
        # A comment changes no output, but it does move the lines of errors.
        blob_id = _blob_id(data + repr(origins.texts).encode() if origins else data)
        parsed = self._known(name, blob_id) or _parse(
            data, name, self._substituted, self._options.decryption, generated, chart, secrets, origins
        )
        return self._keep(name, blob_id, parsed)

    def _keep(self, name: str, blob_id: str, parsed: Parsed) -> Parsed:
        if not any(isinstance(problem, Undecrypted) for problem in parsed.problems):
            self._parsed[name, blob_id] = parsed
        return parsed

    def _known(self, name: str, blob_id: str | None) -> Parsed | None:
        if blob_id and (parsed := self._earlier.get((name, blob_id))):
            self._parsed[name, blob_id] = parsed
        return self._parsed.get((name, blob_id)) if blob_id else None


def _parse_and_describe(namespace: str, *arguments: Any) -> Parsed:
    """Most objects turn out to be namespaced. The others are described again."""
    parsed = _parse(*arguments)
    for manifest in () if parsed.problems else parsed.manifests:
        if not manifest.own_faults and manifest.group_kind[0] not in NOVA_GROUPS:
            _ = manifest.document(namespace, namespaced=True).item
    return parsed


def _parse(
    data: bytes,
    name: str,
    variables: Mapping[str, str],
    decryption: Decryption,
    generated: bool = False,
    chart: str | None = None,
    secrets: Ciphertexts | None = None,
    origins: Origins | None = None,
) -> Parsed:
    try:
        # A chart's output has its values already.
        text = substitute(decode(data, name), {} if chart else variables)
        secrets = secrets or Ciphertexts(decryption, variables)
        return parse(text, name, generated=generated, chart=chart, secrets=secrets, origins=origins)
    except InputError as error:
        return Parsed(problems=error.problems)


def _defined_in(entries: Iterable[Entry]) -> frozenset[str]:
    return defined_by(found.obj for entry in entries for found in entry.parsed.manifests if found.group_kind == CRD)


def _has_manifests(files: Iterable[Parsed]) -> bool:
    return any(parsed.has_manifests or parsed.problems for parsed in files)


def _unread(given: str | Path, files: list[Parsed], boundary: Boundary | None, *, alone: bool) -> Parsed:
    """What there is to say of a path's other files. `alone` means that no other path has manifests either."""
    unread = [parsed.unread for parsed in files if parsed.unread and not is_documentation(parsed.unread)]
    first_of = {tool: file for file in reversed(unread) if (tool := tool_of(file))}
    if _has_manifests(files):
        notes = {
            file: f"Left out the files for {tool}, such as {file}, {RENDER_IT}." for tool, file in first_of.items()
        }
        return Parsed(left_out=[Document.left_out_of(file, note) for file, note in notes.items()])
    # A commit hook names each changed file, and a values file among them is no mistake.
    where = boundary or Boundary(Path())
    if first_of or (unread and alone and where.files.is_dir(Path(where.base or "", given))):
        return Parsed(problems=[Problem(shown(str(given)) or ".", None, why_no_manifests(unread))])
    return Parsed()


def _blob_id(data: bytes) -> str:
    """Git's name for the contents, so that a file is known whether it comes from Git or from a folder."""
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
