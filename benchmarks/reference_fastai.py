"""Train the recipe of fastai's first lesson on pixelproof's split of a directory, and print its test accuracy."""

import argparse
import json
from pathlib import Path

import pandas as pd


def read_split_table(tensor_directory):
    """Return the file name, label and split of each image in a preprocessed data set."""
    rows = [
        (name, Path(name).parent.name, split == "test")
        for split in ("train", "test")
        for name in json.loads((tensor_directory / f"{split}_names.json").read_text())
    ]
    return pd.DataFrame(rows, columns=["file", "label", "is_test"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image_directory", type=Path)
    parser.add_argument("tensor_directory", type=Path, help="the output of the preprocess stage for those images")
    arguments = parser.parse_args()

    # fastai is not a dependency of this project, and `--help` works without it.
    from fastai.vision.all import ImageDataLoaders, Resize, accuracy, vision_learner

    loaders = ImageDataLoaders.from_df(
        read_split_table(arguments.tensor_directory),
        arguments.image_directory,
        valid_col="is_test",
        item_tfms=Resize(192, method="squish"),
        bs=32,
        num_workers=0,
    )
    learner = vision_learner(loaders, "resnet18.tv_in1k", metrics=accuracy)
    with learner.no_bar():
        learner.fine_tune(3)
    final_accuracy = learner.recorder.values[-1][-1]
    print(f"{100 * final_accuracy:.2f}% of the test images")


if __name__ == "__main__":
    main()
