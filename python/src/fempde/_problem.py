"""Turns a problem into the arguments of a command."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._arrays import as_array, save
from ._errors import InputError
from ._function import FIRST, Function

# The keys that name a file.
FILES = {"grid", "coarse", "over", "data", "file"}


class Writer:
    """Writes values as TOML, and the arrays and functions among them as files in a folder."""

    def __init__(self, folder: Path, problem: Any, settings: Mapping[str, Any], error: float = 1, most: int = FIRST):
        self.folder, self.problem, self.settings, self.most = folder, problem, settings, most
        tolerance = self.number("tolerance")
        self.error = error * (tolerance or 1e-4) / 10
        self.functions: list[Function] = []
        self.files = 0
        self.parameters: list[str] = []

    def arguments(self) -> list[str]:
        """Returns the problem and its settings as a command takes them."""
        if isinstance(self.problem, Mapping):
            name = str(self.folder / "problem.toml")
            lines = [f"{_key(key)} = {self.value(value, str(key))}\n" for key, value in _nested(self.problem).items()]
            Path(name).write_text("".join(lines), encoding="utf-8")
        elif isinstance(self.problem, str | os.PathLike):
            name = os.fspath(self.problem)
        else:
            raise InputError(
                f"a problem is a dictionary, a file or a built-in's name, not a {type(self.problem).__name__}"
            )
        flags = [
            f"--set={key}={'' if value is None else self.value(value, key)}" for key, value in self.settings.items()
        ]
        return [os.path.join(".", name) if name.startswith("-") else name, *self.parameters, *flags]

    def number(self, path: str) -> float | None:
        """Returns the number at a dotted key, or the last of a list, if the settings or a dictionary give it."""
        value = _nested(self.problem) if isinstance(self.problem, Mapping) else None
        for key in path.split("."):
            value = value.get(key) if isinstance(value, Mapping) else None
        try:
            return float(np.ravel(self.settings.get(path, value))[-1])
        except (TypeError, ValueError, IndexError):
            return None

    def value(self, value: Any, path: str) -> str:
        if isinstance(value, Function):
            return self.function(value, path)
        if path.rpartition(".")[2] in FILES and not re.fullmatch(
            r"(parameters|observables)\.[^.]*|.*\.exits\..*", path
        ):
            builtin = isinstance(value, str) and value.startswith("builtin:")
            return _string(value if builtin else self.file(value, path))
        if isinstance(value, Mapping):
            entries = ((key, v) for key, v in value.items() if v is not None)
            return "{" + ", ".join(f"{_key(key)} = {self.value(v, f'{path}.{key}')}" for key, v in entries) + "}"
        if isinstance(value, str | os.PathLike):
            return _string(str(os.fspath(value)))
        if isinstance(value, bool | int | float) and not isinstance(value, np.generic):
            return str(value).lower()
        if hasattr(value, "free_symbols") and not hasattr(value, "tolist"):
            return _string(_formula(value))
        if isinstance(value, list | tuple | range):
            return "[" + ", ".join(self.value(v, f"{path}.{i}") for i, v in enumerate(value)) + "]"
        if hasattr(value, "free_symbols"):  # a matrix, of which one column is a vector
            return self.value(list(value) if value.shape[-1] == 1 else value.tolist(), path)
        if callable(value):
            raise InputError(f"{path}: give a Python function its box, as in fempde.Function(f, x=(-5, 5), y=(-5, 5))")
        if hasattr(value, "__array__") or hasattr(value, "__float__"):
            return self.value(as_array(value).tolist(), path)
        raise InputError(f"{path}: a problem cannot hold a {type(value).__name__}")

    def file(self, value: Any, path: str) -> str:
        self.files += 1
        return save(
            value, self.folder / re.sub(r"\W+", "_", f"{path.removeprefix('parameters.')}.{self.files}", flags=re.ASCII)
        )

    def function(self, function: Function, path: str) -> str:
        """Returns a function's table or, where a formula stands, the name of a new parameter that is that table."""
        end = self.number("time.end")
        start, end = self.number("time.start") or 0.0, self.number("time.outputs") if end is None else end
        function._cover(None if end is None or end <= start else (start, end))
        self.functions.append(function)
        table, coarse = function._tabulate(self.error, self.most)
        name = "parameters.function_" + re.sub(r"\W", "_", path, flags=re.ASCII)
        named = re.fullmatch(r"parameters\.[^.]*", path)
        text = self.value({"grid": table, "coarse": coarse, "cut": True, **function.box}, path if named else name)
        if named:
            return text
        self.parameters.append(f"--set={name}={text}")
        return _string(name.removeprefix("parameters."))


def _nested(problem: Mapping[Any, Any]) -> dict[Any, Any]:
    """Returns a problem with its dotted keys, such as "time.end", taken apart."""
    nested = {key: value for key, value in problem.items() if "." not in str(key) and value is not None}
    for key, value in problem.items():
        table, _, rest = str(key).partition(".")
        if rest:
            nested[table] = _nested({**nested.get(table, {}), rest: value})
    return nested


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _key(key: Any) -> str:
    return _string(str(key))


OPERATORS = {"Add": "+", "Mul": "*", "Pow": "^", "And": "*"}
CONSTANTS = {"BooleanTrue": "1", "BooleanFalse": "0", "Pi": "pi"}


def _formula(e: Any) -> str:
    """Returns the text of a SymPy expression."""
    kind = type(e).__name__
    if kind in CONSTANTS:
        return CONSTANTS[kind]
    if e.is_Symbol:
        return str(e.name)
    if kind == "Piecewise":
        text = "0"
        for value, condition in reversed(e.args):
            holds = _formula(condition)
            text = f"(({holds} > 0)*{_formula(value)} + ({holds} == 0)*{text})"
        return text
    if not e.args:
        try:
            return f"({float(e)!r})"
        except TypeError as error:
            raise InputError(f"{e} is no real number") from error
    parts = [_formula(part) for part in e.args]
    if kind in OPERATORS or e.is_Relational:
        return "(" + f" {OPERATORS.get(kind) or e.rel_op} ".join(parts) + ")"
    forms = {"Not": f"({parts[0]} == 0)", "Heaviside": f"({parts[0]} > 0)", "erfc": f"(1 - erf({parts[0]}))"}
    return forms.get(kind, f"{'max' if kind == 'Or' else kind.lower()}({', '.join(parts)})")
