"""Reproducible image classification with DVC and PyTorch."""

# This file must stay free of code, because a project's stages/pixelproof/__init__.py runs in its place.
