"""Readers for the supported data set layouts.

Every reader returns a `Collection`: the images, each with its label and, if the source gives them, its split and group.
`detect.read_source` selects the reader. The package uses these terms:

- source: An entry of `datasets` in params.yaml, and the files at its `path`.
- root: That `path` if it is a directory, or else its parent.
- name of a file: Its path relative to the root, with forward slashes, as in "train/cat/1.jpg".
- item: The name, label, split and group of one image.
- pixel table: A CSV or TSV file with one image per row and one pixel value per column.
- label table: A file whose rows refer to image files and give their labels, splits or groups.
- role: What a table's column contains: the file, the label, the split or the group.
- reference: The text of a cell in a label table's file column.
- held-out split: The validation or the test split.
"""

from pixelproof.core.project import add_project_modules

add_project_modules(__path__, __name__)
