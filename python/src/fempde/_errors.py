from typing import Any


class InputError(ValueError):
    """Bad input. The message names the key and the cause."""


class ToleranceError(RuntimeError):
    """The tolerance was missed. `result` is the best result, or None if there is none."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
