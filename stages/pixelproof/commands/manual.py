"""`pixelproof manual`: list the files of the manual that is installed with the library."""

from pixelproof.project_setup.template import find_data_directory


def run_manual() -> None:
    """Print the title and the path of each page."""
    data_directory = find_data_directory()
    for path in [*sorted(data_directory.glob("docs/*.md")), data_directory / "CHANGELOG.md"]:
        title = path.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        print(f"{title}\n  {path}")
