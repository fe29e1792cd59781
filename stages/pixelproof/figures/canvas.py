"""Create matplotlib figures whose PNG bytes do not depend on the user's matplotlib configuration."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib.style
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from pixelproof.figures.png import encode_png

# The accent colors are based on Okabe and Ito's palette, which is distinguishable with any color vision deficiency.
BLUE = "#0072b2"
VERMILION = "#b84a00"
GRAY = "#5b6575"
TEXT_COLOR = "#1c2330"
STYLE = {"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False, "text.color": TEXT_COLOR}
DOTS_PER_INCH = 100


@contextmanager
def open_png_figure(path: Path, width: float, height: float, title: str = "") -> Iterator[Figure]:
    """Yield a figure of `width` by `height` pixels, and write it to `path` when the block ends.

    `title` is stored in the file's metadata. It is not drawn.
    """
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = Figure(figsize=(width / DOTS_PER_INCH, height / DOTS_PER_INCH), dpi=DOTS_PER_INCH)
        yield figure
        canvas = FigureCanvasAgg(figure)
        canvas.draw()  # type: ignore[no-untyped-call]
        rgba_pixels = np.asarray(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
        path.write_bytes(encode_png(rgba_pixels[..., :3], title))
