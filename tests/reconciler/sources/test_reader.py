"""Files as people save them, and every way in which they are refused."""

import io
import json
import os
import subprocess
import sys

import pytest

from nova_reconciler.sources.errors import InputError
from nova_reconciler.sources.forking import LEAST_SHARE
from nova_reconciler.sources.reader import ReadOptions, read_paths
from nova_reconciler.sources.yaml.codec import dump_all, load_all
from tests.reconciler.sources.helpers import config_map, names, problems, read, write

CLEAN = config_map("a", "é😀") + "---\n" + config_map("b", "|\n    two\n    lines")
OBJECTS = load_all(CLEAN)
LIST = {"apiVersion": "v1", "kind": "List", "items": OBJECTS}
SERVER_SET = "metadata:\n  uid: u\n  resourceVersion: '1'\n  generation: 2\n  creationTimestamp:\n  managedFields: []\n"
SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bom": "\ufeff" + CLEAN,
    "joined files with boms": "\ufeff" + CLEAN.replace("---\n", "---\n\ufeff"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 without a bom": CLEAN.encode("utf-16-le"),
    "empty documents": f"---\n# note\n--- # more\n\n---\n{CLEAN}---\n---",
    "directive": f"%YAML 1.1\n---\n{CLEAN}...\n",
    "other yaml": f"replicas: 3\n---\n- a\n---\ntext\n---\n{CLEAN}",
    "no last newline": CLEAN.rstrip(),
    "twice": f"{CLEAN}---\n{CLEAN}",
    "kubectl get": CLEAN.replace("metadata:\n", SERVER_SET),
    "list": dump_all([LIST]),
    "nested list": dump_all([LIST | {"items": [LIST]}]),
    "bare list": json.dumps(OBJECTS),
    "json list": json.dumps(LIST, indent="\t"),
    "json stream": "".join(map(json.dumps, OBJECTS)),
    "json documents": "\n---\n".join(map(json.dumps, OBJECTS)),
}
POLICY = "apiVersion: policy.elotl.co/v1alpha1\nkind: SchedulePolicy\nmetadata: {name: p}\nspec:\n"
DEPLOYMENT = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: d}\nspec:\n"
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: "
CRD = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.test.example}
spec:
  group: test.example
  scope: Cluster
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            required: [size, mode]
            properties:
              size: {type: integer, minimum: 1}
              mode: {type: string, enum: [a, b], default: a}
              note: {type: string, nullable: true, pattern: '^\\p{L}+$'}
              port: {x-kubernetes-int-or-string: true}
              free: {type: object, x-kubernetes-preserve-unknown-fields: true}
