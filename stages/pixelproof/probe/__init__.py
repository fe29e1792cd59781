"""A probe: a linear head on the features of a frozen backbone, with a calibrated confidence and a novelty score.

The confidence is calibrated if it estimates the probability that the prediction is correct. The novelty score is an
image's cosine distance from its nearest training images. An out-of-fold prediction for a training image comes from a
model that was fitted without that image's cross-validation fold.

head.py computes the outputs from features, fitting.py fits a head to features, network.py joins a head to its backbone
as a torch module, and training.py trains that module on a data set.
"""
