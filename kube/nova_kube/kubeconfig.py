"""Kubeconfigs with a fixed token or certificate, which need none of the Kubernetes library's second of importing."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from nova_schemas.objects import Obj, map_at, maps_at

_CLUSTER_FIELDS = {"server", "certificate-authority", "certificate-authority-data", "tls-server-name", "proxy-url"}
_USER_FIELDS = {"token", "client-certificate", "client-certificate-data", "client-key", "client-key-data"}


@dataclass(frozen=True)
class PlainContext:
    """Certificates and keys are in PEM."""

    server: str
    authority: bytes | None = None
    server_name: str | None = None
    proxy: str | None = None
    token: str | None = field(default=None, repr=False)
    certificate: bytes | None = None
    key: bytes | None = field(default=None, repr=False)
    extensions: Obj = field(default_factory=dict)

    def as_kubeconfig(self, name: str) -> str:
        return kubeconfig_of({name: self})

    def _entries(self) -> dict[str, Obj]:
        cluster = {
            "server": self.server,
            "certificate-authority-data": _encoded(self.authority),
            "tls-server-name": self.server_name,
            "proxy-url": self.proxy,
        }
        user = {
            "token": self.token,
            "client-certificate-data": _encoded(self.certificate),
            "client-key-data": _encoded(self.key),
        }
        parts = {"cluster": cluster, "user": user}
        return {part: {key: value for key, value in fields.items() if value} for part, fields in parts.items()}


def kubeconfig_of(contexts: Mapping[str, PlainContext]) -> str:
    """The first context is current. It is JSON, because YAML readers disagree about names such as `y` and `1e3`."""
    config: Obj = {"apiVersion": "v1", "kind": "Config", "current-context": next(iter(contexts))}
    for name, context in contexts.items():
        extensions = [{"name": title, "extension": value} for title, value in context.extensions.items()]
        link = {"cluster": name, "user": name} | ({"extensions": extensions} if extensions else {})
        for part, entry in ({"context": link} | context._entries()).items():
            config.setdefault(f"{part}s", []).append({"name": name, part: entry})
    return orjson.dumps(config, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()


def plain_context(text: str | bytes, context: str | None = None, folder: Path = Path()) -> PlainContext | None:
    """None if the context is faulty, or uses anything more, such as a plugin. Relative paths start at `folder`."""
    try:
        config = _parsed(text)
        chosen = _entry(config, "context", context or config["current-context"])
        cluster, user = _entry(config, "cluster", chosen["cluster"]), _entry(config, "user", chosen["user"])
        if cluster.keys() - _CLUSTER_FIELDS - {"extensions"} or user.keys() - _USER_FIELDS:
            return None
        if not all(isinstance(value, str) for name, value in (cluster | user).items() if name != "extensions"):
            return None
        return PlainContext(
            cluster["server"].rstrip("/"),
            _pem(cluster, "certificate-authority", folder),
            cluster.get("tls-server-name"),
            cluster.get("proxy-url"),
            user.get("token"),
            _pem(user, "client-certificate", folder),
            _pem(user, "client-key", folder),
            {entry["name"]: entry["extension"] for entry in maps_at(chosen, "extensions")},
        )
    except (ValueError, KeyError, TypeError, OSError):
        return None


def _parsed(text: str | bytes) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            return YAML(typ="safe", pure=True).load(text)
        except YAMLError:
            return None


def _entry(config: Obj, kind: str, name: str) -> Obj:
    (found,) = (entry for entry in maps_at(config, f"{kind}s") if entry.get("name") == name)
    return map_at(found, kind)


def _pem(entry: Obj, name: str, folder: Path) -> bytes | None:
    if data := entry.get(f"{name}-data"):
        return base64.b64decode(data)
    return folder.joinpath(entry[name]).read_bytes() if entry.get(name) else None


def _encoded(pem: bytes | None) -> str | None:
    return base64.b64encode(pem).decode() if pem else None
