"""The training loop that all runs share, and its components. Start with loop.py.

A run is one entry of `runs` in params.yaml. A step is one optimizer update on one batch: `step` is usually its
zero-based index, but the logs count completed steps. A row of a split is the index of an image in it. The terms exact,
native and portable are defined in `pixelproof.runtime`, and rank in `pixelproof.runtime.distributed`.
"""

from pixelproof.core.project import add_project_modules

add_project_modules(__path__, __name__)
