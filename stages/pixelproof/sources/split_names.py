"""Recognize a split in the name of a file, directory, array or column. A returned split is one of `SPLITS`."""

import re
from functools import lru_cache

SPLITS = ("train", "validation", "test")
# Each named group is one of SPLITS.
_SPLIT_NAME_PATTERN = re.compile(
    r"(?:(?P<train>train(?:ing|val)?)"
    r"|(?P<validation>val(?:id(?:ation|ate)?)?|dev|eval(?:uation)?)"
    r"|(?P<test>test(?:ing)?|holdout))"
    r"(?:set|data(?:set)?|im(?:age|g)s?|labels?|split|list)?"
)
_MNIST_TEST_NAME = "t10k"


@lru_cache(maxsize=4096)
def parse_split_name(name: str) -> str | None:
    """Return the split if `name` as a whole denotes one, as "Test" and "training_set" do."""
    simplified_name = re.sub(r"[\W_]", "", name.lower()).replace(_MNIST_TEST_NAME, "test")
    match = _SPLIT_NAME_PATTERN.fullmatch(simplified_name)
    return match.lastgroup if match else None


@lru_cache(maxsize=4096)
def find_split_in_name(name: str) -> str | None:
    """Return the split that a word of `name` denotes, as in "seg_train", "trainLabels" or "val2017".

    A name with both train and validation, such as "train_val", is "train". Any other combination gives None.
    """
    words = split_into_words(name.replace(_MNIST_TEST_NAME, "test"))
    splits = {parse_split_name(word) for word in words} - {None}
    if splits == {"train", "validation"}:
        return "train"
    return splits.pop() if len(splits) == 1 else None


def find_split_in_path(path: str) -> str | None:
    """Return the split of the last component of `path` that names one. `path` uses forward slashes."""
    for component in reversed(path.split("/")):
        if split := find_split_in_name(component):
            return split
    return None


def split_into_words(name: str) -> list[str]:
    """Return the ASCII words of `name` in lower case. Words end at other characters and at camel case boundaries."""
    return [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
