"""Write synthetic photos, bursts and fixed-camera images, and inspect how a data set was split."""

import numpy as np
from PIL import Image

from projects import generate_scene, save_image


def write_scenes(root, scene_ids, path_template="{label}/{scene_id}.jpg"):
    """Write independent photos, with the label `a` for even IDs and `b` for odd IDs. Return `root`."""
    for scene_id in scene_ids:
        path = root / path_template.format(label="ab"[scene_id % 2], scene_id=scene_id)
        save_image(path, generate_scene(scene_id), quality=95)
    return root


def write_burst(directory, name, frame_count, generator, labels=None):
    """Write frames of a new scene with subpixel camera shake and sensor noise. `labels` gives each one's class."""
    coarse_layer = generate_scene(generator.integers(2**32), 192)
    fine_layer = generate_scene(generator.integers(2**32), 48).repeat(4, 0).repeat(4, 1)
    scene = Image.fromarray(coarse_layer // 2 + fine_layer // 2)
    offset = np.zeros(2)
    for index in range(frame_count):
        offset = 0.97 * offset + generator.normal(0, 1.5, 2)
        frame = scene.rotate(generator.normal(0, 0.2), Image.Resampling.BILINEAR, translate=tuple(offset))
        pixels = np.asarray(frame)[32:160, 32:160] + generator.normal(0, 2, (128, 128, 3))
        class_directory = directory / labels[index] if labels else directory
        save_image(class_directory / f"{name}.{index}.jpg", pixels.clip(0, 255).astype(np.uint8))


def write_fixed_camera_images(directory, subject_indices, minority_period=2):
    """Write distinct subjects on one background. Every `minority_period`-th subject has the label 1."""
    for index in subject_indices:
        pixels = generate_scene(0)
        pixels[30:60, 30:60] = generate_scene(index + 1, 30) * 3
        save_image(directory / f"{int(index % minority_period == 0)}/{index}.png", pixels)


def get_scene_ids(dataset, split):
    """Return the numbers with which the file names of `split` start."""
    return {int(name.split("/")[-1].split(".")[0]) for name in dataset.read_names(split)}


def find_leaked_scene_ids(dataset):
    """Return the scenes that have images in both the training and the test split."""
    return get_scene_ids(dataset, "train") & get_scene_ids(dataset, "test")


def count_groups(dataset):
    return len({group_key for split in dataset.splits.values() for group_key in split.groups.tolist()})
