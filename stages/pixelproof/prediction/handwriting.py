"""Convert a photo or scan of one handwritten digit to MNIST's format.

In that format the digit is white on black and is scaled to fit a 20x20 box. Its center of mass is at the center of a
28x28 image. SciPy is imported inside the functions, because only models that were trained on such images need it.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from pixelproof.formats.preprocessing import FULL_16_BIT_RANGE, Fit, Floats, Levels, Pixels, Shape
from pixelproof.images.decoding import ImageDecodeError, ImageSource, convert_to_pixels, decode_image

# These three sizes are in pixels.
MNIST_IMAGE_SIZE = 28
MNIST_DIGIT_SIZE = 20
MAX_WORKING_SIZE = 320

MAX_MNIST_MEDIAN = 16  # An MNIST image has a black background, so its median pixel value is at most this.
MIN_STROKE_WIDTH = 0.11  # Thinner strokes are dilated to this fraction of the digit's size.
MIN_CONTRAST = 0.1  # A digit must be darker than its background by at least this fraction.
FOREGROUND_THRESHOLD = 0.3  # A foreground pixel has more than this fraction of the peak contrast.
MIN_COMPONENT_MASS = 0.03  # A component with at most this fraction of the largest component's mass is noise.
BORDER_COMPONENT_WEIGHT = 0.2  # A component that touches the image border is often the edge of the page.


def load_digit(source: ImageSource, shape: Shape, fit: Fit, levels: Levels = FULL_16_BIT_RANGE) -> Pixels:
    """Decode `source`, convert it to MNIST's format unless it already has it, and return uint8 pixels of `shape`.

    Raise ImageDecodeError if the image cannot be decoded, or contains no stroke with at least `MIN_CONTRAST`.
    """
    image = decode_image(source, MAX_WORKING_SIZE, levels).image.convert("L")
    if not _has_mnist_format(image):
        image.thumbnail((MAX_WORKING_SIZE, MAX_WORKING_SIZE), Image.Resampling.BOX)
        contrast = _compute_contrast(np.asarray(image, np.float32))
        digit = _thicken_strokes(_crop_digit(contrast))
        image = _scale_and_center_digit(digit)
    return convert_to_pixels(image, shape, fit)


def _has_mnist_format(image: Image.Image) -> bool:
    return image.size == (MNIST_IMAGE_SIZE, MNIST_IMAGE_SIZE) and bool(np.median(np.asarray(image)) <= MAX_MNIST_MEDIAN)


def _compute_contrast(grayscale: Floats) -> Floats:
    """Return the fraction by which each pixel is darker than its local background, from about 0 to 1.

    `grayscale` has shape (height, width) and values from 0 to 255. It is inverted first if its strokes are light.
    """
    from scipy import ndimage

    grayscale = ndimage.gaussian_filter(grayscale, max(grayscale.shape) / MAX_WORKING_SIZE)
    if _is_light_on_dark(grayscale):
        grayscale = 255 - grayscale
    # A morphological closing removes the strokes and preserves gradual changes of brightness, such as shadows.
    background = ndimage.grey_closing(grayscale, max(9, min(grayscale.shape) // 3), mode="nearest")
    contrast: Floats = 1 - (grayscale + 1) / (background + 1)
    return contrast - np.median(contrast)


def _is_light_on_dark(grayscale: Floats) -> bool:
    """Return whether the strokes are lighter than the background, as with chalk or an upscaled MNIST image.

    A dark background alone is not sufficient: underexposed paper is dark too, but its strokes are darker still.
    """
    from scipy import ndimage

    if np.median(grayscale) > 128:
        return False
    # On an image that is subsampled to about 40 pixels or more, a 15x15 median filter estimates the background.
    stride = max(1, max(grayscale.shape) // 40)
    subsampled = grayscale[::stride, ::stride]
    deviations = subsampled - ndimage.median_filter(subsampled, 15, mode="nearest")
    return bool(deviations.max() > -deviations.min())


def _crop_digit(contrast: Floats) -> Floats:
    """Return the digit's bounding box, with intensities from 0 to 1 and with all other components set to 0."""
    from scipy import ndimage

    # The peak is the 99.95th percentile, so that a few outliers do not determine it.
    peak_contrast = np.sort(contrast, axis=None)[-max(1, contrast.size // 2000)]
    if peak_contrast < MIN_CONTRAST:
        raise ImageDecodeError(
            "no digit was detected, because the contrast is too low; crop the image to the digit, or disable the "
            "conversion with --as-is"
        )
    digit_mask = _compute_digit_mask(contrast, contrast > FOREGROUND_THRESHOLD * peak_contrast)
    # This maps 10% to 90% of the peak contrast to 0 to 1. The dilated mask retains the strokes' faint edges.
    intensities = np.clip((contrast / peak_contrast - 0.1) / 0.8, 0, 1)
    digit: Floats = intensities * ndimage.binary_dilation(digit_mask, iterations=2)
    return digit[_find_bounding_box(digit_mask)]


def _compute_digit_mask(contrast: Floats, foreground_mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return the mask of the foreground component with the largest mass (sum of `contrast`), and of those near it.

    A stroke with gaps consists of several components, so nearby components are added until the mask stops growing.
    """
    from scipy import ndimage

    component_ids, component_count = ndimage.label(foreground_mask, np.ones((3, 3)))
    masses = ndimage.sum_labels(contrast, component_ids, range(component_count + 1))
    masses[0] = 0  # Component 0 is the background.
    border_ids = np.concatenate([component_ids[0], component_ids[-1], component_ids[:, 0], component_ids[:, -1]])
    masses[np.unique(border_ids)] *= BORDER_COMPONENT_WEIGHT
    is_candidate = masses > MIN_COMPONENT_MASS * masses.max()

    mask: NDArray[np.bool_] = component_ids == masses.argmax()
    while True:
        extent = max(axis_slice.stop - axis_slice.start for axis_slice in _find_bounding_box(mask))
        odd_window_size = extent | 1
        nearby_ids = np.unique(component_ids[ndimage.maximum_filter(mask, odd_window_size)])
        expanded_mask = np.isin(component_ids, nearby_ids[is_candidate[nearby_ids]])
        if np.array_equal(expanded_mask, mask):
            return mask
        mask = expanded_mask


def _find_bounding_box(mask: NDArray[np.bool_]) -> tuple[slice, slice]:
    from scipy import ndimage

    bounding_box: tuple[slice, slice] = ndimage.find_objects(mask.astype(int))[0]
    return bounding_box


def _thicken_strokes(digit: Floats) -> Floats:
    """Dilate `digit` if its strokes are thinner than `MIN_STROKE_WIDTH` of its size."""
    from scipy import ndimage

    stroke_mask = np.pad(digit > 0.4, 1)
    perimeter = int(np.count_nonzero(stroke_mask & ~ndimage.binary_erosion(stroke_mask)))
    # A thin stroke has area = length * width and perimeter = 2 * length.
    stroke_width = 2 * stroke_mask.sum() / max(1, perimeter)
    radius = round((MIN_STROKE_WIDTH * max(digit.shape) - stroke_width) / 2)
    if radius < 1:
        return digit
    disk = np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) <= radius + 0.3
    dilated_digit: Floats = ndimage.grey_dilation(np.pad(digit, radius), footprint=disk)
    return dilated_digit


def _scale_and_center_digit(digit: Floats) -> Image.Image:
    """Scale `digit` to `MNIST_DIGIT_SIZE`, and center it by mass on a black image as far as it stays inside."""
    height, width = (max(1, round(length * MNIST_DIGIT_SIZE / max(digit.shape))) for length in digit.shape)
    scaled_digit = Image.fromarray((255 * digit).astype(np.uint8)).resize((width, height), Image.Resampling.LANCZOS)
    weights = np.asarray(scaled_digit) + 1e-9  # `np.average` rejects weights that sum to 0.
    center_y, center_x = (np.average(coordinates, weights=weights) for coordinates in np.indices(weights.shape))
    top = min(max(round(MNIST_IMAGE_SIZE / 2 - center_y), 0), MNIST_IMAGE_SIZE - height)
    left = min(max(round(MNIST_IMAGE_SIZE / 2 - center_x), 0), MNIST_IMAGE_SIZE - width)
    image = Image.new("L", (MNIST_IMAGE_SIZE, MNIST_IMAGE_SIZE))
    image.paste(scaled_digit, (left, top))
    return image
