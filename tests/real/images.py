"""Every image that the nodes run, built here, since no registry is used.

`python -m tests.real.images` builds them into the cache. It needs the node tools on its PATH.
"""

import json
import os
import re
import shutil
import tempfile
from pathlib import Path

from nova_reconciler.binaries import binary
from nova_reconciler.charts import CONTROL_PLANE
from nova_reconciler.sources.yaml.codec import load_all
from tests.real.debian import CACHE, etcd_programs, mirror, output
from tests.released import COMMIT, ROOT

NOVA, AGENT, APP = "nova-gitops", "nova-gitops-agent", "app"
CURRENT, RELEASED = "current", COMMIT
PAUSE = "pause:1"
_BASE = re.search(r"^FROM (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[1]
(_CHART,) = load_all((CONTROL_PLANE / "values.yaml").read_text())
CONTROL_PLANE_IMAGES = [_CHART[component]["image"] for component in ("etcd", "apiserver", "controllerManager")]
_LOADER = "/lib64/ld-linux-x86-64.so.2"
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"


def archive(image):
    return CACHE / "images" / f"{re.sub('[/:]', '-', image)}.tar"


def build_all():
    (CACHE / "images").mkdir(parents=True, exist_ok=True)
    (CACHE / "policy.json").write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))
    if not _id_of(_BASE):
        _base()
    etcd, apiserver, controller_manager = CONTROL_PLANE_IMAGES
    _of_program(etcd, etcd_programs() / "etcd")
    _of_program(apiserver, binary("kube-apiserver"))
    _of_program(controller_manager, binary("kube-controller-manager"))
    _of_program(PAUSE, Path(shutil.which("sleep")), "infinity")
    _build(f"{APP}:1", Path(__file__).with_name("app"))
    _build(f"{AGENT}:{CURRENT}", ROOT, "--target=agent")
    _build(f"{NOVA}:{CURRENT}", ROOT)
    if not archive(f"{NOVA}:{RELEASED}").exists():
        with tempfile.TemporaryDirectory() as folder:
            output("git", "archive", f"--output={folder}/source.tar", RELEASED, cwd=ROOT)
            output("tar", "-xf", "source.tar", cwd=folder)
            _build(f"{NOVA}:{RELEASED}", folder)


def _buildah(*arguments):
    storage = (f"--root={CACHE / 'storage'}", "--runroot=/var/lib/buildah", "--storage-driver=overlay")
    return output("buildah", *storage, *arguments, env=os.environ | {"BUILDAH_ISOLATION": "chroot"})


def _full_name(image):
    return image if "/" in image else f"docker.io/library/{image}"


def _id_of(image):
    listed = json.loads(_buildah("images", "--json")) or []
    return next((found["id"] for found in listed if _full_name(image) in (found["names"] or ())), None)


def _build(image, context, *flags):
    print(f"Building {image}", flush=True)
    before, policy = _id_of(image), f"--signature-policy={CACHE / 'policy.json'}"
    flags = (policy, "--layers", "--pull-never", "--network=host", "--format=docker", *flags)
    _buildah("bud", *flags, f"--tag={_full_name(image)}", context)
    if before != _id_of(image) or not archive(image).exists():
        archive(image).unlink(missing_ok=True)
        (partial := archive("partial")).unlink(missing_ok=True)
        _buildah("push", policy, _full_name(image), f"docker-archive:{partial}:{_full_name(image)}")
        partial.rename(archive(image))


def _of_program(image, program, *arguments):
    """One layer: the program and its libraries."""
    if archive(image).exists():
        return
    with tempfile.TemporaryDirectory() as folder:
        root, libraries = Path(folder, "root"), {_LOADER, *re.findall(r"(/\S+) \(0x", output("ldd", program))}
        for source, name in [(program, f"usr/bin/{program.name}"), *((path, _place(path)) for path in libraries)]:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / name)
        entry = json.dumps([f"/usr/bin/{program.name}", *arguments])
        Path(folder, "Dockerfile").write_text(f"FROM scratch\nCOPY root /\nENV PATH=/usr/bin\nENTRYPOINT {entry}\n")
        _build(image, folder)


def _place(library):
    return library.lstrip("/") if library == _LOADER else f"lib/{Path(library).name}"


def _base():
    """In place of the Dockerfile's base: the same Debian and Python, with this machine's certificate authorities."""
    with tempfile.TemporaryDirectory(dir=CACHE) as folder:
        root = Path(folder, "root")
        print("Installing Debian into a folder (once)", flush=True)
        packages = "--include=ca-certificates,python3-venv,python-is-python3"
        output("debootstrap", "--variant=minbase", packages, _BASE.rpartition("-")[2], root, mirror())
        for unneeded in ("usr/share/doc/*", "usr/share/info/*", "usr/share/locale/*", "usr/share/man/*", "dev/*"):
            output("sh", "-c", f"rm -rf {unneeded}", cwd=root)
        output("sh", "-c", "rm -rf var/cache/apt/* var/lib/apt/lists/*", cwd=root)
        shutil.copy(_AUTHORITIES, root / "etc/ssl/machine.crt")
        trust = " ".join(f"{name}=/etc/ssl/machine.crt" for name in ("SSL_CERT_FILE", "PIP_CERT"))
        Path(folder, "Dockerfile").write_text(f"FROM scratch\nCOPY root /\nENV PATH=/usr/sbin:/usr/bin {trust}\n")
        _build(_BASE, folder)


if __name__ == "__main__":
    build_all()
