"""Takes arrays as other libraries give them."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError


def as_array(value: Any) -> NDArray[Any]:
    """Returns any array-like in NumPy, from whichever device, in the precision that it has."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = (value.float() if str(value.dtype).endswith("bfloat16") else value).numpy()
    elif isinstance(value, list | tuple) and any(hasattr(item, "detach") for item in value[:1]):
        value = [as_array(item) for item in value]
    try:
        array = np.asarray(value)
        return array if array.dtype.kind in "biufcU" or array.dtype.names else array.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"a {type(value).__name__} is no array of numbers: {error}") from error


def named_arrays(value: Any) -> dict[str, NDArray[Any]] | None:
    """Returns the columns of numbers in a mapping, a data frame or a structured array, and otherwise None."""
    names = getattr(getattr(value, "dtype", None), "names", None)
    if names is None and (isinstance(value, Mapping) or hasattr(value, "columns")):
        names = value if isinstance(value, Mapping) else value.columns
    if names is None:
        return None
    arrays = {str(name): value[name] for name in names}
    return {
        name: as_array(a)
        for name, a in arrays.items()
        if getattr(getattr(a, "dtype", None), "kind", "f") not in "OUSMT"
    }


def save(value: Any, stem: Path) -> str:
    """Writes an array or named arrays to a file, and returns its path. A path stands for itself."""
    if isinstance(value, str | os.PathLike):
        return os.path.abspath(value)
    arrays: dict[str, Any] | None = named_arrays(value)
    if arrays is None:
        np.save(f"{stem}.npy", as_array(value))
        return f"{stem}.npy"
    np.savez(f"{stem}.npz", **arrays)
    return f"{stem}.npz"


def chains(samples: Any) -> list[Any]:
    """Returns a list of files, or of arrays that differ in length, as it is, and anything else in a list of its own."""
    if not isinstance(samples, list | tuple) or len(samples) == 0:
        return [samples]
    if isinstance(samples[0], str | os.PathLike) or (
        len(samples) <= 1000 and len({np.shape(s)[:1] for s in samples}) > 1
    ):
        return list(samples)
    return [samples]


def draws(posterior: Any, columns: Sequence[str] | None) -> NDArray[Any]:
    """Returns chains × draws × columns of an ArviZ posterior. A column is a variable, or a part such as "theta[0]"."""
    parts = []
    for column in columns or list(posterior.data_vars):
        name, *index = re.split(r"\[|,", str(column).removesuffix("]"))
        try:
            variable = posterior[name]
            if hasattr(variable, "dims"):
                variable = variable.transpose("chain", "draw", ...)
            part: Any = (slice(None), slice(None), *map(int, index))
            values = as_array(getattr(variable, "values", variable))[part]
        except (KeyError, IndexError, ValueError) as error:
            known = ", ".join(map(str, getattr(posterior, "data_vars", posterior)))
            raise InputError(f"the posterior has no {column}; its variables are {known}") from error
        parts.append(values.reshape(*values.shape[:2], -1))
    return np.concatenate(parts, axis=-1)
