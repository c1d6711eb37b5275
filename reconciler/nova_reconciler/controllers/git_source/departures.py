"""What a commit drops may only have moved to another scope. Its copies are then handed over, and never pruned."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

from nova_reconciler.controllers.git_source.siblings import Elsewhere
from nova_schemas.objects import Key


@dataclass
class Departures:
    leaving: dict[Key, str | None] = field(default_factory=dict)
    """By the key that an object had, the scope that it has moved to. None where that cannot be told yet."""
    awaited: dict[Key, str] = field(default_factory=dict)
    """Those that their new source has yet to admit, each with its name."""
    gone: set[Key] = field(default_factory=set)


class Heirs:
    def __init__(self, source: str, elsewhere: Elsewhere, admitted: Callable[[str], Collection[Key]]) -> None:
        """`elsewhere` also has what this source's own commit defines, which is how it changes inlet."""
        self._source, self._elsewhere, self._admitted = source, elsewhere, admitted
        self._names = sorted(elsewhere.defined, key=lambda name: (name != source, name))

    def of(self, key: Key) -> str | None:
        """The scope. A source that already ran such an object, as production does beside staging, is no heir."""
        return next((self._scope(name) for name in self._definers(key) if not self._has_admitted(name, key)), None)

    def sort(self, dropped: Collection[Key], earlier: Mapping[Key, str | None]) -> Departures:
        """One that left `earlier` stays its heir's for as long as that defines it, and then follows its definition."""
        found = Departures()
        for key in {*dropped, *earlier}:
            definers = self._definers(key)
            scopes, before = [self._scope(name) for name in definers], earlier.get(key)
            heir = before if before in scopes else self.of(key)
            if heir is None and scopes and before not in (None, key.scope):
                # It has moved on before its copies were handed over, so having admitted it does not rule a source out.
                heir = scopes[0]
            if heir is None and not self._elsewhere.unknown:
                found.gone.add(key)
                continue
            found.leaving[key] = heir
            names = [name for name in definers if self._scope(name) == heir]
            if names and self._source not in names and not any(self._has_admitted(name, key) for name in names):
                found.awaited[key] = names[0]
        return found

    def _scope(self, name: str) -> str:
        return name if name in self._elsewhere.direct else ""

    def _definers(self, key: Key) -> list[str]:
        plain, defined = key.plain, self._elsewhere.defined
        return [name for name in self._names if plain in defined[name] and self._scope(name) != key.scope]

    def _has_admitted(self, name: str, key: Key) -> bool:
        return name != self._source and key.plain in self._admitted(name)
