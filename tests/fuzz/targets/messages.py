"""What a site hears from a coordinator, and a coordinator from a site.

A site is played a true run's messages, with one damaged. A coordinator has a live site that lies,
in ways that often pass its check of the sums, since a recording would not fit its later questions.
"""

import json
import random
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import msgspec
import numpy as np

from partree.api.sites.coordinating import options_for_sites
from partree.api.sites.over_tls import identity_in, open_agreement
from partree.comm.communicator import Communicator
from partree.errors import InputError, ProtocolError
from partree.options import parse_options
from partree.sites.answering import answer_until_finished
from partree.sites.channel import Channel
from partree.sites.tls import handshake
from partree.sites.tls.masks import Masks, SignedKey, is_genuine
from tests.fuzz.harness import Sample
from tests.fuzz.mutations import mutate_bytes, mutate_document
from tests.sites.in_threads import QueueStar, pooled_holdings, train_at_sites
from tests.sites.parties import AGREEMENT, SITES, agree
from tests.tables import large_mixed, large_summed

QUICK_INPUTS = 240
RUN = "0" * 32
_ROWS, _DEPTH = 400, 3
_EXTREME_WORDS = (-1, 0, 1, 2**31 - 1, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63))


def samples(folder):
    runs = {
        "auto": (large_mixed(_ROWS), {}),
        "id3": (large_mixed(_ROWS), {"algorithm": "id3"}),
        **{
            kind: large_summed(kind, _ROWS, seed=1)
            for kind in ("gini", "squared-error", "exposure")
        },
    }
    (folder / "lie.json").write_text("null")
    found = []
    for name, (table, options) in runs.items():
        options |= {"max_depth": _DEPTH}
        told, answers = record(table, options)
        (folder / name).write_bytes(msgspec.msgpack.encode(told))
        given = options_for_sites(parse_options({"target": "class", **options}))
        found += [
            Sample(name, mutate_one, partial(play_to_site, name, pooled_holdings(table, given))),
            Sample("lie.json", partial(choose_lie, answers), partial(lie_to, table, options)),
        ]
    return [*found, *handshake_samples(folder)]


@contextmanager
def refusals():
    try:
        yield
    except ProtocolError as error:
        raise InputError(str(error)) from None


def record(table, options):
    """What the coordinator said, and how many answers it had."""
    sent = {0: [], 1: []}

    class Recording(QueueStar):
        def _send(self, items):
            sent[self.rank].append(items.tobytes())
            return super()._send(items)

    train_at_sites(table, "class", 1, star=Recording, **options)
    return sent[0], len(sent[1])


def mutate_message(content, chance):
    if chance.random() < 0.25:
        return mutate_bytes(content, chance)
    try:
        return msgspec.msgpack.encode(mutate_document(msgspec.msgpack.decode(content), chance))
    except OverflowError:
        return b"\x91" * 100_000  # a deep nest, in place of an integer that the format lacks


def mutate_one(content, chance):
    """Each kind of message is as likely as any other. One may also come again, out of turn."""
    messages, by_kind = msgspec.msgpack.decode(content), {}
    for place, message in enumerate(messages):
        by_kind.setdefault(msgspec.msgpack.decode(message)["kind"], []).append(place)
    place = chance.choice(chance.choice(list(by_kind.values())))
    if chance.random() < 0.15:
        messages.insert(chance.randrange(len(messages)), messages[place])
    else:
        messages[place] = mutate_message(messages[place], chance)
    return msgspec.msgpack.encode(messages)


def play_to_site(name, holdings):
    messages = iter(msgspec.msgpack.decode(Path(name).read_bytes()))

    class Played(QueueStar):
        def _send(self, items):
            return items.nbytes

        def _receive(self, like):
            if (message := next(messages, None)) is None:
                raise ProtocolError("lost the connection")
            return [np.frombuffer(message, np.uint8)]

    with refusals():
        answer_until_finished(holdings, _DEPTH, Channel(Communicator(Played(1, 2, {}))))


def choose_lie(answers, _, chance):
    lie = {"answer": chance.randrange(answers), "seed": chance.randrange(2**32)}
    return json.dumps(lie).encode()


def falsified(words, chance):
    words, way = words.copy(), chance.random()
    if way < 0.3:
        words[chance.randrange(len(words))] = chance.choice(_EXTREME_WORDS)
        return words
    # Moving an amount a few slots along keeps the totals, if the width is a slot's.
    width, source = chance.choice((1, 2, 3, 4, 6, 8)), chance.choice([0, *np.flatnonzero(words)])
    target = source + width * chance.choice((-2, -1, 1, 2))
    for word in range(width if way < 0.7 else 1):
        start, end = (
            (source - source % width + word) % len(words),
            (target - source % width + word) % len(words),
        )
        moved = words[[start]] if way < 0.9 else np.array([chance.choice(_EXTREME_WORDS)])
        words[[start]] -= moved
        words[[end]] += moved
    return words


def lie_to(table, options):
    lie = json.loads(Path("lie.json").read_text())

    class Lying(QueueStar):
        answers = 0

        def _send(self, items):
            if self.rank and lie and self.answers == lie["answer"] and len(items):
                items = falsified(items, random.Random(lie["seed"]))
            self.answers += 1
            return super()._send(items)

    with refusals():
        model = train_at_sites(table, "class", 1, star=Lying, **options)
    assert len(model.predict(table)) == _ROWS


def handshake_samples(folder):
    (folder / "sample.csv").write_text("x,class\n1,a\n2,b\n")
    agree("sample.csv", address="127.0.0.1:7411")  # where nothing connects
    agreement = open_agreement(AGREEMENT)
    identities = (identity_in(agreement, Path(f"{name}.key"), False) for name in SITES)
    masks = {each.name: Masks(each, RUN, agreement) for each in identities}
    keys = {name: each.signed_key for name, each in masks.items()}

    def check_signature(signed):
        assert is_genuine(signed, "north", RUN, agreement) == (signed == keys["north"])

    def pair(relayed):
        masks["north"].pair_with(relayed.keys)
        assert relayed.keys == keys

    def hear(kind, use):
        with refusals():
            use(handshake.decode(Path(kind.__name__).read_bytes(), kind, "a peer"))

    steps = {
        handshake.Hello: (handshake.Hello("1.0", agreement.digest), repr),
        handshake.Start: (handshake.Start(RUN), lambda start: bytes.fromhex(start.run)),
        SignedKey: (keys["north"], check_signature),
        handshake.RelayedKeys: (handshake.RelayedKeys(keys), pair),
    }
    for kind, (step, use) in steps.items():
        (folder / kind.__name__).write_bytes(msgspec.msgpack.encode(step))
        yield Sample(kind.__name__, mutate_message, partial(hear, kind, use))
