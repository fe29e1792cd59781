"""Small real projects and data sets for the tests."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from dvc.utils.serialize import modify_yaml
from PIL import Image
from sklearn.datasets import load_digits

REPOSITORY = Path(__file__).parents[1]
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if name != "PIXELPROOF_MIRROR"},
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    "PYTHONPATH": str(REPOSITORY / "stages"),
    "DVC_NO_ANALYTICS": "1",
    "GIT_CONFIG_GLOBAL": str(REPOSITORY / "tests/gitconfig"),
}
# These variables restrict PyTorch's libraries to older instruction sets, which simulates other processors.
AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}
SSE4 = {"ATEN_CPU_CAPABILITY": "default", "ONEDNN_MAX_CPU_ISA": "SSE41", "MKL_CBWR": "COMPATIBLE"}
SMALL_RUN = {"dataset": "digits", "seed": 1, "epochs": 3, "batch_size": 16, "threads": 1, "device": "cpu"}
COMMAND_TIMEOUT = 600  # seconds


def load_digit_arrays(count=300):
    """Return uint8 images of shape (count, 8, 8) and their labels."""
    digits = load_digits()
    return (digits.images[:count] * 255 / 16).round().astype(np.uint8), digits.target[:count]


def save_image(path, pixels, **options):
    """Save an array or a Pillow image with Pillow's `options`, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)
    image.save(path, **options)
    return path


def generate_scene(seed, side=96, tint=(1, 1, 1)):
    """Return a synthetic photo of shape (side, side, 3), with structure at several scales."""
    generator = np.random.default_rng(seed)
    layers = []
    for cell_count in (4, 9, 20):
        cells = Image.fromarray(generator.integers(256, size=(cell_count, cell_count, 3), dtype=np.uint8))
        layers.append(np.asarray(cells.resize((side, side), Image.Resampling.BICUBIC)))
    return (np.mean(layers, 0) * tint).astype(np.uint8)


def write_digit_directories(directory, count=300, names=None):
    """Write `count` digits as PNG files, with one subdirectory for each class. `names` maps labels to class names."""
    for index, (pixels, label) in enumerate(zip(*load_digit_arrays(count), strict=True)):
        save_image(directory / (names[label] if names else str(label)) / f"{index:03}.png", pixels)


def encode_idx(array):
    """Return `array` as an IDX file of unsigned bytes."""
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.astype(np.uint8).tobytes()


def build_idx_files(images, labels, test_count):
    """Return MNIST's four files by name, with the last `test_count` images as the test split."""
    return {
        "train-images-idx3-ubyte": encode_idx(images[:-test_count]),
        "train-labels-idx1-ubyte": encode_idx(labels[:-test_count]),
        "t10k-images-idx3-ubyte": encode_idx(images[-test_count:]),
        "t10k-labels-idx1-ubyte": encode_idx(labels[-test_count:]),
    }


def wait_until(condition, timeout=120):
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"the condition was not met within {timeout} s"
        time.sleep(0.005)


class Project:
    """A directory in which commands run. `project / "path"` is a path inside it."""

    def __init__(self, root):
        self.root = root
        self.environment = dict(ENVIRONMENT)

    @classmethod
    def create(cls, root):
        """Return a committed project with the runs `mlp` and `cnn` on 300 digits, and no results."""
        cls(root.parent).run("pixelproof", "init", root)
        project = cls(root)
        write_digit_directories(root / "images")
        optimizer = {"name": "adam", "lr": 0.01}
        with project.edit_params() as params:
            params.update(downloads={}, presets={}, report={}, render={"images": 10})
            params["datasets"] = {"digits": {"path": "images"}}
            params["runs"] = {
                name: {**SMALL_RUN, "network": name, "optimizer": dict(optimizer)} for name in ("mlp", "cnn")
            }
        project.commit()
        return project

    def __truediv__(self, path):
        return self.root / path

    def copy(self, root):
        shutil.copytree(self.root, root, symlinks=True)
        return Project(root)

    def clone(self, root):
        self.run("git", "clone", "--quiet", ".", root)
        return Project(root)

    def start(self, *command, **options):
        """Start `command` with Popen's `options`. Its stderr is merged into its stdout."""
        if command[0] == "pixelproof":
            command = [sys.executable, "-m", *command]
        return subprocess.Popen(
            [str(argument) for argument in command],
            cwd=self.root,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            **options,
        )

    def run(self, *command, **options):
        """Run a command that must succeed, and return its output."""
        exit_status, output = self._run_to_completion(*command, **options)
        assert exit_status == 0, output
        return output

    def run_failing(self, *command, **options):
        """Run a command that must fail without a traceback, and return its output."""
        exit_status, output = self._run_to_completion(*command, **options)
        assert exit_status > 0 and "Traceback" not in output, output
        return output

    def run_stage_script(self, stage_name, *arguments):
        return self.run("python", f"stages/{stage_name}.py", *arguments)

    def run_dvc_repro(self, *arguments):
        """Return the names of the stages whose commands `dvc repro` ran."""
        return set(re.findall(r"Running stage '(.+)'", self.run("dvc", "repro", *arguments)))

    def run_pixelproof_repro(self, *run_names):
        """Return the names of the stages whose commands `pixelproof repro` ran."""
        return set(re.findall(r"\[(\S+)\] started", self.run("pixelproof", "repro", *run_names)))

    def is_current(self):
        """Return whether `pixelproof check` passes."""
        exit_status, output = self._run_to_completion("pixelproof", "check")
        assert "Traceback" not in output, output
        return exit_status == 0

    def replace(self, path, old_text, new_text):
        text = (self / path).read_text()
        assert old_text in text
        (self / path).write_text(text.replace(old_text, new_text))

    def append(self, path, text="# edited\n"):
        with (self / path).open("a") as file:
            file.write(text)

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--quiet", "--allow-empty", "--message=Record")

    def read_json(self, path):
        return json.loads((self / path).read_bytes())

    @contextmanager
    def edit_params(self):
        """Yield the content of params.yaml, and save it after the block."""
        with modify_yaml(self / "params.yaml") as params:
            yield params

    def set_run(self, name, **settings):
        """Update a run's settings. A new run starts from `SMALL_RUN`."""
        with self.edit_params() as params:
            params["runs"][name] = {**params["runs"].get(name, SMALL_RUN), **settings}

    def hash_outputs(self):
        """Return the SHA-256 of each file under data/, models/ and reports/, by relative path."""
        paths = [path for directory in ("data", "models", "reports") for path in (self / directory).rglob("*")]
        return {
            path.relative_to(self.root).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in paths
            if path.is_file() and path.name != ".gitkeep"
        }

    def _run_to_completion(self, *command, **options):
        process = self.start(*command, **options)
        output = process.communicate(timeout=COMMAND_TIMEOUT)[0]
        return process.returncode, output
