"""Finds where a field of kustomize's output was written, among its resources and patches."""

from collections import defaultdict
from functools import cached_property
from itertools import combinations

from nova_reconciler.sources.yaml.lines import Lines
from nova_reconciler.sources.yaml.stream import Part, parts
from nova_schemas.field_path import Steps, get_path
from nova_schemas.objects import Obj, dig


class Origins:
    def __init__(self) -> None:
        self.texts: dict[str, str] = {}
        """By file. They are parsed only if there is an error to place."""

    @cached_property
    def _written(self) -> dict[tuple[str, str], list[tuple[str, Part]]]:
        written = defaultdict(list)
        for file, text in self.texts.items():
            for part in (part for part in parts(text) if isinstance(part, Part)):
                written[str(dig(part.value, "kind")), str(dig(part.value, "metadata", "name"))].append((file, part))
        return written

    def of(self, obj: Obj, steps: Steps) -> tuple[str, int] | None:
        """The file and line, if exactly one place gives that object's field this value."""
        if not steps or (value := get_path(obj, steps)) is None:
            return None
        # An overlay may have added a prefix or a suffix.
        words = str(dig(obj, "metadata", "name"))[:253].split("-")
        names = {"-".join(words[start:end]) for start, end in combinations(range(len(words) + 1), 2)}
        for some in ({"-".join(words)}, names):
            namesakes = [found for name in some for found in self._written.get((str(obj.get("kind")), name), ())]
            if places := [(file, part) for file, part in namesakes if get_path(part.value, steps) == value]:
                file, part = places[0]
                return None if places[1:] else (file, Lines(part).of(steps))
        return None
