import pickle
from concurrent.futures import CancelledError

import pytest

from pymsocl import monitor
from pymsocl.monitor import Monitor


def test_an_inner_stage_does_not_count_for_the_outer(monkeypatch):
    monkeypatch.setattr(monitor, "perf_counter", iter([0, 1, 3, 7, 15, 31]).__next__)
    watch = Monitor(stages={"outer": 1, "inner": 1, "unused": 1})
    with watch.stage("outer"), watch.stage("inner"):
        pass
    assert watch.timings() == {"outer": 10, "inner": 4, "unused": 0, "total": 31}


def test_cancelling_reaches_the_children_but_no_other_process():
    calls = []
    watch = Monitor(lambda *report: calls.append(report))
    child = watch.child()
    child.report("seeking", 1, 2)
    watch.cancel()
    with pytest.raises(CancelledError):
        child.report("seeking", 2, 2)
    pickle.loads(pickle.dumps(watch)).report("seeking", 2, 2)
    assert calls == []


def test_a_failed_call_does_not_report_its_end():
    calls = []
    with pytest.raises(KeyError), Monitor(lambda *report: calls.append(report)):
        raise KeyError
    assert calls == []


def test_the_bar_weighs_its_stages(capsys):
    with Monitor(True, {"long": 3, "short": 1}) as watch:
        watch.skip("long", 1 / 2)
        watch.report("long", 1, 1)
    assert "long:  75%" in capsys.readouterr().err
