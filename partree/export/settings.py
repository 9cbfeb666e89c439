"""The options of an export, and the formats that each one suits."""

from collections.abc import Collection
from typing import NamedTuple

from partree.errors import InputError
from partree.options import flag_of

# PMML and ONNX always have what --proba or --leaf would ask of them.
_FORMATS = {
    "depth": ("text", "dot", "svg", "html"),
    "table": ("sql",),
    "dialect": ("sql",),
    "proba": ("sql", "pmml", "onnx"),
    "leaf": ("sql", "pmml", "segments"),
    "raw_text": ("segments",),
}


class ExportSettings(NamedTuple):
    depth: int | None = None
    table: str | None = None
    dialect: str | None = None
    proba: bool = False
    leaf: bool = False
    raw_text: bool = False

    def refuse_unused(self, formats: Collection[str]) -> None:
        """Refuse any option that was given but suits none of these formats."""
        for option, suited in _FORMATS.items():
            is_given = getattr(self, option) is not self._field_defaults[option]
            if is_given and not set(formats).intersection(suited):
                listed = " and ".join(filter(None, [", ".join(suited[:-1]), suited[-1]]))
                raise InputError(f"{flag_of(option)} is for {listed}")

    def for_format(self, name: str) -> "ExportSettings":
        """Return these settings without the options that do not suit the format."""
        own = {key: getattr(self, key) for key, suited in _FORMATS.items() if name in suited}
        return ExportSettings(**own)
