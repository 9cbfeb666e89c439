"""What the parties say before any question.

site         Hello    its version, and the digest of its agreement
coordinator  Start    the run's id, once all sites are there
site         SignedKey      } only with masks
coordinator  RelayedKeys    }
"""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from partree.errors import ProtocolError, printable
from partree.sites.tls.masks import SignedKey

Step = TypeVar("Step")

_MOST_BYTES = 2**20


class Hello(msgspec.Struct, frozen=True):
    version: Annotated[str, Meta(max_length=32)]
    agreement: Annotated[bytes, Meta(max_length=64)]


class Start(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    run: Annotated[str, Meta(pattern=r"^[0-9a-f]{32}\Z")]


class RelayedKeys(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    keys: dict[str, SignedKey]


def decode(content: bytes, kind: type[Step], sender: str) -> Step:
    """Decode one step of the handshake, or raise a ProtocolError that blames `sender`."""
    try:
        if len(content) > _MOST_BYTES:
            raise msgspec.DecodeError("too long")
        return msgspec.msgpack.decode(content, type=kind)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        fault = printable(str(error)[:200])
        raise ProtocolError(f"{sender} sent a malformed {kind.__name__} ({fault})") from None
