"""What every stored format has: a version, which is read before anything else."""

import msgspec

from partree.errors import InputError


class Versioned(msgspec.Struct):
    format_version: int


def check_version(content: bytes | str, newest: int, where: object) -> None:
    """A format that gains a version migrates its older ones after this."""
    try:
        version = msgspec.json.decode(content, type=Versioned).format_version
    except RecursionError:
        raise msgspec.DecodeError("it is nested too deeply") from None
    if not 1 <= version <= newest:
        raise InputError(
            f"{where} has format version {version}, and the newest that this partree reads is "
            f"{newest}. Upgrade partree"
        )
