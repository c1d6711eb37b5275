"""Kustomizations and charts are built by the real programs, within the repository."""

import pytest

from nova_reconciler.sources import processes
from nova_reconciler.sources.reader import read_paths
from nova_reconciler.sources.validation.servers import Servers
from tests.reconciler.sources.helpers import config_map, names, problems, read, write
from tests.reconciler.sources.test_reader import CRD

OVERLAY = {
    "base/kustomization.yaml": "resources: [a.yaml]\n",
    "base/a.yaml": config_map("a", "${V}"),
    "apps/prod/kustomization.yaml": "namePrefix: prod-\nresources:\n- ../../base\ncomponents: [../extra]\n",
    "apps/extra/kustomization.yaml": "kind: Component\nresources: [e.yaml]\n",
    "apps/extra/e.yaml": config_map("e"),
    "apps/plain.yaml": config_map("plain"),
}
CHART = {
    "c/Chart.yaml": "apiVersion: v2\nname: shop\nversion: 1.0.0\n",
    "c/values.yaml": "value: default\n",
    "c/templates/a.yaml": config_map("{{ .Release.Name }}", "{{ .Values.value }}-{{ .Release.Namespace }}"),
    "c/templates/test.yaml": config_map("test\n  annotations: {helm.sh/hook: test}"),
    "c/crds/crd.yaml": CRD,
}
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData:\n  password: "


def test_a_nested_kustomization_is_built_and_then_substituted(tmp_path):
    documents = read(tmp_path, OVERLAY, "apps", substitute={"V": "set"})
    assert {found.key.name: found.obj["data"]["key"] for found in documents} == {
        "plain": "x",
        "prod-a": "set",
        "prod-e": "x",
    }


def test_without_a_root_an_overlay_reaches_its_base(tmp_path):
    assert names(read_paths([write(tmp_path, OVERLAY) / "apps/prod"])) == ["prod-a", "prod-e"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("resources:\n- ../base\n", "leaves the repository"),
        ("Resources:\n- link\n", "symlink leaves the repository"),
        ("resources:\n- gone.yaml\n", "gone.yaml: no such file"),
        ("resources:\n- file://{base}\n", "remote resource"),
        ("patches:\n- path: file://{base}/a.yaml\n", "remote resource"),
        ("transformers:\n- '{{kind: PatchTransformer, path: ../base/a.yaml}}'\n", "leaves the repository"),
    ],
)
def test_kustomize_reads_nothing_outside_the_root(tmp_path, text, cause):
    (write(tmp_path, OVERLAY) / "apps/link").symlink_to("../base")
    [problem] = problems(tmp_path / "apps", {"kustomization.yaml": text.format(base=tmp_path / "base")})
    assert problem.startswith("kustomization.yaml:") and cause in problem


def test_a_kustomization_may_name_files_anywhere_in_the_repository(tmp_path):
    settings = """
resources: [../base/a.yaml]
patches: [{path: ../patch.yaml}]
configMapGenerator: [{name: made, files: [../motd.txt, other=../motd.txt], options: {disableNameSuffixHash: true}}]
"""
    files = OVERLAY | {"app/kustomization.yaml": settings, "patch.yaml": config_map("a", "patched"), "motd.txt": "hi"}
    found = {document.key.name: document.obj["data"] for document in read(tmp_path, files, "app")}
    assert found == {"a": {"key": "patched"}, "made": {"motd.txt": "hi", "other": "hi"}}
    [problem] = problems(tmp_path, {"base/a.yaml": SECRET.replace("name: s", "")}, "app")
    assert "missing metadata.name" in problem and "../base/a.yaml" in problem


def test_bad_yaml_under_kustomize_is_named_at_its_line(tmp_path):
    [problem] = problems(tmp_path, OVERLAY | {"base/a.yaml": "a: 1\nb: c: d\n"}, "apps/prod")
    assert problem.startswith("base/a.yaml:2: bad YAML")


def test_a_failed_kustomization_gives_the_real_cause(tmp_path):
    [problem] = problems(tmp_path, OVERLAY | {"base/a.yaml": SECRET.replace("name: s", "")}, "apps/prod")
    assert "a.yaml" in problem and "missing metadata.name" in problem


