"""Your own readers for data formats. Each is a module with a pattern `FILES` and `read(root, names, source)`."""

from types import ModuleType

READERS: list[ModuleType] = []
