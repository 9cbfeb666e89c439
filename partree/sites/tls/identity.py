"""A party's Ed25519 key and its self-signed certificate. The agreement is what vouches for one."""

import datetime
import os
import ssl
import uuid
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.x509.oid import NameOID

from partree.errors import InputError
from partree.outputs import write_bytes

_PEM, _DER = serialization.Encoding.PEM, serialization.Encoding.DER
_CLOCK_SLACK = datetime.timedelta(days=1)  # a certificate is backdated, for peers with slow clocks
_REMEDY = "Its holder can make another with partree keygen"


@dataclass(frozen=True)
class Certificate:
    path: Path
    der: bytes
    public_key: bytes
    valid_from: datetime.datetime
    valid_until: datetime.datetime

    def has_signed(self, statement: bytes, signature: bytes) -> bool:
        try:
            Ed25519PublicKey.from_public_bytes(self.public_key).verify(signature, statement)
        except InvalidSignature:
            return False
        return True

    def check_dates(self, holder: str) -> None:
        now, name = datetime.datetime.now(datetime.UTC), f"{holder}'s certificate {self.path}"
        if now > self.valid_until:
            raise InputError(f"{name} expired on {self.valid_until:%Y-%m-%d}. {_REMEDY}")
        if now < self.valid_from:
            raise InputError(f"{name} is valid from {self.valid_from:%Y-%m-%d}. Check the clock")


@dataclass(frozen=True)
class Identity:
    """This party's name in the agreement, with its certificate and its private key."""

    name: str
    certificate: Certificate
    key_path: Path
    key: Ed25519PrivateKey

    def tls_context(self, peers: list[Certificate], is_server: bool) -> ssl.SSLContext:
        """Set up TLS 1.3, in which both ends show a certificate and only `peers` are trusted."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if is_server else ssl.PROTOCOL_TLS_CLIENT)
        context.minimum_version = ssl.TLSVersion.TLSv1_3
        context.check_hostname = False  # the certificate itself is agreed, whatever the host's name
        context.verify_mode = ssl.CERT_REQUIRED
        context.load_verify_locations(cadata=b"".join(each.der for each in peers))
        context.load_cert_chain(self.certificate.path, self.key_path)
        return context


def generate(name: str, days: int) -> tuple[Path, Path]:
    """Write NAME.key, which only its owner can read, and NAME.crt. Neither may exist."""
    key_path, certificate_path = Path(f"{name}.key"), Path(f"{name}.crt")
    for path in (key_path, certificate_path):
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and a key is never replaced. Use another name")
    key = Ed25519PrivateKey.generate()
    now = datetime.datetime.now(datetime.UTC)
    lifetime = now - _CLOCK_SLACK, now + datetime.timedelta(days)
    certificate = self_signed(key, key_path.stem, *lifetime)
    pem = key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    try:
        descriptor = os.open(key_path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        with os.fdopen(descriptor, "wb") as file:
            file.write(pem)
    except OSError as error:
        raise InputError(f"cannot write {key_path}: {error.strerror}") from None
    write_bytes(certificate_path, certificate)
    return key_path, certificate_path


def self_signed(
    key: Ed25519PrivateKey, name: str, start: datetime.datetime, end: datetime.datetime
) -> bytes:
    """Make a certificate for `key`, in PEM, that is valid from `start` to `end`."""
    # OpenSSL finds a trusted certificate by its subject, so no two may share one.
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, name.encode()[:60].decode(errors="ignore")),
            x509.NameAttribute(NameOID.SERIAL_NUMBER, uuid.uuid4().hex),
        ]
    )
    serial = x509.random_serial_number()
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), serial, start, end)
    builder = builder.add_extension(x509.BasicConstraints(ca=False, path_length=None), True)
    return builder.sign(key, None).public_bytes(_PEM)


def read_certificate(path: Path) -> Certificate:
    try:
        certificate = x509.load_pem_x509_certificate(_content_of(path))
        key = certificate.public_key()
        is_self_signed = certificate.issuer == certificate.subject  # which parses both names
        dates = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    except (ValueError, TypeError, KeyError, UnsupportedAlgorithm, x509.InvalidVersion) as error:
        if isinstance(error, InputError):  # the file cannot be read, which is a ValueError too
            raise
        raise InputError(f"{path} is not a certificate. partree keygen writes one") from None
    if not isinstance(key, Ed25519PublicKey) or not is_self_signed:
        raise InputError(f"{path} is not a self-signed Ed25519 certificate. {_REMEDY}")
    return Certificate(path, certificate.public_bytes(_DER), key.public_bytes_raw(), *dates)


def identify(key_path: Path, parties: dict[str, Certificate]) -> Identity | None:
    """Read a private key, and return the one of `parties` that it belongs to, or None."""
    content = _content_of(key_path)
    try:
        key = serialization.load_pem_private_key(content, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{key_path} is not a key that partree keygen wrote")
    for name, certificate in parties.items():
        if certificate.public_key == key.public_key().public_bytes_raw():
            return Identity(name, certificate, key_path, key)
    return None


def _content_of(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
