"""The `render` section of params.yaml."""

from pydantic import Field

from pixelproof.params import Settings


class Render(Settings):
    """The number of images and the number of columns in a run's prediction grid."""

    images: int = Field(40, ge=1, le=400)
    columns: int = Field(10, ge=1, le=40)
