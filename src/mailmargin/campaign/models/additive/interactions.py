"""The default SVM's low-rank RBF kernel (Nystrom's), for several gammas at once.

`svm.lowrank` maps rows of any scale for one kernel. These rows are scaled already and the landmarks are few, so it is
several times faster to share one block of distances among the gammas, and to whiten the sums instead of the rows.
"""

import numpy as np

_SMALLEST_DIRECTION = 1e-4  # Of the largest. Whitening a smaller one would magnify float32's rounding.


class Interactions:
    def __init__(self, inputs: np.ndarray, scales: np.ndarray, gammas: tuple[float, ...], features: np.ndarray) -> None:
        """`inputs` and `scales` pick from the additive features. `features` are those of the landmark rows."""
        self.inputs = inputs
        self.scales = scales
        self.gammas = gammas
        self.landmarks = rbf_rows(features, inputs, scales)
        lengths = np.sum(self.landmarks**2, axis=1)
        # Times a row's (x, 1, |x|^2), this gives its squared distance to every landmark in one product.
        self._extended = np.column_stack([-2 * self.landmarks, lengths, np.ones_like(lengths)])
        points = self.landmarks.astype(np.float64)
        squares = np.sum(points**2, axis=1)
        among = np.exp(-np.multiply.outer(gammas, squares[:, None] + squares - 2 * points @ points.T))
        self.means = among.mean(axis=2).astype(np.float32)
        self.whitenings = [_whitening(kernel) for kernel in among]

    def kernel_values(self, features: np.ndarray) -> np.ndarray:
        """By gamma, landmark and row, less `means`, which keeps their float32 sums accurate."""
        points = np.ones((len(self.inputs) + 2, features.shape[1]), dtype=np.float32)
        np.multiply(features[self.inputs], self.scales[:, None], out=points[:-2])
        points[-1] = np.einsum("fr,fr->r", points[:-2], points[:-2])
        values = np.multiply.outer(-np.array(self.gammas, dtype=np.float32), self._extended @ points)
        np.exp(np.minimum(values, 0, out=values), out=values)
        values -= self.means[:, :, None]
        return values


def rbf_rows(features: np.ndarray, inputs: np.ndarray, scales: np.ndarray) -> np.ndarray:
    return np.multiply(features[inputs].T, scales, order="C")


def _whitening(kernel: np.ndarray) -> np.ndarray:
    spectrum, directions = np.linalg.eigh(kernel)
    kept = spectrum > _SMALLEST_DIRECTION * spectrum[-1]
    return directions[:, kept] / np.sqrt(spectrum[kept])
