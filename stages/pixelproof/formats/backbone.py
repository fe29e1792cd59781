"""The settings that select pretrained weights. Both a data set's audit and a model's architecture use them.

A backbone is a pretrained network whose classifier layer is removed or replaced. Weights are pinned if the SHA-256 of
their file is known in advance, from `PINNED_WEIGHTS` or from the `sha256` setting.
"""

import re
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from pixelproof.params import Settings


class PinnedWeights(NamedTuple):
    """A Hugging Face repository, one of its commits, and the SHA-256 of model.safetensors at that commit."""

    repository: str
    commit: str
    sha256: str


PINNED_WEIGHTS = {
    "dinov2_small": PinnedWeights(
        "timm/vit_small_patch14_dinov2.lvd142m",
        "4610ca143709d58a633b6397a74412c2c3842454",
        "04d27f3400d059fc0cfd7d17dd1909a75bf3ea8fb3eeb48b97cb99e57ee20081",
    ),
    "dinov2_base": PinnedWeights(
        "timm/vit_base_patch14_dinov2.lvd142m",
        "4685c99dabffe5affac90bd99dbffd25801ae58d",
        "55cbb5d887b336d430e649c277b85a1429e724871f9d02ac16203235886d8c7b",
    ),
    "mobilenetv3": PinnedWeights(
        "timm/mobilenetv3_large_100.ra_in1k",
        "96f46a1c52932f27492dff66c72378eb99b443a7",
        "f425af34cc1cead2b5d6211f789a1f30b94835dc32f9c0fcc5a916e4fd2dde85",
    ),
    "resnet18": PinnedWeights(
        "timm/resnet18.a1_in1k",
        "491b427b45c94c7fb0e78b5474cc919aff584bbf",
        "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612",
    ),
    "resnet50": PinnedWeights(
        "timm/resnet50.a1_in1k",
        "767268603ca0cb0bfe326fa87277f19c419566ef",
        "773525d5821de224f8f30c33377b7a795d7863e08522698200d3217d3f2a41bb",
    ),
}
_PINNED_BY_REPOSITORY = {weights.repository: weights for weights in PINNED_WEIGHTS.values()}


def _resolve_repository_name(name: str) -> str:
    """Return the Hugging Face repository for `name`, which is a key of `PINNED_WEIGHTS` or a timm model name."""
    if name.lower() in PINNED_WEIGHTS:
        return PINNED_WEIGHTS[name.lower()].repository
    if not re.fullmatch(r"(timm/)?\w+(\.[\w\-]+)?", name):
        raise ValueError(
            f"{name} is not a timm model name. Use a name from huggingface.co/timm, or one of "
            f"{', '.join(PINNED_WEIGHTS)}."
        )
    return f"timm/{name.removeprefix('timm/')}"


BackboneName = Annotated[str, AfterValidator(_resolve_repository_name)]


class Backbone(Settings):
    """A timm model on Hugging Face, with the optional hash and git revision of its weights file."""

    name: BackboneName = PINNED_WEIGHTS["dinov2_small"].repository
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")
    revision: str | None = Field(None, pattern=r"^[\w.\-]+$")

    @property
    def expected_sha256(self) -> str | None:
        """The expected SHA-256 of the weights file, or None if the weights are not pinned."""
        if self.sha256:
            return self.sha256
        pinned_weights = _PINNED_BY_REPOSITORY.get(self.name)
        return pinned_weights.sha256 if pinned_weights else None

    def get_revision(self) -> str:
        """Return `revision` if it is set, the pinned commit for built-in weights, and otherwise the main branch."""
        if self.revision:
            return self.revision
        pinned_weights = _PINNED_BY_REPOSITORY.get(self.name)
        if pinned_weights and pinned_weights.sha256 == self.expected_sha256:
            return pinned_weights.commit
        return "main"


class FrozenBackbone(Backbone):
    """A backbone that is not trained and only computes features, for a probe or an audit.

    With `features: auto`, a transformer's features are computed from its class and patch tokens. With `pooled`, and
    for all other backbones, they are the input of the backbone's classifier.
    """

    features: Literal["auto", "pooled"] = "auto"
