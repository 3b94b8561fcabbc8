"""SKEM inside another protocol: every byte against a model, and faults that must leave the state alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kembench_harness import pipeline
from kembench_harness.check.conversation import CLIENT, SERVER, connect
from kembench_harness.job import Job, Selection
from kembench_harness.worker.randomness import NistDrbg
from support import hybrid_model as model
from support.hybrid_model import BASE, CONFIRM, CT, OUTER, PK, Channel, flip, plain, x25519
from support.skem_model import Play, encode, shake
from support.uses import measured

MODES = ("series", "beside", "chained", "tls-series")
# Three copies of one member, so that the model needs no lattice. The server holds the key of member 1.
SET = """
name = "skem-three-eph"
include = ["skem/eph.toml"]
members = ["x25519-dh", "x25519-dh", "x25519-dh"]
defines = { SKEM_SERVER_HOLDS = 0b10 }
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("set")
    (path / "manifest.toml").write_text(SET)
    return path


@pytest.fixture(scope="module")
def built(folder):
    return pipeline.build_one("skem-three-eph/ref", Job(paths=(folder,)))


def test_the_model_gives_the_known_answers():
    k0, k1 = bytes(range(32)), bytes(range(32, 64))
    k2 = model.connection_key("series", k0, k1)
    assert k2.hex() == "2230044e54eb796ee052457e1b8dfde6970353b4fb6f93ce98a5611e51e16177"
    beside = model.connection_key("beside", k0, k1)
    assert beside.hex() == "dc454a2b4244a193ff6e766f8a6a1bf2f814d38cf8c4b29bbf922a05aaa2b97f"
    assert [key.hex() for key in Channel(k0).keys] == [
        "25c6e1c7d3b1564a2590a3491538d96c1dd58596bde8efe9fd36b5d970c9d0d6",
        "0f7e57c6ecea4d3915d9d21f89ae9a256109ae7ac6f754f05173fd288637d3e4",
    ]
    assert Channel(k0).seal(CLIENT, PK, b"abc").hex() == "0203000000d00ec689d4217cf5a772609763c1850734d2a2"
    assert Channel(k2).seal(CLIENT, CONFIRM, b"").hex() == "040000000013100143cbedeecacb90a07b4abd41e0"


class Pair:
    """The model of both sides, which draws the randomness that the build draws."""

    def __init__(self, mode):
        self.mode, self.draw, self.play, self.k2 = mode, NistDrbg(), None, None

    def _set_up(self):
        r = int.from_bytes(self.draw(66), "little") % 2**521
        self.r, self.points = r, [x25519(self.draw(32), BASE) for _ in range(3)]
        return encode(r) + b"".join(self.points)

    def _public_key(self):
        if not self.play:
            return self._set_up()
        self.points = [x25519(self.draw(32), BASE)]
        return self.points[0]

    def _ciphertext(self):
        scalars = [self.draw(32) for _ in self.points]
        ct = b"".join(x25519(e, BASE) for e in scalars)
        secrets = [x25519(e, pk) for e, pk in zip(scalars, self.points[1:] + self.points[:1], strict=True)]
        if self.play:
            return ct + self.play.session(secrets[0], ct)
        self.play = Play(self.r, secrets)
        return ct

    def connection(self, i):
        """Its flights and its key."""
        mode = "series" if self.mode == "chained" and i == 0 else self.mode
        holder, other = (SERVER, CLIENT) if i % 3 == 1 else (CLIENT, SERVER)
        number, early = i.to_bytes(8, "little"), mode == "beside" and holder == CLIENT
        records = []
        if mode == "chained":
            k0 = shake(5, b"\0" + self.k2)
        else:
            p1 = x25519(self.draw(32), BASE)
            records.append((CLIENT, plain(OUTER, p1)))
            if early:
                records.append((CLIENT, plain(PK, number + self._public_key())))
            e = self.draw(32)
            records.append((SERVER, plain(OUTER, x25519(e, BASE))))
            k0 = model.outer_key(x25519(e, p1), p1, x25519(e, BASE))
        wrap = (lambda _, *record: plain(*record)) if mode == "beside" else Channel(k0).seal
        if not early:
            records.append((holder, wrap(holder, PK, number + self._public_key())))
        records.append((other, wrap(other, CT, number + self._ciphertext())))
        self.k2 = model.connection_key(mode, k0, self.play.output[-64:-32])
        records += [(side, Channel(self.k2).seal(side, CONFIRM, b"")) for side in (other, holder)]
        flights = []
        for side, record in records:
            earlier = flights.pop()[1] if flights and flights[-1][0] == side else b""
            flights.append((side, earlier + record))
        return tuple(flights), self.k2


