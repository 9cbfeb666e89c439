"""What the user has said about how their files are written."""

import codecs
from typing import Any

import msgspec

from partree.data.schema import fold
from partree.errors import InputError, suggest
from partree.options import DateOrder, Options, parse_options

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class Dialect(msgspec.Struct, frozen=True):
    """The options that say how to read a file, such as --delimiter and --na."""

    delimiter: str | None = None
    decimal: str | None = None
    date_order: DateOrder | None = None
    skip_rows: int = 0
    skip_footer: int = 0
    no_header: bool = False
    na: tuple[str, ...] = ()
    encoding: str | None = None
    sheet: str | None = None
    parse: tuple[str, ...] = ()

    def parses(self, column: str) -> bool:
        """Return whether --parse names the column. An item may list several names with commas."""
        return any(fold(column) in map(fold, (item, *item.split(","))) for item in self.parse)


KEYS = Dialect.__struct_fields__


def dialect_of(options: Options) -> Dialect:
    """Pick out and check the options for reading."""
    given = {key: getattr(options, key) for key in KEYS}
    given |= {"skip_footer": options.skip_footer or 0, "parse": options.parse or ()}
    if (delimiter := options.delimiter) is not None:
        given["delimiter"] = delimiter = _DELIMITER_NAMES.get(delimiter.lower(), delimiter)
        if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
            raise InputError(f"bad --delimiter {delimiter!r}: give one ASCII character, or tab")
    if options.encoding is not None:
        try:
            "".encode(options.encoding)  # which also refuses codecs that are not for text
            given["encoding"] = codecs.lookup(options.encoding).name
        except (LookupError, ValueError):
            raise InputError(
                f"there is no --encoding {options.encoding!r}: use a name such as cp1252 or utf-16"
            ) from None
    return Dialect(**given)


def for_new_rows(trained: Options, given: dict[str, Any]) -> Dialect:
    """Return the dialect for rows to predict, from the `given` options and the model's own.

    Only --na, --parse and --no-header carry over from training. The rest describe one file.
    """
    for key in given.keys() - KEYS:
        raise InputError(f"reading has no option {key!r}. {suggest(key, KEYS)}")
    own = parse_options({"target": "", **given})
    carried = {"na": (*trained.na, *own.na), "no_header": trained.no_header or own.no_header}
    carried["parse"] = (*(trained.parse or ()), *(own.parse or ()))
    return dialect_of(msgspec.structs.replace(own, **carried))
