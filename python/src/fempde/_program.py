"""Runs the fempde program."""

import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import weakref
from dataclasses import dataclass
from pathlib import Path

from ._errors import InputError

ERASE = b"\r\x1b[K"


@functools.cache
def program() -> str:
    """Returns the path of the program that was installed with this package, unless FEMPDE names another."""
    if "FEMPDE" in os.environ:
        return os.environ["FEMPDE"]
    packages = Path(__file__).parent.parent
    for record in packages.glob("fempde-*.dist-info/RECORD"):
        for name in re.findall(r"^(.*/fempde(?:\.exe)?),", record.read_text(), re.MULTILINE):
            for path in packages / name, packages / "bin" / Path(name).name:  # the second is for pip's --target
                if path.is_file():
                    return str(path.resolve())
    found = shutil.which("fempde")
    if found is None:
        raise FileNotFoundError("the fempde program is missing: install this package again, or set FEMPDE to its path")
    return found


class Scratch:
    """A temporary folder, which is removed with its last user, on leaving a `with` block, or at exit."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="fempde-"))
        self.remove = weakref.finalize(self, _remove, self.path, os.getpid())

    def __enter__(self) -> "Scratch":
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker shares the folder
        shutil.rmtree(path, ignore_errors=True)


@dataclass
class Outcome:
    """What a command has printed, and its exit status."""

    status: int
    text: str
    message: str


def in_notebook() -> bool:
    return "ipykernel" in sys.modules


def run(*arguments: str, scratch: Path | None = None) -> Outcome:
    """Runs a command and shows its progress. Paths in the scratch folder mean nothing to the user, and are left out."""
    environment = {**os.environ, "FEMPDE_PROGRESS": "1"}
    with tempfile.TemporaryFile() as printed:
        with subprocess.Popen(
            [program(), *arguments], stdin=subprocess.DEVNULL, stdout=printed, stderr=subprocess.PIPE, env=environment
        ) as process:
            try:
                assert process.stderr is not None
                said = _follow(process.stderr.fileno())
                process.wait()
            except BaseException:
                _stop(process)
                raise
        printed.seek(0)
        text = printed.read().decode()
    message = re.sub(r"^fempde: ", "", said.strip(), flags=re.MULTILINE)
    text = re.sub(r"\nResults are in .*\n$", "", text)
    if scratch is not None:
        folder = re.escape(str(scratch) + os.sep)
        text = re.sub(rf"^Read {folder}.*\n", "", text, flags=re.MULTILINE)
        message = re.sub(folder, "", re.sub(rf"{folder}problem\.toml[^:]*: ", "", message))
    if process.returncode == 2:
        raise InputError(message)
    if process.returncode == 130:
        raise KeyboardInterrupt
    if process.returncode < 0:
        raise RuntimeError(f"fempde was ended by signal {-process.returncode}, as it is when memory runs out")
    return Outcome(process.returncode, text, message)


def _follow(errors: int) -> str:
    """Passes on the line of progress until a program closes its standard error, and returns all else that it said."""
    interval = 0.1 if in_notebook() or sys.stderr.isatty() else 2.0
    said, width, shown = b"", 0, 0.0
    try:
        while chunk := os.read(errors, 1 << 16):
            said += chunk
            if ERASE not in chunk:
                continue
            earlier, _, line = said.rpartition(ERASE)
            said = earlier.partition(ERASE)[0] + ERASE + line
            if line.endswith(b"]") and time.monotonic() > shown + interval:
                progress = line.decode(errors="replace")
                print("\r" + progress.ljust(width), end="", file=sys.stderr, flush=True)
                width, shown = len(progress), time.monotonic()
    finally:
        if width:
            print("\r" + " " * width + "\r", end="", file=sys.stderr, flush=True)
    return said.replace(ERASE, b"").decode(errors="replace")


def _stop(process: subprocess.Popen[bytes]) -> None:
    process.terminate()
    try:
        process.wait(3)
    except subprocess.TimeoutExpired:
        pass
    finally:
        process.kill()
        process.wait()
