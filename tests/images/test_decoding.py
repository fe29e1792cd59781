"""Decoding image files: formats, orientation, color modes, resizing and errors."""

import numpy as np
import pytest
from PIL import Image, ImageOps

from pixelproof.images import decoding
from pixelproof.images.decoding import EXIF_ORIENTATION_TAG, ImageDecodeError, convert_to_uint8, load_pixels
from projects import save_image

RGB_PIXELS = np.random.default_rng(0).integers(256, size=(6, 8, 3), dtype=np.uint8)
GRAY_PIXELS = RGB_PIXELS[..., 0]


def load_channels_last(path, channel_count=3, size=(6, 8), fit="pad"):
    return load_pixels(path, (channel_count, *size), fit).transpose(1, 2, 0)


def create_exif(orientation):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = orientation
    return exif


@pytest.mark.parametrize("image_format", ["png", "bmp", "tiff", "webp", "ppm"])
def test_load_pixels_detects_format_from_content(tmp_path, image_format):
    path = save_image(tmp_path / "ü 猫.JPG", RGB_PIXELS, format=image_format, lossless=True)
    assert np.array_equal(load_channels_last(path), RGB_PIXELS)


@pytest.mark.parametrize("image_format", ["png", "tiff", "webp"])
@pytest.mark.parametrize(
    "orientation, stored_pixels", [(2, RGB_PIXELS[:, ::-1]), (3, np.rot90(RGB_PIXELS, 2)), (6, np.rot90(RGB_PIXELS))]
)
def test_load_pixels_applies_exif_orientation(tmp_path, orientation, stored_pixels, image_format):
    path = save_image(tmp_path / f"image.{image_format}", stored_pixels, exif=create_exif(orientation), lossless=True)
    assert np.array_equal(load_channels_last(path), RGB_PIXELS)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_load_pixels_matches_exif_transpose(tmp_path, orientation):
    path = save_image(tmp_path / "image.png", RGB_PIXELS, exif=create_exif(orientation))
    with Image.open(path) as image:
        expected = np.asarray(ImageOps.exif_transpose(image))
    assert np.array_equal(load_channels_last(path, size=expected.shape[:2]), expected)


def test_load_pixels_rotates_jpeg_decoded_at_reduced_size(tmp_path):
    upright_pixels = np.zeros((1600, 800, 3), np.uint8)
    upright_pixels[:800] = 255
    path = save_image(tmp_path / "image.jpg", np.rot90(upright_pixels), exif=create_exif(6))
    pixels = load_channels_last(path, size=(16, 8))
    assert pixels[:6].min() > 250
    assert pixels[10:].max() < 5


@pytest.mark.parametrize("mode", ["RGBA", "LA"])
def test_load_pixels_composites_alpha_onto_white(tmp_path, mode):
    rgba_pixels = np.zeros((6, 8, 4), np.uint8)
    rgba_pixels[0, :, 3] = 255
    rgba_pixels[1, :, 3] = 128
    path = save_image(tmp_path / "image.png", Image.fromarray(rgba_pixels).convert(mode))
    assert load_channels_last(path)[:3, 0, 0].tolist() == [0, 127, 255]


def test_load_pixels_composites_palette_transparency_onto_white(tmp_path):
    path = save_image(tmp_path / "image.gif", Image.new("P", (8, 6)), transparency=0)
    assert load_channels_last(path).min() == 255


def test_load_pixels_converts_palette_cmyk_and_gray_to_rgb(tmp_path):
    palette_image = Image.fromarray(np.arange(48, dtype=np.uint8).reshape(6, 8))
    palette_image.putpalette(RGB_PIXELS.tobytes())
    cmyk_image = Image.fromarray(RGB_PIXELS).convert("CMYK")
    assert np.array_equal(load_channels_last(save_image(tmp_path / "palette.png", palette_image)), RGB_PIXELS)
    assert np.array_equal(load_channels_last(save_image(tmp_path / "cmyk.tiff", cmyk_image)), RGB_PIXELS)
    assert np.array_equal(
        load_channels_last(save_image(tmp_path / "gray.png", GRAY_PIXELS)), np.dstack([GRAY_PIXELS] * 3)
    )


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_load_pixels_scales_16_bit_values(tmp_path, suffix):
    path = save_image(tmp_path / f"image.{suffix}", GRAY_PIXELS.astype(np.uint16) * 257)
    assert np.array_equal(load_channels_last(path, 1)[..., 0], GRAY_PIXELS)


