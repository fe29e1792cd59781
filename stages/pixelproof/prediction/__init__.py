"""Classify images with a trained model, as in `Classifier("mnist_cnn").predict("seven.jpg")`."""

from pixelproof.prediction.classifier import Classifier, Prediction

__all__ = ["Classifier", "Prediction"]
