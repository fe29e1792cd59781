"""Convert the content of model files that earlier releases wrote to the current format.

`load_model` calls this module, so all other code handles only the current format. Files are not
rewritten. A migrated model must give the same predictions as it did in the release that wrote it.

    Release   Model format   Differences from the next release
    0.1       1              See `_migrate_format_1`.
    0.2.0     2              See `_migrate_probe`.
"""

from typing import Any

import numpy as np

from pixelproof.formats.preprocessing import FULL_16_BIT_RANGE
from pixelproof.formats.tensor_file import Arrays

JsonObject = dict[str, Any]

_NEIGHBOR_COUNT_IN_0_2_0 = 5


def migrate_model(weights: Arrays, header: JsonObject) -> tuple[Arrays, JsonObject]:
    """Return the weights and the JSON header of a model file in the current format.

    `weights` is empty if only the header was read. An incomplete `header` can raise LookupError or TypeError.
    """
    if header.get("format_version") == 1:
        return weights, _migrate_format_1(header)
    if header["network"] == "probe" and "features" not in header["architecture"]:
        return _migrate_probe(weights, header)
    return weights, header


def _migrate_format_1(header: JsonObject) -> JsonObject:
    """Add the values that version 0.1 did not store, because it had only one behavior for each."""
    return header | {
        "recipe": header["recipe"] | {"arithmetic": "native"},
        "preparation": header["preparation"] | {"levels": FULL_16_BIT_RANGE},
        # Version 0.1 had no built-in probe, so a network with that name is user-defined.
        "shadows_builtin_probe": header["network"] == "probe",
    }


def _migrate_probe(weights: Arrays, header: JsonObject) -> tuple[Arrays, JsonObject]:
    """Add the feature type and the neighbor count, which a probe of version 0.2.0 did not store."""
    # That version used token features only for timm's `VisionTransformer` class, and not for its subclasses.
    features = "auto" if header["layers"][0]["kind"] == "VisionTransformer, frozen" else "pooled"
    if weights:
        neighbor_count = min(_NEIGHBOR_COUNT_IN_0_2_0, len(weights["head.memory"]))
        weights = weights | {"head.neighbor_count": np.array(neighbor_count, np.int64)}
    return weights, header | {"architecture": header["architecture"] | {"features": features}}
