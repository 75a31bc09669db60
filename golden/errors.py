"""The one exception that users are meant to see."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(Exception):
    """Something the user supplied cannot be used. The message is one line that names the cause."""

    def __init__(self, message: str) -> None:
        # Messages quote users' files, in which a word may be of any length.
        super().__init__(re.sub(r"(?<!\S)(\S{250})\S{4,}(\S{100})", r"\1...\2", message))


def require(condition: object, message: str) -> None:
    """Raise `InputError` with `message` unless `condition` holds."""
    if not condition:
        raise InputError(message)


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put `place`, such as a file or a layer, before the message of any `InputError` of the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
