"""Run a trained network on test images, and compute metrics from its predictions."""
