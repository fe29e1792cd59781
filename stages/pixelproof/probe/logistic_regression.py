"""Multinomial logistic regression with an L2 penalty, and its out-of-fold logits."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

from pixelproof.core.cpu import count_usable_cores
from pixelproof.formats.dataset import Indices
from pixelproof.formats.predictions import compute_log_probabilities
from pixelproof.formats.preprocessing import Floats

MAX_ITERATION_COUNT = 100
GRADIENT_TOLERANCE = 3e-4
MAX_THREAD_COUNT = 2  # Each thread holds a copy of the features.
ABSENT_CLASS_LOGIT = -30  # This is the logit of a class that has no training image.

Float64Array = NDArray[np.float64]


@dataclass(frozen=True)
class LogisticRegression:
    """A training set on which models with different penalties, or on different subsets, are fitted.

    A model is an array of coefficients of shape (feature_count + 1, class_count), whose last row holds the biases.
    """

    features: Floats  # (image_count, feature_count), standardized
    labels: Indices  # (image_count,)
    class_count: int
    sample_weights: Float64Array  # (image_count,)

    def fit_coefficients(
        self, inverse_penalty: float, row_mask: NDArray[np.bool_], initial_coefficients: Floats | None = None
    ) -> Floats:
        """Fit a model to the images that `row_mask` selects, with L-BFGS. `inverse_penalty` is scikit-learn's C.

        The loss is the weighted sum of the cross-entropies plus `sum(weights**2) / (2 * inverse_penalty)`. The biases
        are not penalized. `row_mask` has shape (image_count,), and `initial_coefficients` defaults to zeros.
        """
        features = self.features[row_mask]
        labels = self.labels[row_mask]
        sample_weights = self.sample_weights[row_mask].astype(np.float32)
        total_weight = max(1.0, float(sample_weights.sum()))
        rows = np.arange(len(labels))
        is_class_absent = np.bincount(labels, sample_weights, self.class_count) == 0
        logit_offsets = np.where(is_class_absent, ABSENT_CLASS_LOGIT, 0)
        shape = (features.shape[1] + 1, self.class_count)

        def compute_loss_and_gradient(flat_coefficients: Float64Array) -> tuple[float, Float64Array]:
            coefficients = flat_coefficients.reshape(shape).astype(np.float32)
            weights = coefficients[:-1]
            log_probabilities = compute_log_probabilities(compute_linear_logits(features, coefficients) + logit_offsets)
            penalty = np.square(weights, dtype=np.float64).sum() / (2 * inverse_penalty)
            loss = -log_probabilities[rows, labels] @ sample_weights + penalty

            logit_gradient = np.exp(log_probabilities).astype(np.float32)
            logit_gradient[rows, labels] -= 1
            logit_gradient *= sample_weights[:, None]
            weight_gradient = (logit_gradient.T @ features).T + weights / inverse_penalty
            gradient = np.vstack([weight_gradient, logit_gradient.sum(0)])
            return loss / total_weight, gradient.ravel().astype(np.float64) / total_weight

        start = np.zeros(shape) if initial_coefficients is None else initial_coefficients.astype(np.float64)
        # During the fit, `logit_offsets` replaces the biases of the absent classes.
        start[-1, is_class_absent] = 0
        options = {"maxiter": MAX_ITERATION_COUNT, "gtol": GRADIENT_TOLERANCE}
        result = minimize(compute_loss_and_gradient, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        fitted_coefficients: Floats = result.x.reshape(shape).astype(np.float32)
        fitted_coefficients[-1, is_class_absent] = ABSENT_CLASS_LOGIT
        return fitted_coefficients

    def compute_out_of_fold_logits(self, inverse_penalties: list[float], fold_indices: Indices) -> Floats:
        """Return each image's logits from a model that was fitted without the image's fold, for each penalty.

        The shape is (penalty_count, image_count, class_count). Each fit starts from the previous penalty's solution.
        """

        def predict_fold(is_held_out: NDArray[np.bool_]) -> list[Floats]:
            fold_logits = []
            coefficients = None
            for inverse_penalty in inverse_penalties:
                coefficients = self.fit_coefficients(inverse_penalty, ~is_held_out, coefficients)
                fold_logits.append(compute_linear_logits(self.features[is_held_out], coefficients))
            return fold_logits

        fold_masks = [fold_indices == fold_index for fold_index in np.unique(fold_indices)]
        logits = np.zeros((len(inverse_penalties), len(self.labels), self.class_count), np.float32)
        with ThreadPoolExecutor(min(MAX_THREAD_COUNT, count_usable_cores())) as pool:
            for fold_mask, fold_logits in zip(fold_masks, pool.map(predict_fold, fold_masks), strict=True):
                logits[:, fold_mask] = fold_logits
        return logits


def compute_linear_logits(features: Floats, coefficients: Floats) -> Floats:
    """Return logits of shape (image_count, class_count) for standardized `features`."""
    logits: Floats = features @ coefficients[:-1] + coefficients[-1]
    return logits
