"""partree's exceptions and warnings, and helpers that make their messages safe and useful."""

import difflib
import importlib.util
import re
import warnings
from collections.abc import Callable, Iterable
from contextvars import ContextVar

_PASSWORD = re.compile(
    r"""(?P<lead>(?P<user>\w://[^:/?#[\s]*:)|[?&](?:ssl)?password=)
    (?P<password>(?(user)
        (?!\d+/[^@?#]*[?#])  # a port, in a URI whose table or parameters have an @
        .+?(?:@[^?#\s]*)?(?=@)
        |[^&#\n]+
    ))""",
    re.IGNORECASE | re.VERBOSE,
)

STOPPED = "stopped by a signal, before the result was written"

_reword: ContextVar[Callable[[str], str] | None] = ContextVar("reword", default=None)


class InputError(ValueError):
    """The data, options or set-up cannot be used. The message names the cause."""

    def __init__(self, message: str) -> None:
        sendable = message.encode(errors="backslashreplace").decode()  # a path may be any bytes
        super().__init__(without_passwords(sendable))


class ProtocolError(ConnectionError):
    """Another party is lost, is silent, or has sent what the protocol does not allow."""


class PartreeWarning(UserWarning):
    """The run goes on, but the result may not be what the user meant."""


def without_passwords(text: str) -> str:
    """Hide the password of any database URI in the text."""
    return _PASSWORD.sub(r"\g<lead>***", text)


def find_passwords(text: str) -> list[tuple[str, str]]:
    """Return a pair for each password in a URI: the text that leads up to it, and the password."""
    return [(match["lead"], match["password"]) for match in _PASSWORD.finditer(text)]


def printable(text: str) -> str:
    """Escape each character that could act on a terminal, in text that another party sent."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def warn(message: str) -> None:
    reword = _reword.get()
    warnings.warn(reword(message) if reword else message, PartreeWarning, stacklevel=2)


class Rewording:
    """A `with` block whose warnings and errors have their messages passed through `reword`.

    Where such blocks are nested, only the outermost counts, since that is the one the user called.
    It is a class because `contextmanager` would add 8% to the time of predicting one row.
    """

    def __init__(self, reword: Callable[[str], str]) -> None:
        self._reword = reword

    def __enter__(self) -> None:
        self._token = _reword.set(self._reword) if _reword.get() is None else None

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._token is None:
            return
        _reword.reset(self._token)
        # partree's own errors have only a message. Those of the system also have a number.
        if isinstance(error, (InputError, OSError)) and len(error.args) == 1:
            error.args = (self._reword(str(error.args[0])),)


def require_extra(extra: str, *modules: str) -> None:
    """Raise an InputError that says how to install the `extra`, unless all `modules` are there."""
    for module in modules:
        if importlib.util.find_spec(module) is None:
            raise InputError(
                f'this needs {module}. In partree\'s source folder, run: pip install ".[{extra}]"'
            )


def suggest(name: str, known: Iterable[str]) -> str:
    """Return a sentence that offers the known names nearest to a misspelt one."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=3, cutoff=0.5)
    if nearest:
        return f"Did you mean {' or '.join(repr(by_folded[match]) for match in nearest)}?"
    listed = ", ".join(map(repr, list(by_folded.values())[:12]))
    return f"The names are {listed}{', ...' if len(by_folded) > 12 else ''}."
