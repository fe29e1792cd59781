"""Frozen pretrained backbones, the cache of the features that they compute, and distances between features.

An image's features are the vector of `feature_count` floats that a backbone computes for it. A frozen backbone is not
trained.
"""
