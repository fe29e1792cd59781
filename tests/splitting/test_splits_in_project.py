"""How the stable split and the duplicate detection affect a project's stages and commands."""

import csv
import re

from split_datasets import write_fixed_camera_images

from projects import generate_scene, save_image


def test_relabeled_test_image_retrains_nothing_and_runs_stay_comparable(project):
    first_prediction = next(csv.DictReader((project / "reports/predictions/mlp.csv").read_text().splitlines()))
    (project / "images" / first_prediction["image"]).rename(project / "images/9/relabeled.png")
    executed_stages = project.run_pixelproof_repro()
    assert "evaluate@mlp" in executed_stages
    assert not any(stage.startswith("train") for stage in executed_stages)

    for index in range(30):
        save_image(project / f"images/{index % 10}/new{index}.png", generate_scene(index, 8)[..., 0])
    project.run_pixelproof_repro("mlp")
    comparison = " ".join(project.run("pixelproof", "compare", "HEAD", "--runs", "mlp").split())
    assert re.search("0 removed, 1 relabell?ed", comparison)
    assert "not comparable" not in comparison


def test_score_does_not_count_new_fixed_camera_subjects_as_training_images(unbuilt):
    write_fixed_camera_images(unbuilt / "camera", range(80))
    write_fixed_camera_images(unbuilt / "new", range(100, 140))
    with unbuilt.edit_params() as params:
        params["datasets"]["digits"]["path"] = "camera"
    unbuilt.run_stage_script("preprocess", "digits")
    unbuilt.run_stage_script("train", "mlp")
    output = unbuilt.run("pixelproof", "score", "models/mlp", "new")
    assert int(re.search(r"trained on (\d+) of these 40", output)[1]) <= 4
