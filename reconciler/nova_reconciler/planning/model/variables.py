"""`${nova.cluster.name}` and `${nova.cluster.labels.KEY}`, which become each cluster's values after placement."""

import base64
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import orjson

from nova_schemas.objects import Obj, map_at

CLUSTER_NAME, LABEL_PREFIX = "nova.cluster.name", "nova.cluster.labels."
_MARK = b"${nova.cluster."
# A second dollar sign makes it text.
_VARIABLE = re.compile(r"(\$?)\$\{(nova\.cluster\.[^${}\s\"\\]{0,400})\}")


def variables_in(value: Any) -> set[str]:
    """An empty name stands for an escaped variable, which has to lose its second dollar sign."""
    text = orjson.dumps(value)
    found = _VARIABLE.findall(text.decode()) if _MARK in text else ()
    return {"" if escape else name for escape, name in found}


def variables_of(manifest: Obj) -> tuple[str, ...]:
    """Raises ValueError for a variable that no cluster could fill in."""
    found = variables_in(manifest)
    for text in _secret_texts(manifest).values():
        found |= variables_in(text)
    if not found:
        return ()
    for name in sorted(found - {"", CLUSTER_NAME}):
        if not name.startswith(LABEL_PREFIX) or name == LABEL_PREFIX:
            raise ValueError(f"${{{name}}} is no variable; write ${{{CLUSTER_NAME}}} or ${{{LABEL_PREFIX}KEY}}")
    if variables_in([manifest["kind"], *map(manifest["metadata"].get, ("name", "namespace"))]):
        raise ValueError("its name and namespace cannot hold a variable, since they say which object it is")
    return tuple(sorted(found))


def values_on(cluster: str, labels: Mapping[str, str]) -> dict[str, str]:
    return {CLUSTER_NAME: cluster, "": ""} | {LABEL_PREFIX + name: value for name, value in labels.items()}


def filled_in(text: str, values: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: found[0][1:] if found[1] else values.get(found[2], found[0]), text)


def with_values(manifest: Obj, values: Mapping[str, str]) -> Obj:
    fill = partial(filled_in, values=values)
    encoded = {
        name: base64.b64encode(fill(text).encode("latin-1")).decode() for name, text in _secret_texts(manifest).items()
    }
    fields = manifest | {"data": manifest["data"] | encoded} if encoded else manifest
    # The names of these fields stay as they are: one that became `namespace` would make it another object.
    metadata = {name: _with_strings(value, fill) for name, value in fields["metadata"].items()}
    return {name: metadata if name == "metadata" else _with_strings(value, fill) for name, value in fields.items()}


def _with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(name): _with_strings(inner, change) for name, inner in value.items()}
    if isinstance(value, list):
        return [_with_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


def _secret_texts(manifest: Obj) -> dict[str, str]:
    """A Secret's values that hold a variable. Latin-1 keeps every byte, and label values are ASCII."""
    texts = {}
    for name, value in map_at(manifest, "data").items() if manifest["kind"] == "Secret" else ():
        try:
            data = base64.b64decode(value)
        except (TypeError, ValueError):
            continue
        if _MARK in data:
            texts[name] = data.decode("latin-1")
    return texts
