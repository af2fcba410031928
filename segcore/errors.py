"""Errors that the caller's input causes. Anything else that is raised is a fault of ours."""


class SegcoreError(Exception):
    """Bad input, with a stable `code` for programs and a `message` that names the cause."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


class VideoError(SegcoreError):
    """The file is not a usable video."""


class ResultError(SegcoreError):
    """A result cannot be read, or does not hold what was asked of it."""
