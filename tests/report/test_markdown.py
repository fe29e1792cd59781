"""Escaping and tables in Markdown."""

import pytest

from pixelproof.report.markdown import escape_text, format_table


@pytest.mark.parametrize(
    ("text", "expected"),
    [("mnist_cnn", "mnist_cnn"), ("_a_", r"\_a\_"), ("<b>*a*", r"\<b\>\*a\*"), ("two\n lines", "two lines")],
)
def test_escape_text_escapes_markup_but_not_inner_underscores(text, expected):
    assert escape_text(text) == expected


def test_format_table_escapes_cells_and_aligns_numbers_right():
    lines = format_table(["Class", "Images"], [["a|b", "1"]]).splitlines()
    assert lines == ["| Class | Images |", "|---|--:|", r"| a\|b | 1 |"]
