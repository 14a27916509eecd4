"""Tabulates a Python function."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import NDArray

from ._arrays import as_array
from ._errors import InputError

Array = NDArray[np.float64]

# A first solve is tried with at most FIRST samples, and none with more than MOST. A table has at most LARGEST values.
FIRST, MOST, LARGEST = 18_000, 300_000, 2_200_000
# The most intervals between the samples along one axis.
LONGEST = 2048


class Function:
    """A Python function, to stand wherever a formula or a parameter can.

    `Function(f, x=(-5, 5), y=(-5, 5))` calls `f(x, y)`, with arrays if it takes them and otherwise point by point.
    Give `t=(0, 1)` too for `f(x, y, t)`; if `f` has a parameter named `t`, the problem's times will do.
    On the whole space the box is where the solve is cut off, so it must hold all the mass that matters.
    `evaluations` counts the points at which `f` has been called. They are kept for later solves.
    """

    def __init__(self, f: Callable[..., Any], **box: tuple[float, float]) -> None:
        if not callable(f) or not 1 <= len(box) <= 3:
            raise InputError("give a function and the ends of one to three variables, as in Function(f, x=(-5, 5))")
        order = sorted(box, key=lambda name: {"x": 0, "y": 1, "t": 3}.get(name, 2))
        self.box = {name: _ends(name, box[name]) for name in order}
        self.f, self.evaluations = f, 0
        self._timed = "t" not in box and _takes_time(f)
        self._vectorised: bool | None = None
        self._values: Array | None = None

    def __repr__(self) -> str:
        return f"Function({getattr(self.f, '__name__', 'f')}, {', '.join(f'{k}={v}' for k, v in self.box.items())})"

    def _cover(self, span: tuple[float, float] | None) -> None:
        """Takes the problem's times, if the function has a time and no range for it."""
        if self._timed and span is None:
            raise InputError(f"{self!r} takes t: give its range, as in t=(0, 1)")
        if self._timed and span is not None and self.box.get("t") != span:
            self.box["t"], self._values = span, None

    def _call(self, points: list[Array]) -> Array:
        self.evaluations += len(points[0])
        values = self._together(points) if self._vectorised is not False else None
        if values is None:
            values = np.array([self._at(point) for point in zip(*(p.tolist() for p in points), strict=True)])
        for i in np.flatnonzero(~np.isfinite(values))[:1]:
            raise InputError(f"{self!r} is {values[i]} at {self._name([p[i] for p in points])}")
        return values

    def _together(self, points: list[Array]) -> Array | None:
        """Returns the values from one call, or None if the function takes no arrays or fails on these."""
        try:
            values = as_array(self.f(*(p.copy() for p in points))).astype(float, casting="same_kind")
            values = values.reshape(len(points[0]))
        except Exception:
            self._vectorised = self._vectorised or False
            return None
        if self._vectorised is None:
            # A function of one point may take arrays without complaint, and mix them up.
            self._vectorised = True
            for i in len(values) // 3, len(values) - 2:
                try:
                    alone = self._at(tuple(float(p[i]) for p in points))
                except InputError:
                    break
                if abs(alone - values[i]) > 1e-4 * np.abs(values).max():
                    self._vectorised = False
        return values if self._vectorised else None

    def _at(self, point: tuple[float, ...]) -> float:
        try:
            try:
                value = self.f(*point)
            except (TypeError, AttributeError, IndexError):
                value = self.f(*(np.array([v]) for v in point))
            return float(as_array(value).astype(float, casting="same_kind").item())
        except Exception as error:
            raise InputError(f"{self!r} raised {type(error).__name__} at {self._name(point)}: {error}") from error

    def _name(self, point: Any) -> str:
        return ", ".join(f"{name} = {value:.8g}" for name, value in zip(self.box, point, strict=True))

    def _resample(self, intervals: list[int]) -> Array:
        """Fills a grid of Chebyshev points, which holds any with half as many."""
        values = np.full([n + 1 for n in intervals], np.nan)
        if self._values is not None:
            steps = (n // (old - 1) for n, old in zip(intervals, self._values.shape, strict=True))
            values[tuple(slice(None, None, step) for step in steps)] = self._values
        missing = np.nonzero(np.isnan(values))
        shares = [(1 + np.cos(np.pi * i / n)) / 2 for i, n in zip(missing, intervals, strict=True)]
        values[missing] = self._call(
            [lo + s * (hi - lo) for s, (lo, hi) in zip(shares, self.box.values(), strict=True)]
        )
        self._values = values
        return values

    def _tabulate(self, error: float, most: int) -> tuple[Array, Array]:
        """Returns a table on an even grid that is good to about the error, and a coarser one to check it by."""
        values = (
            self._values
            if self._values is not None
            else self._resample([32 if len(self.box) < 3 else 16] * len(self.box))
        )
        while True:
            series = _series(values)
            allowed = max(error * min(1.0, float(np.ptp(values))), 1e-14 * float(np.abs(values).max()))
            tails = _tails(series) * (np.array(values.shape) <= LONGEST)
            worst = int(np.argmax(tails))
            if tails[worst] <= allowed or 2 * values.size > most:
                break
            values = self._resample([(n - 1) * (2 if k == worst else 1) for k, n in enumerate(values.shape)])
        # A cubic spline is off by about a hundredth of the fourth difference, and on half the grid by 16 times that.
        intervals = [32] * values.ndim
        while True:
            table = _evenly(series, intervals)
            rough = [np.abs(np.diff(table, 4, axis=k)).max() / 6 for k in range(table.ndim)]
            rough = [r if n < 8 * own else 0 for r, n, own in zip(rough, intervals, values.shape, strict=True)]
            worst = int(np.argmax(rough))
            if rough[worst] <= allowed or 2 * table.size > LARGEST:
                break
            intervals[worst] *= 2
        halves = [n // 2 for n in intervals]
        coarse = _evenly(series[tuple(slice(_kept(n)) for n in values.shape)], halves)
        if _tails(series).max() > allowed:
            # The last terms of a slow series cancel in any mean, but what they have done to the first does not.
            fine = _evenly(series, halves)
            coarse = fine + 3 * np.abs(coarse - fine)
        return table, coarse


def _ends(name: str, ends: Any) -> tuple[float, float]:
    values = as_array(ends)
    if values.shape != (2,) or values.dtype.kind not in "fiu" or not -math.inf < values[0] < values[1] < math.inf:
        raise InputError(f"the range of {name} must be two finite numbers, the lower first, not {ends!r}")
    return float(values[0]), float(values[1])


def _takes_time(f: Callable[..., Any]) -> bool:
    try:
        time = inspect.signature(f).parameters.get("t")
    except ValueError:  # as for one of NumPy's own
        return False
    return time is not None and time.default is time.empty


def _kept(count: int) -> int:
    """Returns how many terms of a series its coarse twin keeps."""
    return 2 * count // 3


def _tails(series: Array) -> Array:
    """Returns the size of the terms that the coarse twin leaves out along each axis."""
    return np.array([np.abs(np.moveaxis(series, k, 0)[_kept(n) :]).sum() for k, n in enumerate(series.shape)])


def _series(values: Array) -> Array:
    """Returns the coefficients of the Chebyshev series through the values, by cosine transforms."""
    for _ in range(values.ndim):
        values = np.fft.rfft(np.concatenate([values, values[-2:0:-1]]), axis=0).real / (len(values) - 1)
        values[[0, -1]] /= 2
        values = np.moveaxis(values, 0, -1)
    return values


def _evenly(series: Array, intervals: list[int]) -> Array:
    for n in intervals:
        series = np.tensordot(series, chebyshev.chebvander(np.linspace(-1, 1, n + 1), len(series) - 1), (0, 1))
    return series
