"""PNG figures, and the previews that the report embeds. This package reads saved results and never imports torch.

A preview is a JSON object with metadata and thumbnails, from which the report is built without the images or models.
"""
