"""`pixelproof repro` on a project with the real stages."""

import os
import re
from itertools import groupby

import pytest


def test_parallel_repro_writes_same_bytes_as_dvc(built, unbuilt):
    assert re.search(r"\[train@cnn\] .*trained in ", unbuilt.run("pixelproof", "repro", "-j", "2"))
    assert unbuilt.hash_outputs() == built.hash_outputs()
    assert (unbuilt / "dvc.lock").read_bytes() == (built / "dvc.lock").read_bytes()
    assert unbuilt.run_dvc_repro() == set()
    assert unbuilt.run_pixelproof_repro() == set()
    for path in [*unbuilt.hash_outputs(), "dvc.lock"]:
        assert str(unbuilt.root).encode() not in (unbuilt / path).read_bytes()
    assert unbuilt.read_json("reports/training/cnn.json") == {"tied_to_machine_by": [], "environment": []}


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="requires os.sched_setaffinity")
def test_repro_on_one_core_runs_stages_serially_with_same_outputs(unbuilt, tmp_path):
    with unbuilt.edit_params() as params:
        params["datasets"]["digits"]["size"] = 28  # PyTorch uses several threads only for large enough tensors.
    unbuilt.set_run("cnn", threads=2, batch_size=50, arithmetic="native")
    unbuilt.set_run("mlp", threads=2, network="fast", epochs=1)
    limited = unbuilt.copy(tmp_path / "limited")
    core = min(os.sched_getaffinity(0))
    unbuilt.run("pixelproof", "repro", "cnn", "mlp")
    output = limited.run("pixelproof", "repro", "cnn", "mlp", "-j2", preexec_fn=lambda: os.sched_setaffinity(0, {core}))
    assert limited.hash_outputs() == unbuilt.hash_outputs()
    # The lines of each stage are contiguous only if no two stages overlap.
    stage_names = [name for name, _ in groupby(re.findall(r"^\[(\S+)\]", output, re.MULTILINE))]
    assert len(stage_names) == len(set(stage_names)) == 7
