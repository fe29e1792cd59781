"""Run a parameter sweep through DVC's experiment queue."""

import re
import shutil


def test_queued_sweep_on_external_directory_can_be_compared(project, tmp_path):
    external_directory = tmp_path / "my photos"
    shutil.move(project / "images", external_directory)
    with project.edit_params() as params:
        params["datasets"]["digits"]["path"] = str(external_directory)
    project.run_dvc_repro()
    project.commit()

    sweep_options = ["-S", "runs.mlp.optimizer.lr=0.01,0.0000001", "-S", "++runs.mlp.seed=range(2,4)"]
    project.run("dvc", "exp", "run", "--queue", "--name", "sweep", *sweep_options, "evaluate@mlp")
    log = project.run("dvc", "exp", "run", "--run-all")
    assert log.count("Running stage 'train@mlp'") == 4
    assert "Running stage 'preprocess" not in log

    output = project.run("pixelproof", "compare", "HEAD", "sweep-*", "--runs", "mlp")
    assert len(re.findall(r"2 seeds\)  ", output)) == 2
    assert re.search(r"seeds\) +-[6-9]\d\.\d\d ", output)  # The tiny learning rate loses at least 60 points.
