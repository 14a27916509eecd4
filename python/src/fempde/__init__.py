"""Finite elements for the continuum equations behind particle samplers.

This package runs the fempde program, which does all the solving.

>>> import fempde
>>> s = fempde.solve("gas-shift")
>>> round(s.value("excess_energy"), 3)
1.0
"""

from ._commands import open, sample, solve, study, validate
from ._errors import InputError, ToleranceError
from ._function import Function
from ._results import Samples, Solution, Study, Validation

__all__ = [
    "Function",
    "InputError",
    "Samples",
    "Solution",
    "Study",
    "ToleranceError",
    "Validation",
    "open",
    "sample",
    "solve",
    "study",
    "validate",
]
