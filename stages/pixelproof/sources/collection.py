"""The types that every reader returns, and helpers for the names that they contain."""

import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from pixelproof.formats.preprocessing import Pixels, Shape
from pixelproof.images.workers import ImageFile


class Item(NamedTuple):
    """The metadata of one image.

    `split` is "train", "validation", "test", or None if the source gives no split. Images with the same `group` are
    related, such as the scans of one patient, and a generated split keeps them together.
    """

    name: str
    label: str
    split: str | None = None
    group: str | None = None


@dataclass
class SourceSummary:
    """A description of where the labels, splits and groups came from, and of what was skipped.

    The fields contain phrases that `__str__` inserts into sentences. The preprocess stage prints and stores the result.
    """

    labels: str
    splits: str = ""
    groups: str = ""
    skipped: list[str] = field(default_factory=list)

    def record_skipped(self, names: list[str], reason: str) -> None:
        """Record that `names` were skipped because of `reason`. Do nothing if `names` is empty."""
        if names:
            self.skipped.append(f"{format_names(names)} ({reason})")

    def __str__(self) -> str:
        sentences = [f"Labels from {self.labels}.", f"Splits {self.splits}."]
        if self.groups:
            sentences.append(f"Groups from {self.groups}.")
        if self.skipped:
            sentences.append(f"Skipped: {'; '.join(self.skipped)}.")
        return normalize_text(" ".join(sentences))


@dataclass(frozen=True)
class Collection:
    """The items of a data set, with lazy access to their images.

    Exactly one of `files` and `arrays` is set. Each call of it iterates over the images in the order of `items`.

    Attributes:
        files: Yields one encoded image per item, as a path or as bytes.
        arrays: Yields uint8 arrays of shape (batch_size, *shape).
        shape: The (channels, height, width) of every image. It is set together with `arrays`.
        numbered_classes: The format's own names for the labels "0", "1" and so on, if it has any.
    """

    items: list[Item]
    summary: SourceSummary
    files: Callable[[], Iterable[ImageFile]] | None = None
    arrays: Callable[[], Iterable[Pixels]] | None = None
    shape: Shape | None = None
    numbered_classes: list[str] = field(default_factory=list)


def format_names(names: Iterable[str], max_count: int = 3) -> str:
    """Join the first `max_count` distinct `names` and count the others, as in "a, b, c and 2 more"."""
    distinct_names = list(dict.fromkeys(names))
    text = ", ".join(distinct_names[:max_count])
    if len(distinct_names) > max_count:
        text += f" and {len(distinct_names) - max_count:,} more"
    return text


def normalize_text(text: str) -> str:
    """Return `text` in Unicode normal form C, with "?" in place of each byte that could not be decoded.

    In file names, macOS stores "é" as two code points, and other systems store it as one.
    """
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.encode(errors="replace").decode())