@pytest.mark.parametrize("sanitize", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("backend", ["ref", "avx2", "avx512"])
def test_every_byte_is_the_models(folder, backend, sanitize):
    selection = Selection(selectors=(f"skem-three-eph/{backend}",))
    [subject] = pipeline.build(Job(paths=(folder,), selections=(selection,), sanitize=sanitize))
    if subject.failure == "unsupported":
        pytest.skip(subject.reason)
    with subject.start() as worker:
        for mode in model.MODES:
            pair = Pair(mode)
            worker.use(NistDrbg())
            for i in range(8):
                flights, key = pair.connection(i)
                found = connect(worker, mode)
                assert (found.flights, found.keys) == (flights, (key, key)), (mode, i)


def state(worker, mode):
    both = worker.call("protocol-state", mode.encode())[1]
    return both[:32], both[32:]


@settings(max_examples=30)
@given(mode=st.sampled_from(MODES), before=st.integers(1, 3), flight=st.integers(0, 4), data=st.data())
def test_a_changed_or_lost_record_leaves_the_state_as_it_was(built, mode, before, flight, data):
    harmed = []

    def network(i, sent):
        if i != flight:
            return sent
        # TLS ignores the version in a record's header, and its ChangeCipherSpec records.
        start = len(sent) - 16 if mode == "tls-series" else 0
        at, lose = data.draw(st.integers(start, len(sent) - 1)), data.draw(st.booleans())
        harmed.append(lose)
        return sent[:at] if lose else flip(sent, at)

    with built.start() as worker:
        assert all(connect(worker, mode).agreed for _ in range(before))
        earlier = state(worker, mode)
        found = connect(worker, mode, network)
        if not harmed:
            assert found.agreed
            return
        assert not found.agreed
        assert found.error or harmed[0]
        # Only the sender of the very last flight can have finished, and then it has moved on.
        for side, key in enumerate(found.keys):
            assert (state(worker, mode)[side] == earlier[side]) == (key is None)
        assert connect(worker, mode).agreed == (found.keys == (None, None))


@pytest.mark.parametrize(
    ("mode", "cause"),
    [
        ("series", "the PK record has a wrong tag: it was changed or replayed"),
        ("beside", "a record of session 2 came in session 5"),
        ("chained", "the PK record has a wrong tag: it was changed or replayed"),
        ("tls-series", "the client's handshake failed: invalid session id"),
    ],
)
def test_a_replay_is_refused_and_leaves_the_state_as_it_was(built, mode, cause):
    with built.start() as worker:
        recorded = [connect(worker, mode) for _ in range(5)][2].flights
        earlier = state(worker, mode)
        found = connect(worker, mode, lambda i, sent: recorded[i][1] if recorded[i][0] == CLIENT else sent)
        assert (found.error, found.keys, state(worker, mode)) == (cause, (None, None), earlier)
        assert connect(worker, mode).agreed


def test_a_broken_chain_starts_again_with_series(built):
    with built.start() as worker:
        first_types = [connect(worker, "chained").flights[0][1][0] for _ in range(2)]
        assert not connect(worker, "chained", lambda _, sent: b"").agreed
        first_types += [connect(worker, "chained").flights[0][1][0] for _ in range(2)]
    assert first_types == [OUTER, PK, OUTER, PK]


def test_time_bytes_and_flights_over_tcp(folder):
    run = measured("skem-three-eph/ref", "*-rtt", paths=(folder,))
    assert [(row.operation, row.failure, row.unit, row.batch) for row in run.rows] == [
        (f"{name}-rtt", None, "ns", 3)
        for name in ("outer", "series", "beside", "chained", "tls-outer", "tls-series")
    ]
    facts = run.builds[0].facts
    outer, pk, ct, tag, confirm = 5 + 32, 5 + 8 + 32, 5 + 8 + 32 + 16, 16, 5 + 16
    # In a cycle the client holds two keys and the server one.
    assert facts["outer-client-tx"] == facts["outer-server-tx"] == 3 * outer
    assert facts["beside-client-tx"] == 3 * (outer + confirm) + 2 * pk + ct
    assert facts["series-server-tx"] == 3 * (outer + confirm + tag) + pk + 2 * ct
    assert facts["chained-server-tx"] == facts["series-server-tx"] - 3 * outer
    flights = {
        name: (facts[f"{name}-client-flights"], facts[f"{name}-server-flights"]) for name in model.MODES
    }
    assert flights == {"series": (8, 6), "beside": (6, 4), "chained": (5, 4)}
