"""The commands. Any further keyword is the flag of that name, such as `time_limit=10` or `log_weights="w"`."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ._arrays import as_array, chains, draws, named_arrays, save
from ._errors import InputError, ToleranceError
from ._function import FIRST, MOST
from ._problem import Writer
from ._program import Outcome, Scratch, in_notebook, run
from ._results import Result, Samples, Solution, Study, Validation, load

PathLike = str | os.PathLike[str]
Problem = Mapping[str, Any] | PathLike | Solution
Settings = Mapping[str, Any] | None
R = TypeVar("R", bound=Result)

# The end of the program's message when finer tables would help.
ROUGH_TABLES = "sample them more finely"


def _flags(options: Mapping[str, Any]) -> list[str]:
    flags = []
    for name, value in options.items():
        flag = "--" + {"n": "particles"}.get(name, name).replace("_", "-")
        if isinstance(value, list | tuple):
            flags.append(f"{flag}={','.join(map(str, value))}")
        elif value is True:
            flags.append(flag)
        elif value is not None and value is not False:
            flags.append(f"{flag}={value}")
    return flags


def _source(problem: Problem, settings: Settings, reuse: bool) -> Any:
    """Returns what a command reads. A solution is its folder, if that can spare the command a solve, or its problem."""
    if not isinstance(problem, Solution):
        return problem
    return problem.folder if reuse and not settings else problem.folder / "problem.toml"


@contextlib.contextmanager
def _workspace() -> Iterator[Scratch]:
    """Gives a folder that outlives the block only if that ends with a result."""
    scratch = Scratch()
    try:
        yield scratch
    except BaseException as error:
        if not isinstance(getattr(error, "result", None), Result):
            scratch.remove()
        raise


def _run(
    command: str, arguments: list[str], scratch: Scratch, output: PathLike | None, plots: bool
) -> tuple[Path, Outcome]:
    folder = scratch.path / "result" if output is None else Path(output).absolute()
    return folder, run(command, *arguments, "-o", str(folder), *_flags({"no_plots": not plots}), scratch=scratch.path)


def _conclude(kind: Callable[[Path, str, Scratch], R], folder: Path, outcome: Outcome, scratch: Scratch) -> R:
    # A command that has printed no table has written nothing, whatever an earlier one has left in the folder.
    result = kind(folder, outcome.text, scratch) if outcome.text else None
    if outcome.status == 1 or result is None:
        raise ToleranceError(outcome.message, result)
    return result


def solve(
    problem: Problem, set: Settings = None, *, output: PathLike | None = None, plots: bool = False, **options: Any
) -> Solution:
    """Solves a problem: a dictionary, a file or a built-in's name. `set` changes keys, by their dotted paths.

    The result is kept in the folder `output`, or else in a temporary one.
    """
    error, most, samples = 1.0, FIRST, -1
    with _workspace() as scratch:
        while True:
            writer = Writer(scratch.path, _source(problem, set, False), set or {}, error, most)
            arguments = writer.arguments()
            before, samples = samples, sum(function.evaluations for function in writer.functions)
            folder, outcome = _run("solve", arguments + _flags(options), scratch, output, plots)
            if not (outcome.message.endswith(ROUGH_TABLES) and writer.functions) or (
                samples == before and error < 1e-3
            ):
                return _conclude(Solution, folder, outcome, scratch)
            error, most = error / 30, min(MOST, 4 * most)


def open(folder: PathLike) -> Solution:
    """Returns the solution in the folder of an earlier solve."""
    try:
        return Solution(Path(folder).absolute(), None)
    except (OSError, ValueError) as error:
        run("show", str(Path(folder).absolute()), "--no-plots")  # it has the better words
        raise InputError(f"{folder} holds no solution: {error}") from error


def sample(
    problem: Problem,
    n: int | None = None,
    *,
    set: Settings = None,
    start: Any = None,
    output: PathLike | None = None,
    **options: Any,
) -> Samples:
    """Runs a problem's particle method with n particles, from the points `start` if they are given.

    `method="exact"` draws from the solution instead, and `seed` makes the samples repeatable.
    """
    with Scratch() as scratch:
        arguments = Writer(scratch.path, _source(problem, set, True), set or {}).arguments()
        first = None if start is None else save(start, scratch.path / "start")
        folder, outcome = _run("sample", arguments + _flags({"n": n, "from": first, **options}), scratch, output, False)
        if not outcome.text:
            raise ToleranceError(outcome.message)
        samples = Samples(load(folder / "samples.npz"))
        samples.document = json.loads((folder / "sample.json").read_text(encoding="utf-8"))
    if outcome.status == 1:
        raise ToleranceError(outcome.message, samples)
    return samples


def validate(
    problem: Problem,
    samples: Any = None,
    *,
    set: Settings = None,
    columns: Sequence[str] | None = None,
    chain: bool | None = None,
    output: PathLike | None = None,
    plots: bool | None = None,
    **options: Any,
) -> Validation:
    """Tells whether samples agree with a problem's solution, and prints why if they do not.

    The samples are an array, named arrays, an ArviZ InferenceData, files, or a list of chains. Without any, the
    built-in method is validated. `weights`, `log_weights` and `times` are arrays, or names among the samples.
    """
    if hasattr(samples, "posterior") or hasattr(samples, "data_vars"):
        samples, columns = draws(getattr(samples, "posterior", samples), columns), None
        chain = chain is not False
    for option, name in ("weights", "weights"), ("log_weights", "log_weights"), ("times", "time"):
        if not isinstance(options.get(option), str | None):
            samples = {**(named_arrays(samples) or {"samples": samples}), name: as_array(options.pop(option))}
    with _workspace() as scratch:
        arguments = Writer(scratch.path, _source(problem, set, True), set or {}).arguments()
        for k, part in enumerate([] if samples is None else chains(samples)):
            arguments.append("--samples=" + save(part, scratch.path / f"samples{k or ''}"))
        arguments += _flags({"columns": columns, "chain": chain, **options})
        folder, outcome = _run("validate", arguments, scratch, output, in_notebook() if plots is None else plots)
        result = _conclude(Validation, folder, outcome, scratch)
    if not result.consistent:
        print(result)
    return result


def study(
    problem: Problem,
    vary: Mapping[str, Any],
    *,
    set: Settings = None,
    against: Settings = None,
    quantity: str | Sequence[str] = (),
    output: PathLike | None = None,
    plots: bool | None = None,
    **options: Any,
) -> Study:
    """Runs a problem over the values of some keys, and returns its errors and observed orders."""
    with _workspace() as scratch:
        writer = Writer(scratch.path, _source(problem, set, False), set or {})
        flags = [
            f"--vary={key}={','.join(writer.value(v, key) for v in _listed(values))}" for key, values in vary.items()
        ]
        flags += [f"--against={key}={writer.value(value, key)}" for key, value in (against or {}).items()]
        flags += [f"--quantity={path}" for path in _listed(quantity)] + _flags(options)
        folder, outcome = _run(
            "study", writer.arguments() + flags, scratch, output, in_notebook() if plots is None else plots
        )
        return _conclude(Study, folder, outcome, scratch)


def _listed(values: Any) -> list[Any]:
    return [values] if isinstance(values, str) else list(values)
