"""Stays whose lengths are negative binomial or gamma: each has a mean and a shape."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from trellium.arrays import Bools, Floats
from trellium.errors import MAX_STAY
from trellium.families.parameters import Positive
from trellium.families.restrictions import Restrictions
from trellium.inference.durations.stays import Stay, StayCounts
from trellium.transitions.durations import SemiMarkov, geometric_onward

_MOST_SHAPE = 1e5
_BOUNDS = np.log([[1e-9, 1e-9], [MAX_STAY, _MOST_SHAPE]])  # of the logarithms, for the M-step
_WIDEST_TABLE = 1 << 17
_STEP = 1e-3  # for differences, along those logarithms
_STENCIL = _STEP * np.array([[0, 0], [1, 0], [0, 1], [-1, 0], [0, -1], [1, 1], [-1, -1]])
_FEW_STAYS = 1.5  # that have ended
_MOST_NEWTON_STEPS = 30
_LEAST_GAIN = 1e-9  # in the log-likelihood, for each stay
_SURE_GAIN = 1e-5  # likewise, up to which a step of Newton's needs no check


class _ShapedDurations(SemiMarkov):
    """The table of a stay reaches to where about 1e-11 of its probability is left, or less."""

    _names: ClassVar[tuple[str, str]]  # of the means and of the shapes
    minimum: tuple[int, ...]

    @staticmethod
    @abstractmethod
    def _log_weights(means: Floats, shapes: Floats, count: int) -> Floats:
        """Of so many lengths from the minimum on, up to a constant. The parameters are columns."""

    @staticmethod
    @abstractmethod
    def _scale(mean: float, shape: float) -> float:
        """The variance over the mean."""

    def _stays_at(self, state: int, points: Floats) -> Stay:
        """For each row of `points`, which is a mean and a shape. The first sets the width."""
        mean, shape = points[0].tolist()
        scale = self._scale(mean, shape)
        reach = min(mean + 7 * (mean * scale) ** 0.5 + 25 * scale + 16, _WIDEST_TABLE)
        logs = self._log_weights(points[:, :1], points[:, 1:], 32 * int(-(-reach // 32)) + 1)
        log_onward = np.minimum(logs[:, -1:] - logs[:, -2:-1], -1e-12)
        logs[:, -1:] -= np.log(-np.expm1(log_onward))
        logs -= logs.max(axis=1, keepdims=True)
        logs -= np.log(np.exp(logs).sum(axis=1, keepdims=True))
        too_short = np.full((len(points), self.minimum[state] - 1), -np.inf)
        return Stay(np.concatenate([too_short, logs[:, :-1]], axis=1), logs[:, -1:], log_onward)

    def _points(self) -> Floats:
        return np.column_stack([getattr(self, name) for name in self._names])

    def _stay(self, state: int) -> Stay:
        return Stay(*(field[0] for field in self._stays_at(state, self._points()[state, None])))

    def _quadratic(
        self, state: int, logs: Floats, counts: StayCounts
    ) -> tuple[float, Floats, Floats]:
        """The counts' log-likelihood at the `logs` of the two parameters, its slopes and bends."""
        stays = self._stays_at(state, np.exp(logs + _STENCIL))
        ended, cut_off = counts.stays[:, state] * (counts.lengths >= self.minimum[state])
        heights = stays.log_probabilities(counts.lengths[ended > 0]) @ ended[ended > 0]
        if cut_off.any():
            heights += stays.log_survivals(counts.lengths[cut_off > 0]) @ cut_off[cut_off > 0]
        rises = heights - heights[0]
        bends = rises[1:3] + rises[3:5]
        across = (rises[5] + rises[6] - bends.sum()) / 2
        hessian = np.array([[bends[0], across], [across, bends[1]]]) / _STEP**2
        return heights[0], (rises[1:3] - rises[3:5]) / (2 * _STEP), hessian

    def _peak(self, state: int, logs: Floats, free: Bools, counts: StayCounts) -> Floats:
        """By Newton's method from these `logs`, with each step halved until it climbs."""
        stays = counts.stays[:, state].sum()
        low, high = _BOUNDS.copy()
        if counts.stays[0, state].sum() < _FEW_STAYS:
            # Both parameters are then on a ridge, which leads to ever wider tables for no gain.
            steps = counts.stays[:, state].sum(axis=0) @ counts.lengths / min(stays, 1)
            high[0] = min(high[0], np.log(2 * steps))
            low[1] = 0.0
        low = np.minimum(low, logs)
        high = np.maximum(high, logs)
        height, slopes, hessian = self._quadratic(state, logs, counts)
        for _ in range(_MOST_NEWTON_STEPS):
            if height > -_SURE_GAIN * stays:  # all but certain, as where no stay has ended
                break
            moving = free & np.where(slopes > 0, logs < high - 1e-9, logs > low + 1e-9)
            bends, axes = np.linalg.eigh(hessian * np.outer(moving, moving))
            pulls = (slopes * moving) @ axes
            step = axes @ (pulls / np.maximum(abs(bends), abs(pulls) + 1e-300)) * moving
            if abs(step).max() < 0.01 and step @ slopes < _SURE_GAIN * stays:
                return np.asarray((logs + step).clip(low, high))
            while step @ slopes > _LEAST_GAIN * stays:
                tried = (logs + step).clip(low, high)
                there = self._quadratic(state, tried, counts)
                if there[0] >= height:
                    break
                step /= 2
            else:
                break
            logs = tried
            height, slopes, hessian = there
        return logs

    def _updated_stays(self, counts: StayCounts, restrictions: Restrictions) -> dict[str, Floats]:
        points = self._points()
        free = ~np.column_stack([restrictions.locked(name, points[:, 0]) for name in self._names])
        has_stays = counts.stays.sum(axis=(0, 2)) > 1e-12 * counts.stays.sum()
        for state in np.flatnonzero(has_stays & free.any(axis=1) & ~self.never_left).tolist():
            peak = np.exp(self._peak(state, np.log(points[state]), free[state], counts))
            points[state, free[state]] = np.minimum(peak, (MAX_STAY, _MOST_SHAPE))[free[state]]
        return dict(zip(self._names, points.T, strict=True))

    def _stay_gradient(self, counts: StayCounts) -> dict[str, Floats]:
        points = self._points()
        slopes = np.zeros(points.shape)
        for state in np.flatnonzero(~self.never_left).tolist():
            slopes[state] = self._quadratic(state, np.log(points[state]), counts)[1] / points[state]
        return dict(zip(self._names, slopes.T, strict=True))


