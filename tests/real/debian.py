"""Debian's programs, unpacked into the user's cache and never installed."""

import os
import shutil
import subprocess
from pathlib import Path

from platformdirs import user_cache_path

CACHE = user_cache_path("nova") / "real"
NODE_TOOLS = "buildah conntrack containerd containernetworking-plugins debootstrap iproute2 iptables jq runc"
# The chart's flags need at least etcd 3.5, which conda-forge and Debian 12 lack.
_ETCD_SUITE = "trixie"


def output(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def mirror():
    """The one that this machine's apt uses."""
    if given := os.environ.get("NOVA_DEBIAN_MIRROR"):
        return given
    targets = output("apt-get", "indextargets", "--no-release-info", "--format=$(REPO_URI)").split()
    return next((url for url in targets if url.rstrip("/").endswith("/debian")), None)


def node_tools():
    """A folder to lay over /usr, with these programs and the libraries that this machine lacks for them."""

    def fetch(apt, folder):
        apt("install", "--download-only", "--reinstall", "--no-install-recommends", "--yes", *NODE_TOOLS.split())

    usr = _unpacked("tools", _this_suite(), fetch)
    for program in ("iptables", "ip6tables"):
        for suffix in ("", "-save", "-restore"):
            if not (link := usr / "sbin" / f"{program}{suffix}").is_symlink():
                link.symlink_to("xtables-nft-multi")
    return usr


def etcd_programs():
    def fetch(apt, folder):
        apt("download", "etcd-server", "etcd-client", cwd=folder)

    return _unpacked("etcd", _ETCD_SUITE, fetch) / "bin"


def _this_suite():
    return output("sh", "-c", ". /etc/os-release; echo $VERSION_CODENAME").strip()


def _unpacked(name, suite, fetch):
    usr, work = CACHE / name, CACHE / f"{name}.partial"
    if usr.exists():
        return usr
    print(f"Unpacking Debian's {name} (once)", flush=True)
    shutil.rmtree(work, ignore_errors=True)
    for folder in ("lists/partial", "debs/partial", "root"):
        (work / folder).mkdir(parents=True)
    keys = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
    (work / "sources.list").write_text(f"deb [signed-by={keys}] {mirror()} {suite} main\n")
    settings = {
        "Dir::Etc::SourceList": work / "sources.list",
        "Dir::Etc::SourceParts": "-",
        "Dir::State::Lists": work / "lists",
        "Dir::Cache": work,
        "Dir::Cache::Archives": work / "debs",
        "APT::Sandbox::User": "root",
        "Debug::NoLocking": "true",
    }

    def apt(*arguments, **options):
        output("apt-get", *(f"-o={key}={value}" for key, value in settings.items()), *arguments, **options)

    apt("update")
    fetch(apt, work / "debs")
    for package in (work / "debs").glob("*.deb"):
        output("dpkg-deb", "--extract", package, work / "root")
    for merged in ("bin", "sbin", "lib"):
        if (work / "root" / merged).is_dir():
            output("cp", "-a", "--no-clobber", work / "root" / merged, work / "root/usr")
    (work / "root/usr").rename(usr)
    shutil.rmtree(work)
    return usr
