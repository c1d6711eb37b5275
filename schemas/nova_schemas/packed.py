"""Large lists travel inside hub objects as versioned, compressed JSON: `<format>:<base64 of zlib>`.

Each item has a line to itself, so that a reader can skip those that it already has.
"""

import base64
import contextlib
import hashlib
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from nova_schemas.objects import Key

T = TypeVar("T")
FORMAT = "1"
_LARGEST = 256 * 2**20
_SEPARATOR = b",\n"
# etcd takes 1.5 MiB for the whole object, and a Cluster's status has other lists too.
_PIECE, _LONGEST_PIECE = "1p", 500_000
_PIECE_HEAD = re.compile(rf"{_PIECE}:(\w{{16}}):(\d{{1,2}})/(\d{{1,2}}):")


class Unreadable(ValueError):
    """Packed data that is damaged, or from a later release. It never counts as an empty list."""


class PackedList(Generic[T]):
    def __init__(self, item: type[T]) -> None:
        self._item: Any = item

    @cached_property
    def _one(self) -> TypeAdapter[T]:
        return TypeAdapter(self._item)

    @cached_property
    def _many(self) -> TypeAdapter[list[T]]:
        item = self._item
        return TypeAdapter(list[item])  # type: ignore[valid-type]

    def encode(self, item: T) -> bytes:
        return self._one.dump_json(item, exclude_defaults=True)

    def pack(self, items: list[T]) -> str:
        return self.pack_encoded([self.encode(item) for item in items])

    @staticmethod
    def pack_encoded(items: list[bytes]) -> str:
        text = b"[" + _SEPARATOR.join(items) + b"]"
        return f"{FORMAT}:{base64.b64encode(zlib.compress(text, 3)).decode()}"

    def unpack(self, text: str) -> list[T]:
        with _inflated(text) as listed:
            return self._many.validate_json(listed)

    def unpack_changes(self, text: str, known: Mapping[bytes, T]) -> dict[bytes, T]:
        """The items by fingerprint. Those in `known`, an earlier result, are the very same objects."""
        with _inflated(text) as listed:
            return {mark: known.get(mark) or self._one.validate_json(line) for mark, line in _lines(listed).items()}

    def salvage(self, text: str, known: Mapping[bytes, T], check: Callable[[T], T]) -> tuple[dict[bytes, T], int]:
        """The same, with `check` applied to new items. Damaged ones are left out, and counted."""
        with _inflated(text) as listed:
            lines = _lines(listed)
        items = {}
        for mark, line in lines.items():
            try:
                items[mark] = known.get(mark) or check(self._one.validate_json(line))
            except ValueError:
                continue
        return items, len(lines) - len(items)


def lines_of(text: str) -> list[bytes]:
    """The items of a packed list, as they were encoded."""
    with _inflated(text) as listed:
        return listed[1:-1].split(_SEPARATOR)


def in_pieces(text: str) -> list[str]:
    """A short list stays as it is. To a release that knows no pieces, one is unreadable, and never the whole list."""
    if len(text) <= _LONGEST_PIECE:
        return [text]
    starts, mark = range(0, len(text), _LONGEST_PIECE), _mark(text)
    return [f"{_PIECE}:{mark}:{n}/{len(starts)}:{text[at : at + _LONGEST_PIECE]}" for n, at in enumerate(starts)]


def is_piece(text: str) -> bool:
    return _PIECE_HEAD.match(text) is not None


class Pieces:
    """Joins what `in_pieces` made, in any order. A piece of another list starts afresh."""

    def __init__(self) -> None:
        self.whole: str | None = None
        self._of: tuple[str, int] | None = None
        self._parts: dict[int, str] = {}

    def add(self, text: str) -> None:
        if not (head := _PIECE_HEAD.match(text)):
            raise Unreadable("it is no piece of a list")
        mark, number, count = head[1], int(head[2]), int(head[3])
        if self._of != (mark, count):
            self.whole, self._of, self._parts = None, (mark, count), {}
        self._parts[number] = text[head.end() :]
        if self.whole is None and self._parts.keys() >= set(range(count)):
            joined = "".join(self._parts[number] for number in range(count))
            self.whole = joined if _mark(joined) == mark else f"{FORMAT}:"


def _mark(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _lines(listed: bytes) -> dict[bytes, bytes]:
    if not (listed.startswith(b"[") and listed.endswith(b"]")):
        raise ValueError
    return {hashlib.sha256(line).digest(): line for line in listed[1:-1].split(_SEPARATOR) if line}


@contextlib.contextmanager
def _inflated(text: str) -> Iterator[bytes]:
    version, _, body = text.partition(":")
    if version != FORMAT:
        raise Unreadable(f"its format is {version[:10]!r}, and this release reads format {FORMAT}")
    try:
        inflater = zlib.decompressobj()
        listed = inflater.decompress(base64.b64decode(body), _LARGEST)
        if not inflater.eof:
            raise ValueError
        yield listed
    except (ValueError, zlib.error):
        # A validation error would quote the data, which may be a Secret.
        raise Unreadable("it is damaged") from None


KEYS = PackedList(Key)
