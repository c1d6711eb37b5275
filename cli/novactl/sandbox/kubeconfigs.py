"""Kubeconfigs with their credentials inline, so that they still work when copied or merged."""

from pathlib import Path
from typing import NamedTuple

import orjson

from nova_kube.kubeconfig import PlainContext, kubeconfig_of
from nova_reconciler.sources.yaml.codec import load_all
from novactl.sandbox.certificates import Pair
from novactl.sandbox.folder import write_private


class Access(NamedTuple):
    context: str
    server: str
    authority: bytes
    credential: Pair


def write_kubeconfig(path: Path, *accesses: Access) -> Path:
    """The first context is current."""
    contexts = {
        name: PlainContext(server, authority, certificate=certificate, key=key)
        for name, server, authority, (certificate, key) in accesses
    }
    return write_private(path, kubeconfig_of(contexts).encode())


def set_context(path: Path, context: str, source: Path | None) -> None:
    """Replaces one context of a file with the only one of `source`, or drops it. kubectl may have made it YAML."""
    config, added = load_all(path.read_text())[0], orjson.loads(source.read_bytes()) if source else {}
    for part in ("contexts", "clusters", "users"):
        config[part] = [entry for entry in config[part] if entry["name"] != context] + added.get(part, [])
    write_private(path, orjson.dumps(config, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))
