"""Cache each image's features on disk by its fingerprint, so that only new images pass through the backbone."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from filelock import FileLock

from pixelproof.core import paths
from pixelproof.core.files import replace_atomically
from pixelproof.core.progress import create_progress_bar
from pixelproof.formats import tensor_file
from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.dataset import Dataset, Split
from pixelproof.formats.preprocessing import Floats, Shape
from pixelproof.runtime.environment import describe_machine
from pixelproof.runtime.torch_import import import_torch

if TYPE_CHECKING:
    from pixelproof.features.extractor import FeatureExtractor

IMAGES_PER_SHARD = 512  # A shard is one file of the cache.
# These files determine the features, so their content is part of the cache key.
EXTRACTOR_SOURCE_PATHS = [Path(__file__).with_name(name) for name in ("extractor.py", "hub.py")]

FeaturesByFingerprint = dict[int, Floats]
LocationsByFingerprint = dict[int, tuple[Split, int]]  # A location is a split and a row of it.


def load_features(
    dataset: Dataset, backbone: FrozenBackbone, get_extractor: Callable[[], "FeatureExtractor"] | None = None
) -> dict[str, Floats]:
    """Return the features of each split of `dataset`, as arrays of shape (image_count, feature_count).

    Features that are not in the cache are computed and added to it. Only in that case is torch imported and
    `get_extractor` called. Without `get_extractor`, the extractor is built from the pretrained weights of `backbone`.
    """
    shape = dataset.metadata.preparation.shape
    cache_directory = paths.FEATURE_CACHE / _compute_cache_key(backbone, shape)
    with FileLock(cache_directory / "lock"):
        features = _read_shards(cache_directory)
        uncached_images = {
            fingerprint: (split, row)
            for split in dataset.splits.values()
            for row, fingerprint in enumerate(split.fingerprints.tolist())
            if fingerprint not in features
        }
        if uncached_images:
            import_torch(spin=False)
            from pixelproof.features.extractor import FeatureExtractor

            extractor = get_extractor() if get_extractor else FeatureExtractor(backbone, shape, with_weights=True)
            features |= _extract_and_cache_features(extractor, uncached_images, cache_directory)
    return {
        name: np.stack([features[fingerprint] for fingerprint in split.fingerprints.tolist()])
        for name, split in dataset.splits.items()
    }


def build_backbone_portability_record() -> dict[str, list[Any]]:
    """Return the JSON fields that mark a result of a pretrained backbone as machine-dependent and name the machine."""
    return {
        "tied_to_machine_by": ["a pretrained backbone"],
        "environment": list(describe_machine(["timm", "scipy"]).items()),
    }


def _compute_cache_key(backbone: FrozenBackbone, shape: Shape) -> str:
    """Return a digest of everything other than the pixels that can change an image's features."""
    source_code = [path.read_bytes() for path in EXTRACTOR_SOURCE_PATHS]
    machine = describe_machine(["timm"])
    inputs = (backbone.name, backbone.expected_sha256, backbone.features, shape, machine, source_code)
    return hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]


def _extract_and_cache_features(
    extractor: "FeatureExtractor", locations: LocationsByFingerprint, cache_directory: Path
) -> FeaturesByFingerprint:
    """Return the features of the images at `locations`. Each shard is written as soon as it is complete."""
    features: FeaturesByFingerprint = {}
    with create_progress_bar("features", len(locations), "image") as progress_bar:
        for fingerprints in batched(locations, IMAGES_PER_SHARD):
            shard_locations = [locations[fingerprint] for fingerprint in fingerprints]
            images = (split.images.read_pixels(row) for split, row in shard_locations)
            shard: FeaturesByFingerprint = {}
            for fingerprint, image_features in zip(fingerprints, extractor.extract_features(images), strict=True):
                shard[fingerprint] = image_features
                progress_bar.update()
            _write_shard(cache_directory, shard)
            features |= shard
    return features


def _write_shard(cache_directory: Path, shard: FeaturesByFingerprint) -> None:
    fingerprints = list(shard)
    arrays: tensor_file.Arrays = {
        "keys": np.array(fingerprints, np.uint64),
        "features": np.stack(list(shard.values())),
    }
    with replace_atomically(cache_directory / f"{fingerprints[0]:016x}.safetensors") as temporary_path:
        tensor_file.write_arrays(temporary_path, arrays, {})


def _read_shards(cache_directory: Path) -> FeaturesByFingerprint:
    """Return all cached features. A corrupt shard is skipped, so its features are computed again."""
    features: FeaturesByFingerprint = {}
    # The pattern excludes hidden files, such as the temporary file of an interrupted write.
    for path in cache_directory.glob("[!.]*.safetensors"):
        with suppress(tensor_file.CorruptFileError):
            arrays, _ = tensor_file.read_arrays(path)
            features.update(zip(arrays["keys"].tolist(), arrays["features"], strict=True))
    return features