def test_load_pixels_discards_content_only_with_crop(tmp_path):
    wide_pixels = np.full((8, 32), 100, np.uint8)
    wide_pixels[:, :8] = 255
    path = save_image(tmp_path / "image.png", wide_pixels)
    pixels_by_fit = {fit: load_channels_last(path, 1, (16, 16), fit)[..., 0] for fit in ("pad", "crop", "stretch")}
    assert pixels_by_fit["pad"][:, 0].tolist() == [0] * 6 + [255] * 4 + [0] * 6
    assert (pixels_by_fit["crop"] == 100).all()
    assert (pixels_by_fit["stretch"][:, 0] == 255).all()


def test_load_pixels_pads_image_that_scales_to_less_than_one_row(tmp_path):
    path = save_image(tmp_path / "image.png", np.full((1, 900), 255, np.uint8))
    assert load_channels_last(path, 1, (16, 16)).max() == 255


def test_load_pixels_error_names_cause(tmp_path, monkeypatch):
    valid_path = save_image(tmp_path / "valid.png", RGB_PIXELS)
    for content, cause in [
        (valid_path.read_bytes()[:90], "corrupt or truncated"),
        (b"", "not an image"),
        (b"%!PS-Adobe-3.0 EPSF", "supported format"),
    ]:
        with pytest.raises(ImageDecodeError, match=cause):
            load_channels_last(content)
    with pytest.raises(ImageDecodeError, match="No such file"):
        load_channels_last(tmp_path / "missing.png")
    with pytest.raises(ImageDecodeError, match="32-bit"):
        load_channels_last(save_image(tmp_path / "float.tiff", GRAY_PIXELS.astype(np.float32)))
    monkeypatch.setattr(decoding, "MAX_PIXEL_COUNT", 47)
    with pytest.raises(ImageDecodeError, match="more than 47 pixels"):
        load_channels_last(valid_path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("image_format", ["png", "jpeg", "gif", "tiff", "webp", "bmp"])
def test_load_pixels_raises_only_decode_error_for_corrupt_files(tmp_path, image_format):
    generator = np.random.default_rng(0)
    path = save_image(tmp_path / f"image.{image_format}", RGB_PIXELS, exif=create_exif(6))
    valid_content = np.frombuffer(path.read_bytes(), np.uint8)
    error_count = 0
    for _ in range(150):
        corrupt_content = valid_content.copy()
        corrupt_content[generator.integers(len(valid_content), size=3)] = generator.integers(256, size=3)
        try:
            assert load_channels_last(corrupt_content.tobytes()).shape == (6, 8, 3)
        except ImageDecodeError:
            error_count += 1
    assert error_count > 0


@pytest.mark.parametrize(
    "values, expected",
    [([0.0, 0.25, 1.0], [0, 64, 255]), ([0.0, 1.6, 255.0], [0, 2, 255]), ([0, 1], [0, 1]), ([False, True], [0, 255])],
)
def test_convert_to_uint8_scales_only_unit_floats_and_booleans(values, expected):
    assert convert_to_uint8(np.array(values)).tolist() == expected


@pytest.mark.parametrize("values", [[-0.5, 0.5], [0, 256], [0.0, np.nan], []])
def test_convert_to_uint8_rejects_values_out_of_range(values):
    with pytest.raises(ImageDecodeError, match="undo any normalization"):
        convert_to_uint8(np.array(values))
