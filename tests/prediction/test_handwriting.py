"""Conversion of photos and scans of digits to MNIST's format."""

import os
from itertools import product

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from in_process import preprocess_path
from pixelproof.formats.preprocessing import Preprocessing
from pixelproof.images.decoding import ImageDecodeError
from pixelproof.prediction.handwriting import load_digit
from pixelproof.prediction.inputs import create_image_loader
from projects import save_image
from simulated_photos import save_as_photo

MNIST_SHAPE = (1, 28, 28)


def draw_mnist_seven():
    image = Image.new("L", (280, 280))
    ImageDraw.Draw(image).line([(85, 85), (185, 85), (120, 250)], 255, 26, "curve")
    return np.asarray(image.resize((28, 28), Image.Resampling.BOX))


def draw_vertical_stroke(width=8):
    image = Image.new("L", (200, 200), 230)
    ImageDraw.Draw(image).line([(100, 60), (100, 140)], 20, width)
    return image


def load_digit_pixels(source):
    """Return the converted pixels of a path or a PIL image, with the shape (28, 28)."""
    return load_digit(source if isinstance(source, Image.Image) else os.fspath(source), MNIST_SHAPE, "pad")[0]


def measure_digit_width(image):
    return load_digit_pixels(image).any(0).sum()


def test_load_digit_returns_mnist_image_unchanged(tmp_path):
    seven = draw_mnist_seven()
    assert np.array_equal(load_digit_pixels(save_image(tmp_path / "seven.png", seven)), seven)


def test_load_digit_scales_and_centers_photos_and_scans(tmp_path):
    rng = np.random.default_rng(0)
    seven = draw_mnist_seven()
    paths = [tmp_path / f"{index}.jpg" for index in range(10)]
    for path in paths:
        save_as_photo(seven, path, rng)
    seven_image = Image.fromarray(seven)
    paths.append(save_image(tmp_path / "scan.png", ImageOps.invert(seven_image)))
    paths.append(save_image(tmp_path / "chalk.png", seven_image.resize((200, 200), Image.Resampling.BICUBIC)))
    shifted_sevens = [np.roll(seven, offset, (0, 1)) for offset in product(range(-2, 3), repeat=2)]
    for path in paths:
        pixels = load_digit_pixels(path)
        digit_height = np.ptp(np.flatnonzero(pixels.any(1))) + 1
        assert digit_height == 20
        center_of_mass = [np.average(coordinates, weights=pixels) for coordinates in np.indices((28, 28))]
        assert center_of_mass == pytest.approx([14, 14], abs=0.51)
        assert max(np.corrcoef(pixels.ravel(), shifted.ravel())[0, 1] for shifted in shifted_sevens) > 0.88


def test_load_digit_joins_segments_of_dashed_stroke():
    solid_image = Image.new("L", (200, 200), 230)
    dashed_image = solid_image.copy()
    ImageDraw.Draw(solid_image).line([(100, 20), (100, 180)], 20, 8)
    for top in range(20, 180, 34):
        ImageDraw.Draw(dashed_image).line([(100, top), (100, top + 24)], 20, 8)
    # A single segment that is scaled to a height of 20 pixels would be more than 5 pixels wide.
    assert measure_digit_width(dashed_image) == measure_digit_width(solid_image) < 5


def test_load_digit_thickens_thin_stroke():
    assert measure_digit_width(draw_vertical_stroke(width=2)) >= 2


def test_load_digit_ignores_larger_component_at_image_border():
    image = draw_vertical_stroke()
    ImageDraw.Draw(image).line([(0, 12), (199, 12)], 20, 8)
    assert measure_digit_width(image) < 5


def test_load_digit_rejects_blank_image():
    with pytest.raises(ImageDecodeError, match="no digit"):
        load_digit_pixels(Image.new("L", (100, 100), 220))


@pytest.mark.parametrize("is_mnist, as_is, expected_median", [(True, False, 0), (True, True, 230), (False, False, 230)])
def test_image_loader_converts_only_for_mnist_model_without_as_is(is_mnist, as_is, expected_median):
    preprocessing = Preprocessing(shape=MNIST_SHAPE, fit="pad", mean=(0,), std=(1,), is_mnist=is_mnist)
    load_image = create_image_loader(preprocessing, as_is=as_is)
    assert np.median(load_image(draw_vertical_stroke())) == expected_median


def test_preprocess_sets_is_mnist_only_for_images_in_mnist_format(tmp_path):
    rng = np.random.default_rng(0)
    for index in range(20):
        save_as_photo(draw_mnist_seven(), tmp_path / "photo.jpg", rng)
        save_image(tmp_path / f"digits/{index % 2}/{index}.png", load_digit_pixels(tmp_path / "photo.jpg"))
        save_image(tmp_path / f"noise/{index % 2}/{index}.png", rng.integers(256, size=(28, 28), dtype=np.uint8))
    assert preprocess_path(tmp_path / "digits", duplicates="exact").metadata.preparation.is_mnist
    assert not preprocess_path(tmp_path / "noise", duplicates="exact").metadata.preparation.is_mnist
