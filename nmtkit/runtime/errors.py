"""Errors that a user can cure. `cli.main` turns them into a message and an exit status."""


class InputError(Exception):
    """A file or its content cannot be used. The message names the file, the line and the cure."""

    status = 1


class UsageError(InputError):
    """The options are impossible whatever the files hold."""

    status = 2


class Stopped(InputError):
    """A signal ended the work, after what could be saved was saved."""

    def __init__(self, message: str, signal_number: int) -> None:
        super().__init__(message)
        self.status = 128 + signal_number
