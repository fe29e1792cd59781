"""Your own settings of a run. Do not import torch here, because every command reads these settings."""

from pixelproof.params import Settings


class CustomRunSettings(Settings):
    """A field of this class is a key of each run in params.yaml, and an attribute of `run` in the loop and the loss."""
