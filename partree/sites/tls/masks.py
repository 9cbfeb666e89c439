"""Masks that cancel in the sum of all sites' answers (Bonawitz and others, 2017, with no recovery).

Each pair of sites shares a secret that the coordinator, which relays their keys, cannot learn.
One of the pair adds a stream that is drawn from it, and the other subtracts that, modulo 2^64.
"""

import hashlib

import msgspec
import numpy as np
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from numpy.typing import NDArray

from partree.errors import ProtocolError
from partree.sites.agreement import Agreement
from partree.sites.tls.identity import Identity


class SignedKey(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A site's public X25519 key for one run."""

    key: bytes
    signature: bytes


def is_genuine(signed: SignedKey, site: str, run: str, agreement: Agreement) -> bool:
    """Whether that site signed this key, for this run of this agreement."""
    statement = _statement(signed.key, site, run, agreement)
    return agreement.sites[site].has_signed(statement, signed.signature)


class Masks:
    """One site's masks for one run. Send `signed_key`, and call `pair_with` before any answer."""

    def __init__(self, identity: Identity, run: str, agreement: Agreement) -> None:
        self._name, self._run, self._agreement = identity.name, run, agreement
        self._key = X25519PrivateKey.generate()
        public = self._key.public_key().public_bytes_raw()
        signature = identity.key.sign(_statement(public, identity.name, run, agreement))
        self.signed_key = SignedKey(public, signature)
        self._secrets: dict[str, bytes] = {}
        self._history = hashlib.sha256(agreement.digest + run.encode())
        self._n_answers = 0

    def pair_with(self, keys: dict[str, SignedKey]) -> None:
        """Check all sites' keys, as the coordinator relayed them, and derive a secret with each."""
        if keys.keys() != self._agreement.sites.keys():
            raise ProtocolError("the coordinator relayed keys of other sites than the agreed ones")
        for site, signed in keys.items():
            if not is_genuine(signed, site, self._run, self._agreement):
                raise ProtocolError(
                    f"the coordinator relayed a key that {site} did not sign. With it, the "
                    "coordinator could have taken off this site's masks. No count was sent"
                )
            if site != self._name:
                try:
                    public = X25519PublicKey.from_public_bytes(signed.key)
                    self._secrets[site] = self._key.exchange(public)
                except ValueError:
                    raise ProtocolError(f"{site} signed a key that cannot be used") from None

    def note(self, message: bytes) -> None:
        """Mix a message of the coordinator into all later masks.

        So if it asks sites different things, to single one out, their masks do not cancel.
        """
        self._history.update(len(message).to_bytes(8) + message)

    def applied_to(self, words: NDArray[np.int64]) -> NDArray[np.int64]:
        """Return a masked copy of the next answer. Each call uses new masks."""
        assert len(self._secrets) == len(self._agreement.sites) - 1, "pair first"
        self._n_answers += 1
        occasion = b"partree mask" + self._n_answers.to_bytes(8) + self._history.digest()
        masked = words.copy()
        for site, secret in self._secrets.items():
            key = HKDF(SHA256(), 32, salt=None, info=occasion).derive(secret)
            # The key serves once, so the nonce can be fixed.
            stream = Cipher(algorithms.ChaCha20(key, bytes(16)), None).encryptor()
            mask = np.frombuffer(stream.update(bytes(words.nbytes)), "<i8")
            (np.add if self._name < site else np.subtract)(masked, mask, out=masked)
        return masked


def _statement(key: bytes, site: str, run: str, agreement: Agreement) -> bytes:
    """What a site signs. It ties the key to the site, the run and the agreement."""
    return msgspec.msgpack.encode(["partree mask key", agreement.digest, run, site, key])
