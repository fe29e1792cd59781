"""Parse labels from file names such as cat.12.jpg."""

import posixpath
import re
import string

from pixelproof.sources.collection import normalize_text
from pixelproof.sources.split_names import find_split_in_name

# The label precedes the number, as in cat.12, "cat (12)" and cat12, or follows it, as in 12_cat.
NUMBERED_STEM_PATTERN = re.compile(r"(.+?)[ ._-]+\(?\d+\)?|(\D+)\d+|\d+[ ._-]+(\D+)")
CAMERA_PREFIX_PATTERN = re.compile(
    r"(img|dsc\w?|image|photo|pic|pxl|dji|gopr|scan|frame|screenshot|whatsapp|\d{4})(?![a-z])", re.IGNORECASE
)
MIN_MEAN_CLASS_SIZE = 3


def parse_labels_from_names(image_names: list[str], *, skip_plausibility_check: bool) -> dict[str, str]:
    """Return the label of each of `image_names` whose stem is a label and a number, such as cat.12.jpg.

    If the labels do not look like class names, return an empty dictionary, unless `skip_plausibility_check` is true.
    """
    labels = {}
    for name in image_names:
        stem = posixpath.splitext(posixpath.basename(name))[0]
        if match := NUMBERED_STEM_PATTERN.fullmatch(stem):
            # Each alternative of the pattern has one capturing group, and `lastindex` is the one that matched.
            labels[name] = normalize_text(match[match.lastindex or 0])
    if skip_plausibility_check or _is_plausible_labeling(list(labels.values())):
        return labels
    return {}


def _is_plausible_labeling(labels: list[str]) -> bool:
    """Return whether `labels`, one per image, look like classes rather than series, camera prefixes or splits."""
    classes = set(labels)
    # Names such as clip1 and clip2 form a numbered series. The ten digits are the exception.
    is_series = len({name.rstrip(string.digits) for name in classes}) < 2 and classes != set(string.digits)
    if is_series or len(labels) < MIN_MEAN_CLASS_SIZE * len(classes):
        return False
    return not any(CAMERA_PREFIX_PATTERN.match(name) or find_split_in_name(name) for name in classes)
