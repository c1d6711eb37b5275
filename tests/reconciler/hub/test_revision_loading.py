"""Many syncs ask for one revision at the same moment."""

import asyncio
import time
from types import SimpleNamespace

from nova_reconciler.hub.revisions import Revisions
from nova_schemas.objects import Key


async def test_a_revision_is_parsed_once_however_many_ask(monkeypatch):
    revisions, reads = Revisions(), []

    def read(_objects, _scope, name):
        reads.append(name)
        time.sleep(0.01)  # Long enough for the others to ask.
        return SimpleNamespace(name=name), {}

    monkeypatch.setattr(revisions, "_read", read)
    source = SimpleNamespace(item=SimpleNamespace(key=Key("", "shop", "GitSource")), status={"revision": "abc"})
    loaded = await asyncio.gather(*(revisions.load(source, SimpleNamespace(objects={})) for _ in range(10)))
    assert reads == ["abc"] and all(revision is loaded[0] for revision in loaded)
