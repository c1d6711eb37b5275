"""Builds a kustomization on a stage, which holds what its references lead to, once that has been checked."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from nova_reconciler.sources.boundary import Boundary
from nova_reconciler.sources.errors import InputError, Problem, refusal
from nova_reconciler.sources.manifests import structure_problems
from nova_reconciler.sources.origins import Origins
from nova_reconciler.sources.processes import BuildError, run_builder
from nova_reconciler.sources.renderers.complaints import safe_complaint, scalars
from nova_reconciler.sources.renderers.helm import Release
from nova_reconciler.sources.renderers.kustomize_charts import as_resource, releases, setting, with_resources
from nova_reconciler.sources.renderers.stage import Stage, new_stage
from nova_reconciler.sources.sops.ciphertexts import Ciphertexts
from nova_reconciler.sources.text import decode
from nova_reconciler.sources.walk import KUSTOMIZATIONS
from nova_reconciler.sources.yaml.codec import dump_all, load_all
from nova_reconciler.sources.yaml.lines import Lines
from nova_reconciler.sources.yaml.stream import Part, parts
from nova_schemas.field_path import Steps, set_path
from nova_schemas.objects import Obj, dig, digest, map_at

_RESOURCES = {"resources", "bases", "components"}
_PLUGINS = {"generators", "transformers", "validators"}
_MAY_BE_INLINE = {"patchesstrategicmerge", "paths", *_PLUGINS}
_FILES = {"crds", "configurations", "files", "envs", "env", "path", "targetfilepath"}
# These hold names chosen by the user, or paths of fields.
_NOT_FILES = {"labels", "annotations", "commonlabels", "commonannotations", "metadata", "pairs", "helmcharts"}
_BROUGHT_IN = ".nova-outside"
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*://|git::|[\w.-]+@[\w.-]+[:/]|github\.com[:/]", re.IGNORECASE)


Renderer = Callable[[Release, Boundary], str]


def build(kustomization: Path, boundary: Boundary, ciphertexts: Ciphertexts, render: Renderer) -> tuple[bytes, Origins]:
    """The output is still encrypted. `ciphertexts` learns the files that its values came from."""
    name = boundary.name(kustomization)
    with new_stage(name) as stage:
        inputs = _Inputs(boundary, name, stage, ciphertexts, render)
        try:
            inputs.add_folder(folder := stage.add(kustomization.parent, boundary), boundary)
        except RecursionError:
            raise refusal(name, "its bases and plugins are nested too deeply") from None
        if inputs.problems:
            raise InputError(inputs.problems)
        return inputs.build(folder), inputs.origins


def is_component(kustomization: Path, boundary: Boundary) -> bool:
    """A component only changes the kustomization that includes it."""
    boundary.resolve(kustomization)
    documents = load_all(boundary.text(kustomization), boundary.name(kustomization))
    return any(isinstance(document, dict) and document.get("kind") == "Component" for document in documents)


def included_by(kustomization: Path, boundary: Boundary) -> set[Path]:
    """The real paths of its local resources, and of its bases' kustomizations. What is broken, a build reports."""
    found: set[Path] = set()
    waiting = [kustomization]
    for path in waiting:
        try:
            real = boundary.resolve(path) if boundary.sealed else boundary.real(path)
            if boundary.files.is_dir(real):
                waiting += [real / marker for marker in KUSTOMIZATIONS if boundary.files.exists(real / marker)]
            elif real not in found and boundary.files.is_file(real):
                found.add(real)
                settings = load_all(boundary.text(real), path.name) if path.name in KUSTOMIZATIONS else []
                references = [text for _, field, text in _strings(settings, (), "") if field in _RESOURCES]
                waiting += [Path(os.path.normpath(boundary.real(path.parent) / text)) for text in references]
        except (InputError, OSError):
            continue
    return found


