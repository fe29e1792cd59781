"""The `report` section of params.yaml."""

from typing import Annotated

from pydantic import Field

from pixelproof.params import Settings


class Report(Settings):
    """The title of the report, and the published accuracy (0 to 1) of each run that reproduces a published result."""

    title: str = "Results"
    published: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(default_factory=dict)
