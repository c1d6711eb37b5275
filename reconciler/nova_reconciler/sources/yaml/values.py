"""Builds one document's values straight from the parser's events: quick, and able to stop at a limit."""

from sys import intern
from typing import Any

import orjson
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import (
    AliasEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
    StreamEndEvent,
)
from ruamel.yaml.reader import ReaderError

from nova_reconciler.sources.yaml.events import events
from nova_reconciler.sources.yaml.scalars import NUMBER_STARTS, TAG, WORDS, as_key, as_value, plain, tagged

MAX_BYTES = 64 * 2**20
MAX_DEPTH = 200
MAX_EXPANSION = 100
TOO_DEEP = f"the nesting is over {MAX_DEPTH} levels deep"

_OPEN = object()


class YamlError(ValueError):
    """Text that cannot be read. The cause quotes none of it, since it may be a Secret."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")
        self.line = line
        self.cause = cause


class Builder:
    """Reads the documents of one file, which share an allowance for what their aliases add."""

    def __init__(self) -> None:
        self._file_allowance = MAX_BYTES

    def build(self, text: str, first_line: int) -> tuple[Any, int]:
        """The value of the only document in the text, and the line on which it starts."""
        self._anchors: dict[str, Any] = {}
        self._measured: dict[int, tuple[int, int, Any]] = {}
        self._allowance = (MAX_EXPANSION - 1) * len(text)
        self._next = events(text).__next__
        try:
            self._next()
            if type(self._next()) is StreamEndEvent:
                return None, first_line
            event: Any = self._next()
            value = self._value(event, 1)
            self._next()
            if type(extra := self._next()) is not StreamEndEvent:
                raise _at(extra, "a document must start with --- on a line of its own")
        except YamlError as error:
            raise YamlError(first_line + error.line, error.cause) from None
        except MarkedYAMLError as error:
            raise _syntax_error(error, text, first_line) from None
        except ReaderError as error:
            line = first_line + text.encode().count(b"\n", 0, error.position)
            raise YamlError(line, f"bad YAML: {error.reason}") from None
        # Aliases share their anchor's value, which a caller that edits one of them would not expect.
        return orjson.loads(orjson.dumps(value)) if self._measured else value, first_line + event.start_mark.line

    def _value(self, event: Any, depth: int) -> Any:
        value = self._node(event, depth)
        try:
            return as_value(value)
        except ValueError as error:
            raise _at(event, str(error)) from None

    def _node(self, event: Any, depth: int) -> Any:
        kind, anchor = type(event), event.anchor
        if kind is AliasEvent:
            return self._alias(event, depth)
        if anchor:
            self._anchors[anchor] = _OPEN
        if kind is ScalarEvent:
            value = _scalar(event)
        elif depth > MAX_DEPTH:
            raise _at(event, TOO_DEEP)
        elif kind is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            assert kind is SequenceStartEvent
            value = []
            while type(item := self._next()) is not SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if anchor and self._anchors[anchor] is _OPEN:
            self._anchors[anchor] = value
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        take = self._next
        # Most scalars are plain words, so both halves of a pair try that first, without a call.
        # Manifests repeat their keys, so sharing them saves memory.
        while (kind := type(event := take())) is not MappingEndEvent:
            if (
                kind is not ScalarEvent
                or event.ctag
                or event.anchor
                or (key := intern(event.value)) in WORDS
                or key < "A"
            ):
                if _is_merge(event):
                    self._merge(mapping, take(), depth)
                    continue
                key = self._key(event, depth)
            kind = type(event := take())
            if kind is MappingStartEvent and not event.anchor and depth <= MAX_DEPTH:
                mapping[key] = self._mapping(depth + 1)
            elif (
                kind is not ScalarEvent
                or event.ctag
                or event.anchor
                or (text := event.value) in WORDS
                or text[0] in NUMBER_STARTS
            ):
                mapping[key] = self._value(event, depth)
            else:
                mapping[key] = text
        return mapping

    def _key(self, event: Any, depth: int) -> str:
        value = self._node(event, depth)
        try:
            return as_key(value)
        except ValueError as error:
            raise _at(event, str(error)) from None

    def _merge(self, mapping: dict[str, Any], event: Any, depth: int) -> None:
        """To kubectl a merge also replaces the keys written above it."""
        merged = self._node(event, depth)
        for source in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise _at(event, "<< merges only a map or a list of maps")
            mapping.update(source)

    def _alias(self, event: Any, depth: int) -> Any:
        if event.anchor not in self._anchors:
            raise _at(event, "this *alias has no &anchor above it in its document; quote text that starts with *")
        value = self._anchors[event.anchor]
        if value is _OPEN:
            raise _at(event, "this *alias is inside its own &anchor")
        size, height = self._measure(value)
        self._allowance -= size
        if self._allowance < 0:
            raise _at(event, f"aliases expand the document over {MAX_EXPANSION} times")
        self._file_allowance -= size
        if self._file_allowance < 0:
            raise _at(event, "aliases expand the file over 64 MiB")
        if depth + height - 1 > MAX_DEPTH:
            raise _at(event, TOO_DEEP)
        return value

    def _measure(self, value: Any) -> tuple[int, int]:
        """About how many characters the value takes when written out, and its levels. Shared parts are walked once."""
        if not isinstance(value, dict | list):
            return len(str(value)) + 2, 0
        if id(value) not in self._measured:
            parts = [self._measure(part) for part in ([*value, *value.values()] if isinstance(value, dict) else value)]
            height = 1 + max((height for _, height in parts), default=0)
            # Holding the value keeps its id from being reused.
            self._measured[id(value)] = 2 + sum(size for size, _ in parts), height, value
        return self._measured[id(value)][:2]


def _is_merge(event: Any) -> bool:
    return type(event) is ScalarEvent and event.value == "<<" and (event.implicit[0] or event.tag == TAG + "merge")


def _scalar(event: Any) -> Any:
    if not event.ctag:
        return event.value if event.style else plain(event.value)
    try:
        return tagged(event.tag, event.value)
    except ValueError as error:
        raise _at(event, str(error)) from None


def _at(event: Any, cause: str) -> YamlError:
    return YamlError(event.start_mark.line, cause)


def _syntax_error(error: MarkedYAMLError, text: str, first_line: int) -> YamlError:
    lines = text.removesuffix("\n").split("\n")
    row = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    cause = f"bad YAML: {error.problem}"
    if error.context_mark and error.context_mark.line < row:
        if error.context == "while scanning a simple key":
            row = error.context_mark.line
        else:
            cause += f" ({error.context} that starts on line {first_line + error.context_mark.line})"
    if lines[row].lstrip(" ").startswith("\t"):
        cause += "; indent with spaces, not tabs"
    elif lines[row].startswith("```"):
        cause += "; remove the Markdown fence"
    elif any(line.lstrip().startswith(("//", "/*")) for line in lines[: row + 1]):
        cause += "; neither YAML nor JSON has comments that start with a slash"
    elif any("\xa0" in line for line in lines[max(row - 1, 0) : row + 1]):
        cause += "; this line or the one above has a no-break space"
    elif any(line.startswith("<<<<<<< ") for line in lines):
        cause += "; the file has an unresolved merge conflict"
    elif "flow" in str(error.context) and "?" in lines[row]:
        cause += "; between brackets, quote a value that has a ?"
    return YamlError(first_line + row, cause)