class _Inputs:
    """What one build will read."""

    def __init__(self, boundary: Boundary, name: str, stage: Stage, ciphertexts: Ciphertexts, render: Renderer) -> None:
        self.problems: list[Problem] = []
        self.origins = Origins()
        self._boundary = boundary
        self._name = name
        self._stage = stage
        self._ciphertexts = ciphertexts
        self._render = render
        self._namespace = ""
        """That of the nearest kustomization around the one being read."""
        self._folders: set[tuple[Path, str]] = set()
        self._releases: dict[Path, list[Release]] = {}
        self._seen: set[Path] = set()
        self._files: dict[Path, Path] = {}
        """Those that are on the stage, each with its real path."""
        self._brought_in: dict[str, str] = {}
        self._references = set(KUSTOMIZATIONS)
        self._secrets: set[str] = set()

    def add_folder(self, folder: Path, boundary: Boundary) -> None:
        """`folder` is real, since kustomize resolves references from there."""
        if (folder, outer := self._namespace) in self._folders:
            return
        self._folders.add((folder, outer))
        for path in (folder / marker for marker in KUSTOMIZATIONS):
            if boundary.files.exists(path, follow=False):
                self._stage.add(path, boundary)
                text, name = boundary.text(path), boundary.name(path)
                settings = map_at(next((part.value for part in self._parts(text, name)), None))
                self._namespace = str(setting(settings, "namespace") or outer)
                try:
                    self._settings(text, name, folder, boundary)
                    self._bring_in(settings, path, boundary)
                    if setting(settings, "helmCharts"):
                        self._add_charts(settings, path, boundary)
                finally:
                    self._namespace = outer

    def _bring_in(self, settings: Obj, path: Path, boundary: Boundary) -> None:
        """Flux lets a kustomization name files outside its folder. kustomize's flag for that would open every file."""
        folder, copies = path.parent, {}
        for steps, field, reference in list(_strings(settings, (), "")):
            written = reference.split("=", 1)[-1] if field == "files" else reference
            real = self._files.get(Path(os.path.normpath(folder / written))) if written in self._references else None
            if real and _names_a_file(field) and real.is_relative_to(boundary.top) and not real.is_relative_to(folder):
                # A generator takes the file's name for its key.
                inside = f"{_BROUGHT_IN}/{digest(written)}/{Path(written).name}"
                copies[inside], self._brought_in[inside] = self._stage.place(real).read_bytes(), written
                set_path(settings, steps, reference.removesuffix(written) + inside)
        if copies:
            self._write(folder, copies | {path.name: dump_all([settings]).encode()})

    def _write(self, folder: Path, files: Mapping[str, bytes]) -> None:
        for name, data in files.items():
            (copy := self._stage.place(folder) / name).parent.mkdir(parents=True, exist_ok=True)
            # It may be a link to a file that another folder shares.
            copy.unlink(missing_ok=True)
            copy.write_bytes(data)

    def _add_charts(self, settings: Obj, path: Path, boundary: Boundary) -> None:
        name = boundary.name(path)
        try:
            wanted = list(releases(settings, name, path.parent, self._namespace, boundary))
            if self._releases.setdefault(path, wanted) != wanted:
                raise refusal(name, "its charts are included in two namespaces; give each overlay its own GitSource")
            outputs = {
                f".nova-chart-{release.number}.yaml": as_resource(self._render(release, boundary), name)
                for release in wanted
            }
        except InputError as error:
            self.problems += error.problems
            return
        texts = outputs | {path.name: with_resources(settings, list(outputs))}
        self._write(path.parent, {file: text.encode() for file, text in texts.items()})
        for part in (part for text in outputs.values() for part in self._parts(text, name)):
            self.problems += (replace(problem, line=None) for problem in self._faults(part, name))
            self._ciphertexts.add_document(part.value, name, None)

    def build(self, folder: Path) -> bytes:
        stage, sealed = self._stage, self._boundary.sealed
        # Without a PATH it cannot run git for a remote base.
        env = {"PATH": os.devnull} if sealed else {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
        try:
            only = stage.folder if sealed else None
            return run_builder("kustomize", ["build", "."], stage.place(folder), env, self._name, only=only)
        except BuildError as error:
            raise refusal(self._name, f"kustomize failed: {self._explain(stage.unstaged(str(error)))}") from None

    def _parts(self, text: str, name: str) -> Iterator[Part]:
        """Bad YAML is reported at its own line, which kustomize does not give."""
        for part in parts(text):
            if isinstance(part, Part):
                yield part
            else:
                self.problems.append(Problem(name, part.line, part.cause))

    def _settings(self, text: str, name: str, folder: Path, boundary: Boundary) -> None:
        """Follows the references of a kustomization, or of the settings of its plugins."""
        for part in self._parts(text, name):
            lines = Lines(part)
            for steps, field, reference in _strings(part.value, (), ""):
                try:
                    self._reference(field, reference, name, folder, boundary)
                except InputError as error:
                    self.problems += (_placed(problem, name, lines.of(steps)) for problem in error.problems)

    def _reference(self, field: str, reference: str, name: str, folder: Path, boundary: Boundary) -> None:
        if field == "literals":
            self._secrets.add(reference.split("=", 1)[-1].strip("\"'"))
        elif field == "patch" or (field in _MAY_BE_INLINE and re.search(r"\A\{|\n", reference.strip())):
            if field in _PLUGINS:
                self._settings(reference, name, folder, boundary)
            elif found := [p for part in parts(reference) if isinstance(part, Part) for p in self._faults(part, name)]:
                raise InputError(replace(problem, line=None) for problem in found)
        elif reference and _names_a_file(field):
            reference = reference.split("=", 1)[-1] if field == "files" else reference
            self._references.add(reference)
            if _REMOTE.match(reference):
                if boundary.sealed:
                    raise refusal(
                        name, "a remote resource is not part of the commit; copy it in or make it a submodule"
                    )
            elif self._stage.holds(folder, reference):
                # kustomize drops each `..` with the step before it, and only then follows links.
                self._local(field, Path(os.path.normpath(folder / reference)), folder, boundary)
            else:
                raise refusal(name, "the path is absolute or leaves the repository")

    def _local(self, field: str, path: Path, folder: Path, boundary: Boundary) -> None:
        boundary = boundary.reaching(path)
        real, name = self._stage.add(path, boundary), boundary.name(path)
        if boundary.files.is_dir(real):
            self.add_folder(real, boundary)
            if field in _PLUGINS and not self.problems:
                self._settings(decode(self.build(real), name), name, folder, boundary)
            return
        self._files[path] = real
        if field in _PLUGINS:
            self._settings(boundary.text(path), name, folder, boundary)
        elif field in ("envs", "env"):
            lines = boundary.contents(path).decode(errors="replace").splitlines()
            self._secrets.update(line.split("=", 1)[-1] for line in lines)
            if (values := self._ciphertexts.add_env_file(boundary.contents(path), name)) is not None:
                self._stage.place(real).write_bytes(values)
        elif field == "files":
            self._ciphertexts.add_file(boundary.contents(path), name)
        elif real not in self._seen:
            self._seen.add(real)
            text = self.origins.texts[name] = boundary.text(path)
            for part in self._parts(text, name):
                self.problems += self._faults(part, name)
                self._ciphertexts.add_document(part.value, name, part.line)

    def _faults(self, part: Part, name: str) -> Iterator[Problem]:
        """Also notes the values that an error must not repeat."""
        self._secrets.update(scalars([dig(part.value, "data"), dig(part.value, "stringData")]))
        return structure_problems(part, name)

    def _explain(self, errors: str) -> str:
        if "must specify --enable-helm" in errors:
            return "Nova renders the charts in helmCharts, but not those of a generator; list them there"
        top = str(self._boundary.top)
        for inside, written in self._brought_in.items():
            errors = errors.replace(inside, written)
        # kustomize tries each resource as a file and as a folder, and reports both failures.
        errors = re.sub(
            r"(?s)accumulation err='(.*)': must build at directory: .* file is not directory", r"\1", errors
        )
        errors = re.sub(r"accumulating resources: accumulation err='.*?': (?=recursed|couldn|cycle)", "", errors)
        errors = re.sub(r"(?:recursed accumulation of|couldn't make target for) path '(.*?)'", r"in \1", errors)
        errors = re.sub(r'unknown field "(\w+)"', r"unknown field \1", errors)
        said = safe_complaint(errors, self._secrets, lambda text: text in self._references or text.startswith(top))
        return said.replace(top + "/", "").replace(top, ".")


def _names_a_file(field: str) -> bool:
    return field in _RESOURCES or field in _FILES or field in _MAY_BE_INLINE


def _placed(problem: Problem, name: str, line: int) -> Problem:
    """A fault with no line of its own is shown at the reference that led to it."""
    if problem.line is not None:
        return problem
    return Problem(name, line, problem.cause if problem.file == name else f"{problem.file}: {problem.cause}")


def _strings(value: Any, steps: Steps, field: str) -> Iterator[tuple[Steps, str, str]]:
    """Each string with its field's name, folded because kustomize ignores case there."""
    if isinstance(value, str):
        yield steps, field, value
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _strings(item, (*steps, index), field)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key.casefold() not in _NOT_FILES and not re.search(r"(?i)fieldspecs?$|^replicas$", key):
                yield from _strings(item, (*steps, key), key.casefold())
