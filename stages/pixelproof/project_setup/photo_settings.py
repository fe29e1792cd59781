"""Choose the settings of a new project for the user's own images."""

import json
import logging
from pathlib import Path
from string import Template

from pixelproof.conversion.classes import assign_class_indices
from pixelproof.conversion.high_resolution import PHOTO_SIZE
from pixelproof.conversion.spool import find_native_size
from pixelproof.errors import InputError
from pixelproof.sources.detect import read_source
from pixelproof.sources.settings import Source

# If a data set meets both limits, training from scratch is more accurate than a probe, which is a linear classifier on
# the features of a pretrained network.
MIN_FROM_SCRATCH_IMAGE_COUNT = 20_001
MAX_FROM_SCRATCH_IMAGE_SIZE = 48  # pixels

logger = logging.getLogger(__name__)


def build_photo_params(image_path: Path, path_setting: str, template_path: Path) -> tuple[bytes, str | None]:
    """Return the content of params.yaml, and the error message if the images cannot be read with default settings.

    `path_setting` is the data set's `path` in params.yaml, which refers to `image_path`.
    """
    source = Source(path=image_path.as_posix())
    native_size = None
    image_count = 0
    error_message = None
    try:
        collection = read_source(source)
        classes = assign_class_indices(collection.items, source, collection.numbered_classes)[0]
        native_size = find_native_size(collection)
        image_count = len(collection.items)
        logger.info("Found %s images in %s classes.", f"{image_count:,}", f"{len(classes):,}")
    except InputError as error:
        error_message = str(error)

    is_small = native_size is not None and max(native_size) <= MAX_FROM_SCRATCH_IMAGE_SIZE
    trains_from_scratch = is_small and image_count >= MIN_FROM_SCRATCH_IMAGE_COUNT
    params = Template(template_path.read_text(encoding="utf-8")).substitute(
        path=json.dumps(path_setting, ensure_ascii=False),
        size=list(native_size) if native_size else PHOTO_SIZE,
        audit=json.dumps(not trains_from_scratch),
        network="fast" if trains_from_scratch else "probe",
    )
    return params.encode(), error_message
