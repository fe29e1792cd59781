"""The order, concurrency and failure handling of the scheduler, with functions instead of stage processes."""

import io
import os
import sys
import threading
import time

import pytest

from pixelproof.errors import InputError
from pixelproof.params import Params
from pixelproof.pipeline.graph import Node
from pixelproof.pipeline.scheduler import Scheduler

PARAMS = "runs: {wide: {dataset: data, network: mlp, arithmetic: native, threads: 8}}"


def build_node(name, *parent_names):
    return Node(name, ["command"], ".", [], [], list(parent_names), {}, {}, [], False, False, False)


@pytest.fixture
def output_stream():
    return io.StringIO()


@pytest.fixture
def scheduler(tmp_path, monkeypatch, output_stream):
    """A scheduler with two cores."""
    monkeypatch.setattr("pixelproof.pipeline.scheduler.count_usable_cores", lambda: 2)
    (tmp_path / "params.yaml").write_text(PARAMS)
    return Scheduler(Params(tmp_path / "params.yaml"), None, output_stream)


def record_events(scheduler, nodes):
    events = []

    def run_stage(node):
        events.append(f"start {node.name}")
        time.sleep(0.05)
        events.append(f"end {node.name}")

    scheduler.run_stages(nodes, run_stage)
    return events


def test_scheduler_runs_independent_stages_concurrently(scheduler):
    barrier = threading.Barrier(2, timeout=10)
    scheduler.run_stages([build_node("a"), build_node("b")], lambda node: barrier.wait())


def test_scheduler_starts_stage_after_its_parents(scheduler):
    events = record_events(scheduler, [build_node("child", "parent"), build_node("parent")])
    assert events == ["start parent", "end parent", "start child", "end child"]


def test_scheduler_runs_training_first_and_reserves_its_cores(scheduler):
    events = record_events(scheduler, [build_node("other"), build_node("train@wide")])
    assert events == ["start train@wide", "end train@wide", "start other", "end other"]


def test_scheduler_stops_running_stage_when_another_fails(scheduler, output_stream, tmp_path):
    marker_path = tmp_path / "started"
    scripts = {
        "slow": f"import time; open({str(marker_path)!r}, 'w'); time.sleep(30); print('finished')",
        "failing": f"import os, time\nwhile not os.path.exists({str(marker_path)!r}): time.sleep(0.01)\nexit('cause')",
    }

    def run_stage(node):
        scheduler.run_commands(node.name, [[sys.executable, "-c", scripts[node.name]]], {"env": dict(os.environ)})

    start_time = time.monotonic()
    with pytest.raises(InputError, match="failing failed"):
        scheduler.run_stages([build_node("slow"), build_node("failing")], run_stage)
    assert time.monotonic() - start_time < 20
    assert set(output_stream.getvalue().splitlines()) == {"[slow] started", "[failing] started", "[failing] cause"}
