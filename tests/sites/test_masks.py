"""What a coordinator sees of one site, and what it gains by cheating."""

import msgspec
import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey
from scipy import stats

import partree
from partree.sites import questions
from partree.sites.tls import handshake, sockets
from partree.sites.tls.hub import Hub
from partree.sites.tls.masks import SignedKey
from tests.sites.parties import SITES, deal_and_agree, edit, failures_in_threads, train_in_threads


@pytest.fixture
def heard(monkeypatch):
    """Each exchange's answers as the coordinator gets them, of shape (sites, words)."""
    exchanges = []

    def receive(self, like, receive=Hub._receive):
        answers = receive(self, like)
        exchanges.append(np.array(answers))
        return answers

    monkeypatch.setattr(Hub, "_receive", receive)
    return exchanges


def run_and_hear(heard):
    heard.clear()
    return train_in_threads().hash, np.hstack(heard)


def looks_uniform(words):
    """Each of a word's eight bytes takes all values alike, and no word comes twice."""
    by_place = np.ascontiguousarray(words).view(np.uint8).reshape(-1, 8).T
    chances = [stats.chisquare(np.bincount(each, minlength=256)).pvalue for each in by_place]
    return min(chances) > 1e-9 and len(np.unique(words)) == len(words)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--algorithm", "id3"], {"algorithm": "id3"}),
        (["--task", "regression"], {"task": "regression", "weight": "ages", "prune": "none"}),
    ],
    ids=["auto", "id3", "regression"],
)
def test_one_sites_words_are_noise_and_the_sums_are_right(table, heard, flags, options):
    target = "wide" if "task" in options else "class"
    flags = flags + ["--weight", "ages", "--prune", "none"] * ("weight" in options)
    deal_and_agree(table, "--max-depth", 4, *flags, target=target)
    (first_hash, first), (second_hash, second) = run_and_hear(heard), run_and_hear(heard)
    edit("masks = true", "masks = false")
    plain_hash, plain = run_and_hear(heard)

    pooled = partree.train(table, target, max_depth=4, **options)
    assert first_hash == second_hash == plain_hash == pooled.hash
    assert first.shape[1] > 10_000
    assert all(map(looks_uniform, first))
    assert looks_uniform(first[0] + first[1]), "two of three sites"
    assert looks_uniform(first[0] - second[0]), "a mask that served twice would cancel"
    assert not any(map(looks_uniform, plain))
    assert (first.sum(axis=0) == plain.sum(axis=0)).all()
    assert (second.sum(axis=0) == plain.sum(axis=0)).all()


def tamper(monkeypatch, change):
    """`change(site, content)` gives what the coordinator sends that site in place of `content`."""

    async def send(connection, content, peer, send=sockets.send):
        await send(connection, change(peer, content) if peer in SITES else content, peer)

    monkeypatch.setattr(sockets, "send", send)


def own_key(keys, _):
    public = X25519PrivateKey.generate().public_key().public_bytes_raw()
    return keys | {"south": SignedKey(public, keys["south"].signature)}


@pytest.mark.parametrize(
    ("swap", "cause"),
    [
        (own_key, "a key that south did not sign"),
        (lambda keys, _: keys | {"south": keys["west"]}, "a key that south did not sign"),
        (lambda keys, old: keys | {"south": old["south"]}, "a key that south did not sign"),
        (lambda keys, _: {"north": keys["north"]}, "other sites than the agreed ones"),
    ],
    ids=["its own", "another site's", "an earlier run's", "none"],
)
def test_a_coordinator_that_swaps_a_key_is_caught(table, heard, monkeypatch, swap, cause):
    deal_and_agree(table, "--max-depth", 1)
    relayed = []

    def change(site, content):
        if site != "north" or b"signature" not in content:
            return content
        relayed.append(handshake.decode(content, handshake.RelayedKeys, site).keys)
        if len(relayed) == 1:
            return content
        return msgspec.msgpack.encode(handshake.RelayedKeys(swap(relayed[1], relayed[0])))

    tamper(monkeypatch, change)
    train_in_threads()
    heard.clear()
    failures = failures_in_threads()
    assert cause in failures["north"]
    assert failures["hub"].startswith("north hung up")
    assert not heard


def test_a_coordinator_that_asks_one_site_another_question_gets_noise(table, heard, monkeypatch):
    """With these questions the others would count no row, and the sum would be north's own."""
    deal_and_agree(table)

    def change(site, content):
        if site == "north" or b"CountUpTo" not in content:
            return content
        asked = msgspec.msgpack.decode(content, type=questions.CountUpTo)
        asked.key = [-questions.INFINITY] * len(asked.key)
        return msgspec.msgpack.encode(asked)

    tamper(monkeypatch, change)
    assert "do not add up" in failures_in_threads()["hub"]
    assert np.abs(heard[-1].sum(axis=0)).min() > 2**31
