"""The `evaluate` section of params.yaml."""

from pixelproof.params import Settings


class Evaluate(Settings):
    """The settings of the evaluate stage. `views` adds the accuracy with test-time augmentation to the metrics."""

    views: bool = False
