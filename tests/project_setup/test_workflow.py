"""The CI workflow that `pixelproof init` writes."""

import re
import shutil

import pytest

from projects import REPOSITORY


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH; .ci/run installs it")
def test_workflow_passes_actionlint_and_uses_make_targets(built):
    built.run("actionlint", ".github/workflows/pixelproof.yml")
    built.run("actionlint", REPOSITORY / ".github/workflows/portability.yml")
    steps = re.findall(r"run: make (?:--silent )?(\w+)", (built / ".github/workflows/pixelproof.yml").read_text())
    assert steps == ["install", "check", "summary", "verify"]
    assert all(f"\n{step}:" in (REPOSITORY / "Makefile").read_text() for step in steps)