"""
WIDGET = "apiVersion: test.example/v1\nkind: Widget\nmetadata: {name: w, namespace: n1}\nspec:\n"


@pytest.mark.parametrize("form", SAVED)
def test_files_as_people_save_them_give_the_same_objects(tmp_path, form):
    expected = [obj | {"metadata": obj["metadata"] | {"namespace": "default"}} for obj in OBJECTS]
    assert [document.obj for document in read(tmp_path, SAVED[form])] == expected


def test_documents_and_list_items_know_their_file_and_line(tmp_path):
    documents = read(tmp_path, {"x/a.yml": "# note\n" + config_map("c") + "---\n" + SAVED["list"]})
    assert [(document.file, document.line) for document in documents] == [("x/a.yml", line) for line in (2, 12, 18)]


def test_a_folder_is_read_recursively_without_hidden_folders_or_other_files(tmp_path):
    files = {"a.yaml": "a", "x/y/b.yml": "b", "c.json": "c", ".git/d.yaml": "d", "e.txt": "e"}
    assert names(read(tmp_path, {file: config_map(name) for file, name in files.items()})) == ["a", "b", "c"]


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode("utf-16"))))
    assert [(found.file, found.key.name) for found in read_paths(["-"])] == [("<stdin>", "a"), ("<stdin>", "b")]


def test_dates_and_status_are_kept_and_aliases_share_nothing(tmp_path):
    [document] = read(tmp_path, config_map("a", "2020-10-24") + "x: &x {a: [1]}\nstatus: *x\n", servers=None)
    assert document.obj["data"] == {"key": "2020-10-24"}
    assert document.obj["status"] == {"a": [1]}
    assert document.obj["status"]["a"] is not document.obj["x"]["a"]


def test_scopes_decide_namespaces(tmp_path):
    def thing(api_version, kind, namespace=""):
        return f"---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: a, namespace: {namespace}}}}}\n"

    text = thing("v1", "Namespace", "x") + thing("o.io/v1", "Known", "x") + thing("o.io/v1", "Unknown")
    text += thing("v1", "Secret", "own") + f"---\n{WIDGET}  size: 1\n---\n{CRD}"
    documents = read(tmp_path, text, namespace="shop", scopes={("o.io", "Known"): False})
    assert [found.obj["metadata"].get("namespace") for found in documents] == [None, None, "shop", "own", None, None]


def test_substitution_is_textual_once_and_only_for_given_names(tmp_path):
    text = config_map("a", '"${A} ${B} $A ${C}"') + "flag: ${D}\nquoted: '${D}'\n"
    [document] = read(tmp_path, text, substitute={"A": "${B}", "B": "b", "D": "yes"}, servers=None)
    assert document.obj["data"]["key"] == "${B} b $A ${C}"
    assert (document.obj["flag"], document.obj["quoted"]) == (True, "yes")


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
CONTAINER = (
    "  template:\n    spec:\n      containers:\n      - resources:\n          limits:\n            memory: 1GB\n"
)
SPLIT = "  spreadConstraints:\n    percentageSplit:\n    - topologyValue: a\n      percentage: 1\n      percent: 1\n"
FAULTS = [
    ("a: 1\nb: [\n", 2, "bad YAML"),
    ("a: [b:c]\nb: [http://d?e]\n", 2, "quote a value that has a ?"),
    ('a: ["\\ufdd0", b:c]\n', 1, "unexpected ':'"),
    (DEPLOYMENT + "  x: [a:b]\n  replicas: []\n", 6, "not a list"),
    ("a:\n\tb: 1\n", 2, "not tabs"),
    ("a: 1\nb: \x01\n", 2, "control characters"),
    ('{"a": 1,\n "b": "x" "c"}', 2, "bad JSON"),
    (b"a: 1\nb: caf\xe9\n", 2, "save the file as UTF-8"),
    ("version https://git-lfs.github.com/spec/v1\n", 1, "LFS"),
    ("[" * 201 + "]" * 201, 1, "over 200"),
    ('{"a":' * 201 + "1" + "}" * 201, 1, "over 200"),
    ('{"a":' * 100_000, 1, "over 200"),
    ("a: &a " + "[" * 150 + "]" * 150 + "\nb: " + "[" * 60 + "*a" + "]" * 60, 2, "over 200"),
    (BOMB, 6, "over 100 times"),
    ("kind: Pod\nmetadata: {name: a}\n", 1, "apiVersion is missing"),
    ("apiVersion: v1\nkind: Pod\n", 1, "metadata.name is missing"),
    ("apiVersion: v1\nkind: List\nitems:\n- 3\n", 4, "must be an object"),
    (config_map("a").replace("name", "generateName"), 4, "generateName makes a new object"),
    (DEPLOYMENT.replace("Deployment", "deployment"), 2, "case-sensitive"),
    (config_map("123"), 4, "must be a string"),
    (config_map("../a"), 4, "cannot be"),
    (config_map("a\n  labels:\n    v: 1.0"), 6, "metadata.labels.v must be a string, not a number"),
    (config_map("a\n  annotations: [a]"), 5, "must be a map"),
    (config_map("a\n  annotations:\n    nova.elotl.co/drift: heal"), 6, "Heal or Report"),
    (config_map("a\n  annotations:\n    nova.elotl.co/spread-onto: a::Split"), 6, "a,b::Duplicate"),
    (DEPLOYMENT + "  replicas: -1\n", 5, "spec.replicas must be 0 or more"),
    (DEPLOYMENT + "  replicas: '2'\n", 5, "not a string"),
    (DEPLOYMENT + CONTAINER, 10, "'1GB' is not a quantity"),
    (POLICY + "  clusterSelecter: {}\n", 5, "did you mean clusterSelector?"),
    (POLICY + "  orderedClusterSelecter: {}\n", 5, "did you mean orderedClusterSelector?"),
    (POLICY + SPLIT, 9, "percentageSplit[0].percent is not a known field; did you mean percentage?"),
    (POLICY + "  moveStateful: 'true'\n", 5, "must be true or false"),
    (POLICY + "  driftMode: Fix\n", 5, "must be 'Heal' or 'Report'"),
    (POLICY + "  groupBy:\n    labelKey: ${KEY}\n", 6, "--set KEY=VALUE"),
    (POLICY + "  values: [${ONE}]\n", 5, "${ONE} was given no value"),
    (POLICY.replace("SchedulePolicy", "SchedulingPolicy"), 2, "did you mean SchedulePolicy?"),
    (POLICY.replace("v1alpha1", "v1"), 1, "must be policy.elotl.co/v1alpha1"),
    (config_map("a") + "---\n" + config_map("a", "z"), 8, "also defined, differently, at in.yaml:1"),
    (f"{WIDGET}  size: 0\n---\n{CRD}", 5, "spec.size is below the minimum of 1"),
    (f"{WIDGET}  mode: b\n---\n{CRD}", 4, "spec.size is missing"),
    (f"{WIDGET}  size: 1\n  mod: b\n---\n{CRD}", 6, "did you mean mode?"),
    (f"{WIDGET}  size: 1\n  port: true\n---\n{CRD}", 6, "a whole number or a string"),
    (f"{WIDGET.replace('/v1', '/v2')}---\n{CRD}", 1, "serves v1, not v2"),
]


@pytest.mark.parametrize(("text", "line", "cause"), FAULTS, ids=[cause for _, _, cause in FAULTS])
def test_a_fault_is_named_at_its_line(tmp_path, text, line, cause):
    # These Deployments are only as whole as their fault needs.
    [problem] = problems(tmp_path, text, **({"servers": None} if isinstance(text, str) and DEPLOYMENT in text else {}))
    assert problem.startswith(f"in.yaml:{line}: ")
    assert cause in problem


def test_custom_resources_may_use_defaults_nulls_and_either_type(tmp_path):
    text = f"{WIDGET}  size: 1\n  mode:\n  note:\n  port: 80%\n  free: {{any: 1}}\n---\n{CRD}"
    assert read(tmp_path, text)[0].obj["spec"]["mode"] is None


def test_a_snapshot_and_the_deepest_allowed_nesting_pass(tmp_path):
    text = "apiVersion: nova.elotl.co/v1alpha1\nkind: Snapshot\nmetadata: {name: s}\nx: " + "[" * 199 + "]" * 199
    assert names(read(tmp_path, text)) == ["s"]


def test_all_faults_come_at_once(tmp_path):
    found = problems(tmp_path, {"a.yaml": "a: [\n---\n" + POLICY + "  x: 1\n  z: 2\n", "b.yaml": config_map("1")})
    assert [problem.split(": ")[0] for problem in found] == ["a.yaml:1", "a.yaml:7", "a.yaml:8", "b.yaml:4"]


@pytest.mark.parametrize("value", ["*hunter2", "!!int hunter2", '"hunter2', "hunter2: x", "[${hunter2}]", "@hunter2"])
def test_errors_never_repeat_a_secret(tmp_path, value):
    assert "hunter2" not in "".join(problems(tmp_path, f"{SECRET}{value}\n"))


def test_a_file_over_64_mib_is_refused(tmp_path):
    os.truncate(write(tmp_path, {"big.yaml": ""}) / "big.yaml", 64 * 2**20 + 1)
    assert problems(tmp_path, {}) == ["big.yaml: the file is over 64 MiB"]


def test_a_missing_or_outside_path_is_an_error(tmp_path):
    assert problems(tmp_path, {}, "gone") == ["gone: no such file or folder"]
    assert problems(tmp_path, {}, "..") == ["..: the path leaves the repository"]
    with pytest.raises(InputError, match="no such file"):
        read_paths([tmp_path / "gone"])


@pytest.mark.parametrize(
    ("target", "cause"), [("../out.yaml", "leaves"), ("gone", "nowhere"), ("link.yaml", "cycle"), (".", "cycle")]
)
def test_bad_symlinks_are_refused(tmp_path, target, cause):
    write(tmp_path, {"out.yaml": config_map("out"), "repo/a.yaml": config_map("a")})
    (tmp_path / "repo/link.yaml").symlink_to(target)
    [problem] = problems(tmp_path / "repo", {})
    assert problem.startswith("link.yaml: the symlink") and cause in problem


def test_without_a_root_symlinks_may_reach_as_far_as_the_work_tree(tmp_path):
    write(tmp_path, {"shared/a.yaml": config_map("a"), "app/b.yaml": config_map("b")})
    (tmp_path / "app/shared").symlink_to("../shared")
    with pytest.raises(InputError, match="leaves"):
        read_paths([tmp_path / "app"])
    (tmp_path / ".git").mkdir()
    assert names(read_paths([tmp_path / "app"], ReadOptions())) == ["a", "b"]


def test_importing_the_reader_is_light():
    code = "import sys, nova_reconciler.sources.reader; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
    assert not loaded & {"git", "jsonschema", "rattler", "asyncio", "filelock"}


def test_files_that_are_parsed_side_by_side_give_the_same_objects_and_errors(tmp_path):
    files = {f"{number}.yaml": config_map(f"c{number}", "x" * (LEAST_SHARE // 2)) for number in range(8)}
    together = read(tmp_path, files, processes=3)
    assert len(together) == 8 and together == read(tmp_path, files)

    files |= {"0.yaml": files["0.yaml"] + "  key: [", "7.yaml": files["7.yaml"].replace("data:\n  key", "dta:\n  key")}
    found = problems(tmp_path, files, processes=3)
    assert [problem.partition(":")[0] for problem in found] == ["0.yaml", "7.yaml"]
    assert found == problems(tmp_path, files)
