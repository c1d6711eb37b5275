"""Hides secrets in free text, such as logs and servers' complaints: those known by value, and those known by shape."""

import base64
import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from nova_schemas.text import HIDDEN

# Shorter values would match inside ordinary words, so they are hidden only where they stand alone.
_ANYWHERE, _ALONE = 8, 4
_TOKEN_INSIDE = re.compile(r"[\w+/.~-]{12,}")
_SENSITIVE = r"(?:passw(?:or)?d|passphrase|secret|token|credentials?|(?:api|access|private)[_-]?key|key-data)"
# The last group of each is what is hidden.
_SHAPES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?s)(-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(?:-----END [A-Z ]*PRIVATE KEY-----|\Z))",
        r"://([^\s/\"]*)@",
        r"://[^\s?\"]{1,2048}\?([^\s\"]+)",
        r"(?i)\b(?:bearer|basic) ([\w+/=.~-]{12,})",
        r"(?<![a-z0-9])[a-z0-9]{6}\.([a-z0-9]{16})(?![a-z0-9])",
        r"\b((?:eyJ|ya29\.|k8s-aws-v1\.)[\w.-]+)",
        r"(?:Bearer |(?i:signature=|assertion=)|--token )([^\s&'\"]+)",
        r"\b((?:AKIA|ASIA)[A-Z0-9]{16}|(?:gh[opsur]_|github_pat_|glpat-|xox[abps]-)[\w-]{16,})",
        rf"(?i){_SENSITIVE}\\?[\"']?(?:=|: ?| = )(\\\".*?\\\"|\"(?:\\.|[^\"\\])*\"|'[^'\n]*'|[^\s,\"']+)",
        r"(?:Invalid|Unsupported|Duplicate) value: (\"(?:\\.|[^\"\\])*\"|[^\n]*)",
    )
]


class Scrubber:
    def __init__(self, secrets: Iterable[str], settings: Iterable[str] = (), public: Collection[str] = ()) -> None:
        """`settings` may be secret, as an env value may. `public` are names, which are shown in any case."""
        parts = {part for secret in secrets for part in _parts(secret)}.difference(public)
        long = {value for value in parts.union(settings) if len(value) >= _ANYWHERE and value not in public}
        self._by_start: dict[str, list[str]] = defaultdict(list)
        for spelt in {spelling for value in long for spelling in _spellings(value)}:
            self._by_start[spelt[:_ANYWHERE]].append(spelt)
        short = sorted(re.escape(part) for part in parts if _ALONE <= len(part) < _ANYWHERE)
        self._shapes = [*_SHAPES, *([re.compile(rf"(?<!\w)({'|'.join(short)})(?!\w)")] if short else [])]

    def text(self, text: str) -> str:
        # Every match is found before any is replaced, so that hiding one cannot break up another.
        spans = [found.span(1) for shape in self._shapes for found in shape.finditer(text)]
        for start in range(len(text) - _ANYWHERE + 1):
            for value in self._by_start.get(text[start : start + _ANYWHERE], ()):
                if text.startswith(value, start):
                    spans.append((start, start + len(value)))
        pieces: list[str] = []
        done = 0
        for start, end in sorted(spans):
            if start > done or not pieces:
                pieces += [text[done:start], HIDDEN]
            done = max(done, end)
        return "".join(pieces) + text[done:]

    def data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {name: self.data(inner) for name, inner in value.items()}
        if isinstance(value, list | tuple):
            return [self.data(inner) for inner in value]
        return self.text(value) if isinstance(value, str) else value


def decoded(value: str) -> Iterator[str]:
    """A value of a Secret's `data`, as stored and as used."""
    yield value
    with contextlib.suppress(ValueError):
        yield base64.b64decode(value).decode(errors="replace")


def _parts(secret: str) -> Iterator[str]:
    """A Secret often holds a whole file, of which a log repeats one line or one token."""
    yield secret.strip()
    yield from (line.strip() for line in secret.splitlines() if len(line.strip()) >= _ANYWHERE)
    yield from _TOKEN_INSIDE.findall(secret)
    yield from (found[1].strip("\\\"'") for shape in _SHAPES for found in shape.finditer(secret))
    yield from re.findall(r"://[^\s/:@]*:([^\s/]+)@", secret)


def _spellings(value: str) -> set[str]:
    raw = value.encode(errors="replace")
    return {value, json.dumps(value)[1:-1], repr(value)[1:-1], quote(raw, safe=""), base64.b64encode(raw).decode()}
