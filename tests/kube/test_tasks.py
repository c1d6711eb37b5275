"""What keeps a long-lived program's loop turning."""

import gc
from types import SimpleNamespace

from nova_kube import tasks


def test_what_survives_a_slow_collection_is_spared_until_a_day_has_passed(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(tasks, "time", SimpleNamespace(monotonic=lambda: clock.now))
    collector = tasks._SparingCollector()

    def collect(seconds):
        collector("start", {"generation": 2})
        clock.now += seconds
        collector("stop", {"generation": 2})
        return gc.get_freeze_count() > 0

    gc.unfreeze()
    assert [collect(0.01), collect(1), collect(0.01), collect(24 * 3600)] == [False, True, True, False]
