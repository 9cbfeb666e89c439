"""Who is let in, and what ends a run. Every peer here is one that the test has started."""

import datetime
import socket
import ssl
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization

import partree
from partree.api.sites.over_tls import identity_in, open_agreement
from partree.errors import InputError, ProtocolError
from partree.sites.questions import MOST_ANSWER_WORDS, MOST_MESSAGE_BYTES
from partree.sites.tls import hub, sockets
from partree.sites.tls.identity import Certificate, generate, self_signed
from tests.sites.parties import (
    AGREEMENT,
    SITES,
    Threads,
    deal_and_agree,
    edit,
    failures_in_threads,
    wait_until,
)


@pytest.fixture(autouse=True)
def _agreed(_in_a_new_folder, table):
    deal_and_agree(table, "--max-depth", 2)


def expire(name):
    key = serialization.load_pem_private_key(Path(f"{name}.key").read_bytes(), None)
    dates = (datetime.datetime(year, 1, 1, tzinfo=datetime.UTC) for year in (2020, 2021))
    Path(f"{name}.crt").write_bytes(self_signed(key, name, *dates))


def knock(address, context):
    with suppress(OSError), context.wrap_socket(socket.create_connection(address, 10)) as tls:
        tls.recv(1)


def test_strangers_are_refused_and_the_run_goes_on(table):
    agreement = open_agreement(AGREEMENT)
    generate("eve", days=2)
    generate("false-hub", days=2)
    edit("north.crt", "eve.crt", "with-eve.toml")
    edit("hub.crt", "false-hub.crt", "other-hub.toml")
    edit("max_depth = 2", "max_depth = 3", "deeper.toml")
    anonymous = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    anonymous.check_hostname, anonymous.verify_mode = False, ssl.CERT_NONE

    with Threads() as threads, ExitStack() as held_open:
        coordinator = threads.coordinator()
        wait_until(lambda: threads.has_said("listening"))
        for first_bytes in [b""] * 50 + [b"\x16\x03", b"GET / HTTP/1.1\r\n\r\n"]:
            stranger = held_open.enter_context(socket.create_connection(agreement.address))
            stranger.sendall(first_bytes)
        knock(agreement.address, anonymous)
        anonymous.maximum_version = ssl.TLSVersion.TLSv1_2
        knock(agreement.address, anonymous)
        for settings, cause in [
            ({"agreement": "with-eve.toml", "key": "eve.key"}, "may lack this site's certificate"),
            ({"agreement": "other-hub.toml"}, "not the agreement's coordinator"),
            ({"agreement": "deeper.toml"}, "another agreement"),
        ]:
            with pytest.raises(ProtocolError, match=cause):
                threads.site("north", **settings).result()
        sites = [threads.site(name) for name in SITES]
        assert coordinator.result().hash == partree.train(table, "class", max_depth=2).hash
    assert not any(site.exception() for site in sites)
    for refusal in (
        "does not speak TLS 1.3 (http request)",
        "does not speak TLS 1.3 (unsupported protocol)",
        "showed no certificate",
        "its certificate is not in the agreement",
        "refused north: it holds another agreement",
    ):
        assert threads.has_said(refusal), threads.said


def test_a_party_with_an_expired_certificate_does_not_start():
    expire("south")
    with pytest.raises(InputError, match=r"south's certificate south\.crt expired on 2021-01-01"):
        open_agreement(AGREEMENT)


def test_nor_is_it_let_in_if_it_starts_anyway(monkeypatch):
    expire("south")
    monkeypatch.setattr(Certificate, "check_dates", lambda *_: None)
    with Threads() as threads:
        coordinator = threads.coordinator(timeout=2)
        assert threads.site("south").exception()
    assert threads.has_said("its certificate has expired")
    assert "no connection from north and south and west" in str(coordinator.exception())


def test_a_key_runs_only_its_own_part():
    agreement = open_agreement(AGREEMENT)
    generate("eve", days=2)
    for key, is_coordinator, cause in [
        ("north.key", True, "which runs: partree site"),
        ("hub.key", False, "which runs: partree coordinator"),
        ("eve.key", False, "no certificate for the key"),
        ("north.crt", False, "not a key"),
    ]:
        with pytest.raises(InputError, match=cause):
            identity_in(agreement, Path(key), is_coordinator)


def test_a_site_of_another_version_is_refused(monkeypatch):
    monkeypatch.setattr(hub, "VERSION", "99")
    with Threads() as threads:
        threads.coordinator(timeout=2)
        assert "and the coordinator 99" in str(threads.site("west").exception())


def test_a_site_that_never_comes_is_named_to_all():
    with Threads() as threads:
        parties = [threads.site("north"), threads.site("west"), threads.coordinator(timeout=3)]
    assert all("no connection from south in 3 s" in str(each.exception()) for each in parties)


def test_a_site_gives_up_on_a_coordinator_that_never_comes():
    with Threads() as threads, pytest.raises(ProtocolError, match="could not reach"):
        threads.site("north", timeout=0.5).result()


def test_a_site_that_connects_again_takes_its_own_place():
    with Threads() as threads:
        coordinator, first = threads.coordinator(), threads.site("north")
        wait_until(lambda: threads.has_said("north has connected"))
        second = threads.site("north")
        assert "connected again" in str(first.exception())
        others = [threads.site("south"), threads.site("west")]
    assert not any(each.exception() for each in (coordinator, second, *others))


def replace_message(monkeypatch, is_chosen, content):
    """`is_chosen(connection, peer)` says on which link the fourth message is replaced."""
    sent = []

    async def send(connection, own, peer, send=sockets.send):
        if is_chosen(connection, peer):
            sent.append(own)
            own = content(own) if len(sent) == 4 else own
        await send(connection, own, peer)

    monkeypatch.setattr(sockets, "send", send)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda own: own[:-1], "sent a malformed answer"),
        (lambda _: bytes(8 * MOST_ANSWER_WORDS + 1), "sent an oversized message"),
        (lambda own: bytes(len(own)), "some site sent wrong numbers"),
    ],
    ids=["short", "oversized", "wrong"],
)
def test_a_sites_bad_message_ends_the_run_with_its_cause(monkeypatch, content, cause):
    links = []

    def is_the_first_sites(connection, peer):
        links.extend([connection] * (peer not in SITES))
        return links[:1] == [connection]

    replace_message(monkeypatch, is_the_first_sites, content)
    failures = failures_in_threads()
    assert cause in failures["hub"]
    assert sum(cause in failures[name] for name in SITES) >= 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (lambda own: own[:-1], "sent a malformed message"),
        (lambda _: bytes(MOST_MESSAGE_BYTES + 1), "sent an oversized message"),
    ],
    ids=["short", "oversized"],
)
def test_so_does_a_coordinators(monkeypatch, content, cause):
    replace_message(monkeypatch, lambda _, peer: peer == "south", content)
    failures = failures_in_threads()
    assert f"the coordinator {cause}" in failures["south"]
    assert "south" in failures["hub"]
