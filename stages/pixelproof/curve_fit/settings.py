"""The `fit_curve` section of params.yaml."""

from pydantic import Field

from pixelproof.params import Settings


class CurveFit(Settings):
    """The seed and the number of the noisy points, and the step count and learning rate of gradient descent."""

    seed: int = Field(100, ge=0, lt=2**32)
    points: int = Field(100, ge=2, le=100_000)
    steps: int = Field(800, ge=1, le=1_000_000)
    lr: float = Field(0.001, gt=0)
