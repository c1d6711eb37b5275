"""Gathers the values that must not reach an archive, from wherever users put them."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from nova_schemas.kinds import NOVA_GROUPS
from nova_schemas.objects import SECRET, Key, Obj, maps_at
from nova_schemas.scrubber import Scrubber, decoded
from novactl.diagnostics.summaries import PRIVATE_FIELDS


@dataclass
class KnownValues:
    secrets: set[str] = field(default_factory=set)
    settings: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)

    def learn(self, key: Key, obj: Obj) -> None:
        self.names.update(key)
        if key.group_kind == SECRET:
            self.secrets.update(form for value in _strings(obj.get("data")) for form in decoded(value))
            self.secrets.update(_strings(obj.get("stringData")))
        elif key.group_kind == ("", "ConfigMap"):
            self.settings.update(_strings(obj.get("data")))
        for node in _maps(obj):
            self.settings.update(text for variable in maps_at(node, "env") for text in _strings(variable.get("value")))
            for name in PRIVATE_FIELDS & node.keys() if key.group in NOVA_GROUPS else ():
                # An override of a Secret's data is written in base64.
                self.settings.update(form for value in _strings(node[name]) for form in decoded(value))

    def scrubber(self) -> Scrubber:
        return Scrubber(self.secrets, self.settings, self.names)


def _maps(value: Any) -> Iterator[Obj]:
    waiting = [value]
    while waiting:
        if isinstance(node := waiting.pop(), dict):
            yield node
            waiting.extend(node.values())
        elif isinstance(node, list):
            waiting.extend(node)


def _strings(value: Any) -> Iterator[str]:
    for node in _maps({"": value}):
        for inner in node.values():
            yield from (text for text in (inner if isinstance(inner, list) else [inner]) if isinstance(text, str))
