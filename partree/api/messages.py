"""Name options as Python spells them, in the errors and warnings that reach a Python caller.

Everywhere else in partree, a message names an option by its flag. The public functions and methods
that can give such a message have `naming_python_options`, which respells the flags:

    --max-features goes with --trees    `max_features` goes with `trees`
    pass --task regression              pass task='regression'
    pass --no-header                    pass no_header=True

Quoted text and `partree ...` commands stay as they are, and so does a flag that is not one of
Python's options, such as a launcher's. So a message must quote any name or value of the user's.
"""

import functools
import re
import shlex
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, TypeVar, cast, get_args

from partree.errors import Rewording
from partree.export.settings import ExportSettings
from partree.options import (
    AlgorithmChoice,
    Criterion,
    DateOrder,
    Format,
    Layout,
    Options,
    Pruning,
    TaskName,
)

Function = TypeVar("Function", bound=Callable[..., Any])

# The arguments of train, cv and Model.export that are no part of Options or ExportSettings.
_OTHER_ARGUMENTS = ("query", "timeout", "trace", "ranks", "stratify", "group", "time", "format")
_OPTIONS = {*Options.__struct_fields__, *ExportSettings._fields, *_OTHER_ARGUMENTS}
_SWITCHES = {
    "no_header", "one_se", "rules", "keep_state", "local_files", "stratify", "proba", "leaf",
    "raw_text",
}  # fmt: skip
_CHOICES = {
    "algorithm": get_args(AlgorithmChoice),
    "task": get_args(TaskName),
    "criterion": get_args(Criterion),
    "layout": get_args(Layout),
    "prune": get_args(Pruning),
    "date_order": get_args(DateOrder),
    "format": get_args(Format),
    "dialect": ("sqlite", "duckdb", "postgresql"),
}

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
_CLAUSE_END = r"(?=[.,;:](?:\s|$)|$)"
_WORD_END = r"(?![\w/=-]|\.\w)"  # so that a file named --rules.csv is no flag
# Each starts a word, so an apostrophe inside one opens no quotation.
_FLAG_OR_KEPT_TEXT = re.compile(
    rf"(?<![^\s(\[{{])(?:{_QUOTED}|partree [a-z].*?{_CLAUSE_END}|--(?P<flag>[a-z-]+){_WORD_END})"
)
_NUMBER_OR_PLACEHOLDER = r"\d+(?:\.\d+)?|[A-Z]+"  # as in --cp 0.01 or --max-leaves N
_WORD_WITH_A_DIGIT = r"[a-z-]*\d+(?:\.\d+)?[A-Z]?"  # as in --encoding utf-16 or --memory 2.5G


def naming_python_options(**renamed: str) -> Callable[[Function], Function]:
    """Return a decorator that respells the flags in a function's errors and warnings.

    `renamed` has the options that this caller knows by other names, as in trees="n_estimators".
    """
    reword = functools.partial(respelt, renamed=renamed)

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def respelling(*arguments: Any, **keywords: Any) -> Any:
            with Rewording(reword):
                return function(*arguments, **keywords)

        return cast(Function, respelling)

    return decorate


def respelt(message: str, renamed: Mapping[str, str]) -> str:
    """Return the message with each flag, and any value after it, as Python spells them."""
    pieces: list[str] = []
    done, follows_a_flag = 0, False
    while found := _FLAG_OR_KEPT_TEXT.search(message, done):
        option = (found["flag"] or "").replace("-", "_")
        before, after = message[done : found.start()], message[found.end() :]
        if option not in _OPTIONS:
            pieces += [before, found[0]]
            done, follows_a_flag = found.end(), False
            continue
        name = renamed.get(option, option)
        value, length = _value_of(option, before, after)
        if before == " " and follows_a_flag:  # flags in a row become a list of arguments
            before = ", "
        pieces += [before, f"{name}={value}" if value else f"`{name}`"]
        done, follows_a_flag = found.end() + length, True
    return "".join(pieces) + message[done:]


def _value_of(option: str, before: str, after: str) -> tuple[str, int]:
    """Return a flag's value as Python writes it, and how much of the text `after` it replaces.

    The value is empty if the message goes on in prose.
    """
    if option in _SWITCHES:
        return "True", 0
    if option == "positive" and before.endswith("pass "):
        # A class may be any word, so such advice ends the message, quoted as for a shell.
        with suppress(ValueError):
            (label,) = shlex.split(after)
            return repr(label), len(after)
    if option in _CHOICES:
        choice = f"(?:{'|'.join(_CHOICES[option])}){_WORD_END}"
        if listed := re.match(f" ({choice}(?:(?:, | or ){choice})*)", after):
            return re.sub(choice, r"'\g<0>'", listed[1]), listed.end()
    if literal := re.match(f" ({_QUOTED}|(?:{_NUMBER_OR_PLACEHOLDER}){_WORD_END})", after):
        return literal[1], literal.end()
    if word := re.match(f" ({_WORD_WITH_A_DIGIT}){_WORD_END}", after):
        return repr(word[1]), word.end()
    return "", 0
