"""Apply the examples of docs/architecture.md to a project."""

import re

from projects import REPOSITORY

MANUAL = (REPOSITORY / "docs/architecture.md").read_text()


def apply_manual_section(project, heading, manual=MANUAL):
    """Make the edits of the section's code blocks. Each block's first line is a comment with a path and an action."""
    section = re.search(rf"^## {heading}\n(.*?)^## ", manual, re.M | re.S)[1]
    blocks = re.findall(r"```\w+\n# (\S+): ([^\n]*)\n(.*?)```", section, re.S)
    assert blocks
    for path, action, code in blocks:
        if action == "a new file":
            (project / path).write_text(code)
        elif action == "at the end":
            project.append(path, "\n" + code)
        elif match := re.fullmatch(r"under (\w+)", action):
            section_line = re.search(rf"^{match[1]}:.*\n", (project / path).read_text(), re.M)[0]
            project.replace(path, section_line, section_line + code)
        else:
            old_code = re.fullmatch(r"in place of `(.*)`", action)[1]
            old_line = re.search(rf"^ *{re.escape(old_code)}\n", (project / path).read_text(), re.M)[0]
            project.replace(path, old_line, code)
