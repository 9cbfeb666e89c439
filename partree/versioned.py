"""What every stored format has: a version, which is read before anything else."""

import msgspec

from partree.errors import InputError


class Versioned(msgspec.Struct):
    format_version: int


def check_version(content: bytes | str, newest: int, where: object) -> None:
    """Refuse a JSON document whose format version is not 1 to `newest`. `where` names its file."""
    try:
        stored = msgspec.json.decode(content, type=Versioned)
    except RecursionError:
        raise msgspec.DecodeError("it is nested too deeply") from None
    refuse_newer(stored, newest, where)


def refuse_newer(stored: Versioned, newest: int, where: object) -> None:
    """Do as `check_version` does, for a document that is already decoded."""
    if not 1 <= (version := stored.format_version) <= newest:
        raise InputError(
            f"{where} has format version {version}, and the newest that this partree reads is "
            f"{newest}. Upgrade partree"
        )
