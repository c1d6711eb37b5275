"""Decides which shard holds each of a cluster's entries."""

from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from itertools import count

from nova_schemas.bundle import ENTRIES, Entry
from nova_schemas.objects import Key
from nova_schemas.report import Outcome

# Small enough that one edit is quick to send, and that bundle and report stay far below etcd's 1.5 MiB.
MOST_ENTRIES = 96
MOST_BYTES = 400_000
# That limit, less room for the report on a single object.
_LARGEST_BUNDLE = 1_540_000


def why_too_large(text: bytes) -> str | None:
    """For an encoded entry that not even a shard of its own would hold."""
    if len(text) > MOST_BYTES and (size := len(ENTRIES.pack_encoded([text]))) > _LARGEST_BUNDLE:
        return f"it packs to {size // 1000} kB, and a Schedule holds {_LARGEST_BUNDLE // 1000} kB"
    return None


@dataclass
class Shard:
    sequence: int = 0
    rewind_token: str | None = None
    entries: dict[Key, Entry] = field(default_factory=dict)
    encoded: dict[Key, bytes] = field(default_factory=dict)
    stored_bundle: str = ""
    report: str | None = None
    report_problem: str | None = None
    """Why some entries may lack an outcome."""
    is_reported: bool = False
    """The report is on this sequence."""
    outcomes: dict[Key, Outcome] = field(default_factory=dict)
    unpacked_outcomes: dict[bytes, Outcome] = field(default_factory=dict)

    def text_of(self, key: Key) -> bytes:
        if key not in self.encoded:
            self.encoded[key] = ENTRIES.encode(self.entries[key])
        return self.encoded[key]

    def has_room(self, size: int) -> bool:
        if not self.entries:
            return True
        if len(self.entries) >= MOST_ENTRIES:
            return False
        texts = self.encoded.values() if len(self.encoded) == len(self.entries) else map(self.text_of, self.entries)
        return sum(map(len, texts)) + size <= MOST_BYTES

    def bundle(self) -> str:
        return ENTRIES.pack_encoded([self.text_of(key) for key in self.entries])


class Homes:
    """The shards that hold each entry. There are two while it changes shard, or after a crash then."""

    def __init__(self, shards: Mapping[str, Shard] | None = None) -> None:
        self._names: dict[Key, tuple[str, ...]] = {}
        for name, shard in (shards or {}).items():
            self.replace(name, frozenset(), shard.entries.keys())

    def of(self, key: Key) -> tuple[str, ...]:
        return self._names.get(key, ())

    def replace(self, name: str, old: Set[Key], new: Set[Key]) -> None:
        for key in old - new:
            if others := tuple(other for other in self._names.pop(key) if other != name):
                self._names[key] = others
        for key in new - old:
            self._names[key] = (*self.of(key), name)


def reshard(
    shards: Mapping[str, Shard],
    changes: Mapping[Key, Entry | None],
    texts: Mapping[Key, bytes] | None = None,
    index: Homes | None = None,
) -> tuple[dict[str, Shard], set[str]]:
    """The shards that change, and those of them to write last, because an entry is leaving them for another.

    `texts` has the entries that are encoded already.
    """
    drafts: dict[str, Shard] = {}
    homes_of = (index or Homes(shards)).of

    def draft(name: str) -> Shard:
        if name not in drafts:
            old = shards.get(name, Shard())
            # A crash may have left an entry in its old shard too. A higher sequence would bring that one back.
            entries = {
                key: entry
                for key, entry in old.entries.items()
                if len(homes := homes_of(key)) < 2 or all(shards[home].sequence <= old.sequence for home in homes)
            }
            drafts[name] = Shard(entries=entries, encoded={k: text for k, text in old.encoded.items() if k in entries})
        return drafts[name]

    homeless: list[tuple[Entry, bytes]] = []
    losing = set()
    for key, entry in changes.items():
        homes = sorted(homes_of(key), key=lambda name: -shards[name].sequence)
        sizes = [len(shards[name].text_of(key)) for name in homes]
        for name in homes:
            draft(name).entries.pop(key, None)
            drafts[name].encoded.pop(key, None)
        if entry:
            text = texts[key] if texts else ENTRIES.encode(entry)
            if homes and (len(text) <= sizes[0] or drafts[homes[0]].has_room(len(text))):
                drafts[homes[0]].entries[key], drafts[homes[0]].encoded[key] = entry, text
            else:
                homeless.append((entry, text))
                losing.update(homes)
        elif homes[1:]:
            # The stale twin goes first, or a crash would leave only that.
            losing.add(homes[0])
    first_open = 0
    for entry, text in homeless:
        for number in count(first_open):
            name = f"shard-{number:04}"
            shard = drafts.get(name) or shards.get(name) or Shard()
            if name not in losing and shard.has_room(len(text)):
                draft(name).entries[entry.key], drafts[name].encoded[entry.key] = entry, text
                break
            if number == first_open and len(shard.entries) >= MOST_ENTRIES:
                first_open += 1
    return drafts, losing
