"""Write the leaderboards as Markdown and as an offline HTML page.  Usage: python stages/report.py"""

from pixelproof.core import paths
from pixelproof.core.files import read_json, write_text
from pixelproof.core.stage import Stage, run_stage
from pixelproof.core.stage_dependencies import read_stage_definitions
from pixelproof.report.html_report import render_html_report
from pixelproof.report.leaderboard import build_leaderboards
from pixelproof.report.markdown_report import render_markdown_report
from pixelproof.report.results import load_dataset_preview, load_run_result
from pixelproof.report.settings import Report


def write_reports(stage: Stage) -> None:
    """Write summary.md and index.html for the runs and data sets in params.yaml."""
    settings = stage.settings("report", Report)
    runs = [load_run_result(name, settings.published.get(name), stage.input) for name in stage.list_names("runs")]
    dataset_previews = {name: load_dataset_preview(name, stage.input) for name in stage.list_names("datasets")}
    has_curve_fit = "fit_curve" in read_stage_definitions()
    fits = read_json(stage.input(paths.CURVE_FIT)) if has_curve_fit else {}
    fit_plot_png = stage.input(paths.CURVE_FIT_PLOT).read_bytes() if has_curve_fit else b""
    with stage.publishing():
        leaderboards = build_leaderboards(runs, dataset_previews)
        markdown_report = render_markdown_report(settings.title, leaderboards, fits)
        write_text(stage.output(paths.MARKDOWN_REPORT), markdown_report)
        html_report = render_html_report(settings.title, leaderboards, fits, fit_plot_png)
        write_text(stage.output(paths.HTML_REPORT), html_report)
    print(f"wrote {paths.MARKDOWN_REPORT} and {paths.HTML_REPORT}")


if __name__ == "__main__":
    run_stage(write_reports)
