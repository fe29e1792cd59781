"""The recorded result of one run at one revision."""

from dataclasses import dataclass
from typing import Any

from pixelproof.formats.image_lists import ImageList
from pixelproof.formats.predictions import Predictions


@dataclass(frozen=True)
class Result:
    """A trained and evaluated run. The settings come from dvc.lock, so they are those that produced the predictions.

    Attributes:
        settings: The run's settings without the seed, and the data set's settings under the key `data`.
        inputs: The hashes of the code and of the training data by path, and the library digests by parameter name.
        source_hashes: The hashes of the files that the data set was read from.
        test_images: None for a stale result and for one of version 0.1, which stored no list of test images.
        train_images: The content of the list of training images, which is parsed only if it changed. None for a stale
            result and for one of version 0.2.0 or earlier.
        stale_stages: A line for each stale stage that the result depends on.
    """

    run_name: str
    seed: int
    settings: dict[str, Any]
    inputs: dict[str, Any]
    source_hashes: list[str]
    predictions: Predictions
    test_images: ImageList | None
    train_images: bytes | None
    stale_stages: list[str]
