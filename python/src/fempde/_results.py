"""What the commands return."""

import base64
import html
import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import as_array, save
from ._errors import ToleranceError
from ._program import Scratch, run

Arrays = dict[str, NDArray[Any]]


def load(path: Path) -> Arrays:
    with np.load(path) as archive:
        return dict(archive)


class Result:
    """The folder that a command has written. `document` is its JSON document, and `str` gives its table."""

    def __init__(self, folder: Path, document: str, text: str | None, scratch: Scratch | None = None) -> None:
        self.folder, self._text, self._scratch = folder, text, scratch
        self.document: dict[str, Any] = json.loads((folder / document).read_text(encoding="utf-8"))

    def __repr__(self) -> str:
        return (self._text or "").rstrip()

    def _pictures(self) -> list[bytes]:
        return [path.read_bytes() for path in sorted(self.folder.glob("*.png"))]

    def _repr_html_(self) -> str:
        images = (base64.b64encode(png).decode() for png in self._pictures())
        tags = "".join(f'<img src="data:image/png;base64,{image}" style="max-width: 46em">' for image in images)
        return f"<pre>{html.escape(repr(self))}</pre>{tags}"

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Copies the result to a folder that does not exist yet. Otherwise it lasts as long as this object."""
        shutil.copytree(self.folder, folder)


class Solution(Result):
    """A solved problem. `time` holds the times of its frames."""

    def __init__(self, folder: Path, text: str | None, scratch: Scratch | None = None) -> None:
        super().__init__(folder, "summary.json", text, scratch)
        self.converged: bool = self.document["converged"]
        self.time: NDArray[np.float64] = np.array([frame["time"] for frame in self.document.get("frames") or []], float)

    def value(self, path: str) -> Any:
        """Returns one of the results, or an array over the frames, by its path, such as "kl" or "observables.mean"."""
        found = _find(self.document, path)
        if found is None:
            frame = (self.document.get("frames") or [{}])[-1]
            names = [*_paths(self.document.get("results") or {}), *_paths(frame)]
            raise KeyError(f"there is no {path}; there are {', '.join(names)}")
        return found

    def error(self, path: str) -> Any:
        """Returns the estimated error of `value(path)`, which is NaN where there is no estimate."""
        found = _find(self.document.get("errors") or {}, path)
        return self.value(path) * np.nan if found is None else found

    @property
    def fields(self) -> Arrays:
        """The arrays of solution.npz: the mesh, and each frame's fields at its vertices."""
        return load(self.folder / "solution.npz")

    def evaluate(self, points: Any, time: float | None = None) -> Arrays:
        """Returns the fields at some points, in every frame or at one time. Their first axis runs over those times."""
        with Scratch() as scratch:
            flags = [] if time is None else [f"--time={float(time)!r}"]
            file = save(points if hasattr(points, "columns") else {"points": as_array(points)}, scratch.path / "points")
            folder = str(self.folder)
            outcome = run("eval", folder, "--points", file, "-o", str(scratch.path), *flags, scratch=scratch.path)
            if not (scratch.path / "values.npz").exists():
                raise ToleranceError(outcome.message)
            values = load(scratch.path / "values.npz")
        if outcome.status == 1 and self.converged:
            raise ToleranceError(outcome.message, values)
        return values

    def __repr__(self) -> str:
        if self._text is None:
            self._text = run("show", str(self.folder), "--no-plots").text
        return super().__repr__()

    def _pictures(self) -> list[bytes]:
        if (pictures := super()._pictures()) or not (self.folder / "state.json").exists():
            return pictures
        with Scratch() as scratch:
            run("show", str(self.folder), "-o", str(scratch.path))
            return [path.read_bytes() for path in sorted(scratch.path.glob("*.png"))]


def _paths(node: dict[str, Any]) -> list[str]:
    return [p for k, v in node.items() for p in ([f"{k}.{rest}" for rest in _paths(v)] if isinstance(v, dict) else [k])]


def _descend(node: Any, path: str) -> Any:
    """Returns what lies at a dotted path, or None. A key may itself hold dots."""
    if isinstance(node, list):
        node = {str(i): item for i, item in enumerate(node)}
    if not isinstance(node, dict):
        return None
    if path in node:
        return np.nan if node[path] is None else None if isinstance(node[path], dict) else node[path]
    key, _, rest = path.partition(".")
    return _descend(node.get(key), rest) if rest else None


def _find(document: dict[str, Any], path: str) -> Any:
    found = _descend(document.get("results"), path)
    if found is None and path.startswith(("results.", "frames.")):
        found = _descend(document, path)
    if found is not None:
        return np.array(found, float) if isinstance(found, list) else float(found)
    frames = [_descend(frame, path) for frame in document.get("frames") or []]
    known = [np.array(value, float) for value in frames if value is not None]
    return np.array([known[0] * np.nan if value is None else value for value in frames], float) if known else None


class Samples(dict[str, NDArray[Any]]):
    """The arrays of samples.npz. `document` holds sample.json, which says how they were made."""

    document: dict[str, Any]


class Validation(Result):
    """The comparison of samples with a solution. `frames` holds the details of each frame."""

    def __init__(self, folder: Path, text: str, scratch: Scratch | None = None) -> None:
        super().__init__(folder, "validation.json", text, scratch)
        self.consistent: bool = self.document["consistent"]
        self.p_value: float = self.document["p_value"]
        self.frames: list[dict[str, Any]] = self.document["frames"]

    def __bool__(self) -> bool:
        return self.consistent


class Study(Result):
    """A convergence study. `orders` holds the observed orders by path, and `runs` and `series` are as in study.json."""

    def __init__(self, folder: Path, text: str, scratch: Scratch | None = None) -> None:
        super().__init__(folder, "study.json", text, scratch)
        self.orders: dict[str, list[Any]] = self.document.get("orders") or {}
        self.runs: list[dict[str, Any]] = self.document["runs"]
        self.series: list[dict[str, Any]] = self.document.get("series") or []