def test_a_chart_has_its_crds_and_no_tests(tmp_path):
    documents = read(tmp_path, CHART)
    assert [(found.key.name, found.file) for found in documents] == [
        ("widgets.test.example", "c/crds/crd.yaml"),
        ("shop", "c/templates/a.yaml"),
    ]


def test_a_chart_takes_values_a_release_and_a_namespace(tmp_path):
    files = CHART | {"c/a,b.yaml": "value: first\n", "prod.yaml": "value: last\n"}
    options = {"helm_values": ("a,b.yaml", "../prod.yaml"), "helm_release": "web", "namespace": "ns"}
    found = read(tmp_path, files, "c", **options)[-1]
    assert (found.key.name, found.key.namespace, found.obj["data"]) == ("web", "ns", {"key": "last-ns"})


def test_helm_reads_nothing_outside_the_root(tmp_path):
    write(tmp_path, CHART | {"out.json": '{"required": ["outside"]}'})
    assert "leaves the repository" in problems(tmp_path / "c", {}, helm_values=("../out.json",))[0]
    assert "shop" in names(read(tmp_path / "c", {"values.schema.json": f'{{"$ref": "file://{tmp_path}/out.json"}}'}))
    (tmp_path / "c/.data").symlink_to("../out.json")
    assert problems(tmp_path / "c", {}) == [".data: the symlink leaves the repository"]


def test_a_chart_s_own_schema_is_enforced(tmp_path):
    assert "helm failed" in problems(tmp_path, CHART | {"c/values.schema.json": '{"required": ["size"]}'})[0]


@pytest.mark.parametrize(
    "files",
    [
        {"kustomization.yaml": "secretGenerator:\n- name: s\n  literals: [a=hunter2, hunter2]\n"},
        {"kustomization.yaml": "resources: [s.yaml]\n", "s.yaml": SECRET.replace("name: s", "") + "hunter2\n"},
        {"kustomization.yaml": "patches:\n- patch: 'stringData: {password: hunter2'\n"},
        {"kustomization.yaml": "secretGenerator:\n- {name: s, envs: [e]}\n", "e": b"A=hunter2\xff\n"},
        CHART | {"c/templates/s.yaml": SECRET + "*hunter2\n"},
        CHART | {"c/templates/s.yaml": SECRET + "{{ `{{hunter2}}` }}\n"},
        CHART | {"c/values.yaml": "value: hunter2\n", "c/templates/s.yaml": "{{ fail .Values.value }}"},
    ],
)
def test_a_failed_build_does_not_repeat_a_secret(tmp_path, files):
    [problem] = problems(tmp_path, files)
    assert "failed: " in problem
    assert "hunter2" not in problem and "104 117 110" not in problem


def test_a_build_that_hangs_is_ended(tmp_path, monkeypatch):
    monkeypatch.setattr(processes, "BUILD_TIMEOUT", 0.2)
    endless = "{{ range until 100000 }}{{ range until 100000 }}{{ end }}{{ end }}"
    assert problems(tmp_path, CHART | {"c/templates/a.yaml": endless}) == ["c/Chart.yaml: helm did not finish in 0.2 s"]


def test_an_error_in_an_overlays_output_is_shown_where_it_was_written(tmp_path):
    def patch(extra):
        return f"apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a}}\n{extra}\n"

    files = {
        "base/kustomization.yaml": "resources: [a.yaml]\n",
        "base/a.yaml": config_map("a") + "imutable: true\n",
        "prod/kustomization.yaml": "namePrefix: prod-\nresources: [../base]\npatches: [{path: p.yaml}]\n",
        "prod/p.yaml": patch("binaryDta: {a: b}"),
    }
    found = problems(tmp_path, files, "prod", servers=Servers())
    assert [problem.split(": ")[0] for problem in found] == ["base/a.yaml:7", "prod/p.yaml:4"]

    found = problems(tmp_path, files | {"prod/p.yaml": patch("imutable: true")}, "prod", servers=Servers())
    assert [problem.split(": ")[0] for problem in found] == ["prod/kustomization.yaml"]
