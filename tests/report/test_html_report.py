"""The HTML report of a built project, opened in Chromium."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from sklearn.metrics import confusion_matrix

from pixelproof.comparison.significance import compare_accuracies
from pixelproof.formats.predictions import Predictions
from projects import save_image

CHROMIUM_PATH = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM_PATH, reason="chromium is not on PATH; .ci/run installs Debian's")

MOBILE_WIDTH = 360
DESKTOP_WIDTH = 1280
# HTML, Markdown, spreadsheets, matplotlib, pandas or DVC could misinterpret each of these.
SPECIAL_CLASS_NAMES = [
    "<img src=x onerror=alert(1)>",
    "=1+1",
    "$x$ & $y^$",
    "a.b",
    "a",
    "007",
    "NA",
    "猫",
    "a|b",
    "very long " * 12 + "name",
]


@contextmanager
def open_report(project, viewport_width):
    """Yield the page with all sections expanded.

    Afterward, assert that there was no other request, console message, broken image or horizontal overflow.
    """
    url = (project / "reports/index.html").as_uri()
    events = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM_PATH)
        page = browser.new_page(viewport={"width": viewport_width, "height": 800})
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", events.append)
        page.goto(url)
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        yield page
        assert page.evaluate("[...document.images].every(image => image.naturalWidth)")
        assert page.evaluate("document.documentElement.scrollWidth") == viewport_width
        assert events == [url]
        browser.close()


def read_table_rows(page, selector):
    """Return the text of each cell in each body row of the table that `selector` matches."""
    return page.locator(f"{selector} tbody tr").evaluate_all(
        "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    )


def write_noise_images(directory, class_names, tested_class_count):
    """Write four training images for each class, and one test image for the first `tested_class_count` classes."""
    generator = np.random.default_rng(len(class_names))
    for class_index, class_name in enumerate(class_names):
        splits = ["train"] * 4
        if class_index < tested_class_count:
            splits.append("test")
        for index, split in enumerate(splits):
            pixels = generator.integers(256, size=(8, 8, 3), dtype=np.uint8)
            save_image(directory / split / class_name / f"<b>{index}.png", pixels)


@pytest.mark.parametrize("viewport_width", [MOBILE_WIDTH, DESKTOP_WIDTH])
def test_report_tables_match_saved_results(built, viewport_width):
    with open_report(built, viewport_width) as page:
        leaderboard_rows = read_table_rows(page, ".leaderboard")
        class_rows = read_table_rows(page, ".per-class")
        matrix_rows = {run_name: read_table_rows(page, f"#run-{run_name} .matrix") for run_name in ("mlp", "cnn")}

    assert {run_name for run_name, *_ in leaderboard_rows} == {"mlp", "cnn"}
    for rank, (run_name, accuracy, _, _, loss, *_) in enumerate(leaderboard_rows):
        metrics = built.read_json(f"reports/metrics/{run_name}.json")
        assert accuracy == f"{metrics['accuracy']:.2%}"
        assert loss == f"{metrics['loss']:.4f}"

        class_accuracies = built.read_json(f"reports/per_class/{run_name}.json")
        expected_cells = {class_name: f"{fraction:.1%}" for class_name, fraction in class_accuracies.items()}
        assert {class_name: cells[rank] for class_name, _, *cells in class_rows} == expected_cells

        predictions = Predictions.load(built / f"reports/predictions/{run_name}.csv")
        matrix = [[int(cell) for cell in cells] for _, *cells in matrix_rows[run_name]]
        assert matrix == confusion_matrix(predictions.actual, predictions.predicted).tolist()

    markdown_report = (built / "reports/summary.md").read_text()
    for row in leaderboard_rows + class_rows:
        assert f"| {' | '.join(row)} |" in markdown_report


def test_report_compares_with_best_run_by_paired_test(built):
    with open_report(built, DESKTOP_WIDTH) as page:
        comparisons = {run_name: text for run_name, _, _, text, *_ in read_table_rows(page, ".leaderboard")}
    best_name, other_name = comparisons
    best_correct = Predictions.load(built / f"reports/predictions/{best_name}.csv").correct
    other_correct = Predictions.load(built / f"reports/predictions/{other_name}.csv").correct
    p_value = compare_accuracies(best_correct[None], other_correct[None], np.arange(len(best_correct))).p_value
    expected_verdict = "worse" if p_value < 0.05 else "tie"
    assert comparisons == {best_name: "best", other_name: f"{expected_verdict}, p = {p_value:.2g}"}


def test_report_handles_2_and_200_classes_with_special_names(unbuilt):
    write_noise_images(unbuilt / "two", SPECIAL_CLASS_NAMES[:2], tested_class_count=2)
    many_class_names = [*SPECIAL_CLASS_NAMES, *(f"class {index}" for index in range(190))]
    write_noise_images(unbuilt / "many", many_class_names, tested_class_count=199)
    with unbuilt.edit_params() as params:
        params["datasets"] = {name: {"path": name} for name in ("two", "many")}
        params["runs"] = {
            name: {"dataset": name, "network": "mlp", "epochs": 1, "threads": 1} for name in ("two", "many")
        }
    unbuilt.run_dvc_repro()

    assert set(SPECIAL_CLASS_NAMES) < unbuilt.read_json("reports/per_class/many.json").keys()
    assert "nan" not in unbuilt.run("dvc", "metrics", "show").lower().split()
    assert r"| \<img src=x onerror=alert(1)\> |" in (unbuilt / "reports/summary.md").read_text()
    with open_report(unbuilt, MOBILE_WIDTH) as page:
        shown_class_names = [class_name for class_name, *_ in read_table_rows(page, "#data-many .per-class")]
        assert sorted(shown_class_names) == sorted(many_class_names)
        assert len(read_table_rows(page, "#data-many .confusions")) == 25
        assert len(read_table_rows(page, "#data-two .matrix")) == 2
        assert page.locator("figcaption b, img[src=x]").count() == 0
