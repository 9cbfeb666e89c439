"""`partree keygen`."""

import hashlib
from typing import Annotated

import typer

from partree.errors import require_extra

SITES_MODULES = ("cryptography", "websockets", "tomli_w")


def keygen(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The party, which names the two files.")
    ],
    days: Annotated[
        int,
        typer.Option(min=1, max=36_500, metavar="N", help="Days until the certificate expires."),
    ] = 730,
) -> None:
    """Make a party's secret NAME.key, and the NAME.crt that goes into an agreement.

    Examples:
      partree keygen north
    """
    require_extra("sites", *SITES_MODULES)
    from partree.sites.tls.identity import generate, read_certificate

    key, path = generate(name, days)
    certificate = read_certificate(path)
    print(f"{key}: keep it on this machine")
    print(f"{path}: send it to the other parties. It expires on {certificate.valid_until:%Y-%m-%d}")
    print(f"SHA-256 {hashlib.sha256(certificate.der).hexdigest()}")
