import base64
import random
import zlib

import pytest

from nova_schemas.bundle import ENTRIES, Entry
from nova_schemas.objects import Key
from nova_schemas.packed import Pieces, Unreadable, in_pieces
from nova_schemas.report import RUNNING, Running


def entry(name, text="a,\nb"):
    return Entry(Key("default", name, "ConfigMap"), {"data": {"text": text}}, text)


def test_unchanged_items_are_not_decoded_again():
    before = ENTRIES.unpack_changes(ENTRIES.pack([entry("same"), entry("edited"), entry("gone")]), {})
    packed = ENTRIES.pack([entry("edited", "new"), entry("same")])
    after = list(ENTRIES.unpack_changes(packed, before).values())
    assert after == ENTRIES.unpack(packed) == [entry("edited", "new"), entry("same")]
    assert after[1] is next(iter(before.values()))
    assert ENTRIES.unpack_changes(ENTRIES.pack([]), before) == {}


@pytest.mark.parametrize("data", [b"", zlib.compress(b""), zlib.compress(b"{}"), zlib.compress(b"[]")[:-1], b"plain"])
@pytest.mark.parametrize("read", [ENTRIES.unpack, lambda text: ENTRIES.unpack_changes(text, {})])
def test_damage_is_never_an_empty_list(read, data):
    with pytest.raises(Unreadable, match="damaged"):
        read(f"1:{base64.b64encode(data).decode()}")


def test_the_pieces_of_a_long_list_join_in_any_order_and_one_alone_is_unreadable():
    rng = random.Random(0)
    copies = [Running(Key("shop", f"app-{n}", "ConfigMap"), "v1", rng.randbytes(16).hex()) for n in range(40_000)]
    parts, other = in_pieces(RUNNING.pack(copies)), in_pieces(RUNNING.pack(copies[1:]))
    assert len(parts) > 1 and max(map(len, parts)) < 510_000
    with pytest.raises(Unreadable):
        RUNNING.unpack(parts[0])
    pieces = Pieces()
    for part in (other[0], *reversed(parts[1:])):
        pieces.add(part)
        assert pieces.whole is None
    pieces.add(parts[0])
    assert RUNNING.unpack(pieces.whole) == copies