class NegativeBinomialDurations(_ShapedDurations):
    """Stays that last a `minimum` of steps, and a negative binomial number more.

    jumps: K x K, with zeros on the diagonal; or a row of zeros, for a state that is never left.
    extra_means: K means of those further steps.
    extra_shapes: K; their variance is mean + mean ** 2 / shape. A shape of 1 is geometric.
    minimum: one for all the states, or one for each.
    """

    extra_means = Positive("K", most=MAX_STAY)
    extra_shapes = Positive("K", most=_MOST_SHAPE)
    _names = "extra_means", "extra_shapes"

    def __init__(
        self,
        jumps: ArrayLike,
        extra_means: ArrayLike,
        extra_shapes: ArrayLike,
        minimum: int | Iterable[int] = 1,
    ) -> None:
        super().__init__(jumps)
        self.extra_means = extra_means
        self.extra_shapes = extra_shapes
        self.minimum = self._for_each_state(minimum, "the shortest stay")

    @staticmethod
    def _log_weights(means: Floats, shapes: Floats, count: int) -> Floats:
        steps = np.arange(count - 1.0)
        logs = np.zeros((len(means), count))
        ratios = (shapes + steps) / (steps + 1) * (means / (means + shapes))
        np.log(np.maximum(ratios, 1e-300)).cumsum(axis=1, out=logs[:, 1:])
        return logs

    @staticmethod
    def _scale(mean: float, shape: float) -> float:
        return 1 + mean / shape

    def _geometric(self, means: Floats) -> dict[str, Floats]:
        onward = geometric_onward(means, np.array(self.minimum))
        extra = np.minimum(onward / (1 - onward), MAX_STAY)
        return {"extra_means": extra, "extra_shapes": np.ones(len(means))}


class GammaDurations(_ShapedDurations):
    """Stays whose probabilities are in proportion to a gamma density at 1, 2, 3 and so on.

    jumps: K x K, with zeros on the diagonal; or a row of zeros, for a state that is never left.
    gamma_means: K means of those densities, which are their shapes times their scales.
    gamma_shapes: K. A shape of 1 is geometric.
    minimum: the length that has the density at 1; one for all the states, or one for each.
    """

    gamma_means = Positive("K", most=MAX_STAY)
    gamma_shapes = Positive("K", most=_MOST_SHAPE)
    _names = "gamma_means", "gamma_shapes"

    def __init__(
        self,
        jumps: ArrayLike,
        gamma_means: ArrayLike,
        gamma_shapes: ArrayLike,
        minimum: int | Iterable[int] = 1,
    ) -> None:
        super().__init__(jumps)
        self.gamma_means = gamma_means
        self.gamma_shapes = gamma_shapes
        self.minimum = self._for_each_state(minimum, "the shortest stay")

    @staticmethod
    def _log_weights(means: Floats, shapes: Floats, count: int) -> Floats:
        # About the mean, or a large shape would cost the digits that differences need
        lengths = np.arange(1.0, count + 1) / np.maximum(means, 1e-100)
        return np.asarray((shapes - 1) * np.log(lengths) - shapes * (lengths - 1))

    @staticmethod
    def _scale(mean: float, shape: float) -> float:
        return mean / shape

    def _geometric(self, means: Floats) -> dict[str, Floats]:
        scales = -1 / np.log(geometric_onward(means, np.array(self.minimum)))
        return {"gamma_means": np.minimum(scales, MAX_STAY), "gamma_shapes": np.ones(len(means))}
