"""The learning curve over n participants and m segments of each. It starts at chance and rises to a ceiling.

    AUROC = Φ(d / (1 + a/n + b/(n·m))^power)

With a power of ½ this is a linear classifier whose direction is blurred by who was trained on (a) and by the noise of
their segments (b). Higher powers allow the late, steep rise of a network. Other scores move in the same
way from their own chance towards their best.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import erf, erfinv, softmax

from eegframe.statistics.estimation.uncertainty import Spread

# The prior. `blur` is a/n + b/(n·m) at the largest cell under a power of ½; the other powers leave as much to gain.
_LOG_BLUR, _BLUR_MEDIAN, _BLUR_SPREAD = np.linspace(-6, 5, 67), 0.7, 1.25
_SHARES_OF_A = np.sin(np.pi / 2 * (np.arange(15) + 0.5) / 15) ** 2
_POWERS = {0.5: 0.6, 1.0: 0.3, 2.0: 0.1}
_FORM_ERROR = 0.03  # no real curve follows the form more closely than this share of its lead over chance


@dataclass(frozen=True)
class Curves:
    """Curves that are as likely as each other, given the measured scores. The coefficients are (n_curves, 1)."""

    d: np.ndarray
    a: np.ndarray
    b: np.ndarray
    power: np.ndarray
    chance: float
    span: float
    """A perfect score minus chance. It is negative where lower is better."""
    start: np.ndarray
    """Where each curve starts, as a share of `span` from chance."""

    @classmethod
    def fit(cls, n: np.ndarray, m: np.ndarray, spread: Spread, chance: float, count: int, seed: int) -> Self:
        """Draw `count` curves for the scores `spread`, measured at `n` and `m`."""
        rng, largest = np.random.default_rng(seed), np.argmax(n * m)
        metric = spread.metrics[0]
        span = metric.best - chance
        edge = 1 - spread.step / 2 / abs(span)
        # With little data a regression does far worse than guessing, which says nothing of its ceiling.
        z = _separation(np.clip((spread.mean - chance) / span, -edge if metric.is_bounded else 0, edge))
        slope = np.sqrt(np.pi / 2) * np.exp(z**2 / 2) / span
        covariance = spread.covariance() * np.outer(slope, slope)
        weights = np.sqrt(n * m) / np.sqrt(n * m).sum()  # decisions are about large cells

        # A pilot's luck moves all its cells together, so it says little of the shape, and is left to the level.
        common = (covariance @ weights) ** 2 / (weights @ covariance @ weights)
        own = np.maximum(covariance.diagonal() - common, covariance.diagonal() / 20) + (_FORM_ERROR * z) ** 2
        a, b, power, log_prior = _prior(n[largest], m[largest])
        shapes = (1 + a / n + b / (n * m)) ** -power
        misfit = _misfit(z, shapes, covariance / 2 + np.diag(own) / 2)
        inflation = max(1, misfit.min() / max(len(z) - 3, 1))
        likely = softmax(log_prior - misfit / inflation / 2)
        drawn = np.cumsum(likely).searchsorted((np.arange(count) + 0.5) / count)

        shapes = shapes[drawn]
        solver = weights * shapes / (shapes**2 @ weights)[:, None]
        scores = spread.draw(count, rng)
        luck = slope * (scores - spread.mean)
        unexplained = (z - (solver @ z)[:, None] * shapes) ** 2 @ weights - own @ weights
        form_error = np.sqrt(np.maximum(unexplained, 0)) * rng.standard_normal(count) / shapes[:, largest]
        d = np.sum(solver * (z + luck), axis=1) + form_error
        # An error's chance level is the pilot's own spread of values. A curve that is worse shows it to be too low.
        start = np.minimum((scores[:, [largest]] - chance) / span, 0) * metric.has_unit
        return cls(np.maximum(d, 0)[:, None], a[drawn], b[drawn], power[drawn], chance, span, start)

    def scores(self, n: np.ndarray | float, m: np.ndarray | float) -> np.ndarray:
        """Return each curve's score at each design: (n_curves, n_designs)."""
        z = self.d * (1 + self.a / n + self.b / (n * m)) ** -self.power
        return self.chance + self.span * (self.start + erf(z / np.sqrt(2)))

    def participants_for(self, target: float, m: np.ndarray) -> np.ndarray:
        """Return the n (n_curves, n_m) at which each curve reaches `target`; infinite if it never does."""
        needed = _separation(np.clip((target - self.chance) / self.span - self.start, 0, 1))
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.where(needed > 0, (self.d / needed) ** (1 / self.power) - 1, np.inf)
            return (self.a + self.b / m) / np.maximum(room, 0)


def _separation(share: np.ndarray) -> np.ndarray:
    """Return the argument of Φ for scores that lie this share of the way from chance to a perfect one."""
    return np.sqrt(2) * erfinv(share)


def _prior(n: float, m: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return a lattice of shapes, as a, b and power (n_shapes, 1), with the log of their prior weights."""
    log_blur, share, kind = (axis.ravel() for axis in np.meshgrid(_LOG_BLUR, _SHARES_OF_A, range(len(_POWERS))))
    power, weight = np.array(list(_POWERS.items()))[kind].T
    blur = (1 + np.exp(log_blur)) ** (0.5 / power) - 1
    log_prior = np.log(weight) - ((log_blur - np.log(_BLUR_MEDIAN)) / _BLUR_SPREAD) ** 2 / 2
    return (share * blur * n)[:, None], ((1 - share) * blur * n * m)[:, None], power[:, None], log_prior


def _misfit(z: np.ndarray, shapes: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """Return the χ² of each shape (n_shapes, n_cells), at its best level of 0 or more."""
    precision = np.linalg.inv(covariance)
    weighed = shapes @ precision
    return z @ precision @ z - np.maximum(weighed @ z, 0) ** 2 / np.sum(weighed * shapes, axis=1)


def largest(counts: np.ndarray) -> np.ndarray:
    """Mark the cells within half a doubling of the largest count, so that 32 and "all 33" are held out together."""
    return counts > counts.max() / np.sqrt(2)


def gain_weights(n: np.ndarray, m: np.ndarray) -> np.ndarray:
    """Return the weights (3, n_cells) that turn scores into three gains, none of which assumes the curve.

    They are the gain from doubling n at equal m, from doubling m at equal n, and from doubling n while halving m.
    A row is NaN where the grid does not vary in that way.
    """
    log_n, log_m = np.log2(n), np.log2(m)
    total = log_n + log_m - np.mean(log_n + log_m)
    n_totals = len(np.unique(total.round(1)))
    return np.stack(
        [
            _slope_weights(log_n, m[:, None] == np.unique(m)),
            _slope_weights(log_m, n[:, None] == np.unique(n)),
            _slope_weights(log_n, np.vander(total, min(n_totals, len(n) - 1, 5) or 1)),
        ]
    )


def _slope_weights(x: np.ndarray, held_equal: np.ndarray) -> np.ndarray:
    basis = held_equal.astype(float)
    free = x - basis @ np.linalg.lstsq(basis, x)[0]
    return free / (free @ free) if free @ free > 0.01 else np.full(len(x), np.nan)
