"""Classic McEliece and McEliece+, against the vectors and the model in support/mceliece_model.py."""

import json
import random
from functools import cache
from hashlib import sha256, shake_256
from pathlib import Path

import pytest

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.check import kat
from kembench_harness.job import Compiler, Job, Selection
from kembench_harness.worker.randomness import NistDrbg, Script
from support.backends import built, emulated, marks
from support.elgamal_model import MACS
from support.mceliece_model import SETS, Model, pack
from support.tools import need

DATA = Path(__file__).parent / "data"
VECTORS = {
    name: vectors
    for family in ("mceliece", "mceliece-plus")
    for name, vectors in json.loads((DATA / f"{family}.json").read_text()).items()
}
BACKENDS = ("ref", "avx2", "avx512", "neon")
# The smallest set, and the one whose rows and ciphertexts are padded.
QUICK = (
    "mceliece-348864",
    "mceliece-6960119",
    "mceliece-plus-348864-poly1305",
    "mceliece-plus-6960119-kmac",
)
CLASSIC = [f"mceliece-{name}" for name in SETS]
SEED = NistDrbg()(48)


def builds(variants, sanitized=QUICK):
    """Parametrises the `scheme` fixture."""
    cases = [(variant, False) for variant in variants]
    cases += [(variant, True) for variant in variants if variant in sanitized]
    parameters = [
        pytest.param(
            (variant, backend, sanitize),
            id=f"{variant}/{backend}" + ("-sanitized" if sanitize else ""),
            marks=[pytest.mark.full] if sanitize or variant not in QUICK else marks(backend),
        )
        for variant, sanitize in cases
        for backend in BACKENDS
        if not emulated(backend) or (variant in QUICK and not sanitize)
    ]
    return pytest.mark.parametrize("scheme", parameters, indirect=True)


@cache
def first_keys(variant, backend):
    with built(variant, backend, False).start() as worker:
        worker.use(NistDrbg(SEED))
        return worker.keypair()[1:]


def shake(data, size=32):
    return shake_256(data).digest(size)


class Scheme:
    """A running build, the keys of its first record, and what the definition says it must give."""

    def __init__(self, subject, worker):
        self.worker, self.manifest = worker, subject.implementation
        self.variant = self.manifest.variant
        words = self.variant.split("-")
        self.set, self.mac = words[2:] if "plus" in words else (words[1], None)
        self.model = Model(self.set)
        self.pk, self.sk = first_keys(self.variant, self.manifest.backend)
        self.random = random.Random(self.variant)

    def seal(self, syndrome, positions):
        """The ciphertext and secret of a sender who takes these for the errors."""
        e = self.model.vector(positions)
        if not self.mac:
            return syndrome, shake(b"\1" + e + syndrome)
        keys = shake(self.pk[-32:] + e, 64)
        tag = MACS[self.mac](keys[32:], syndrome)
        return syndrome + tag, shake(keys[:32] + tag)

    def encrypt(self, positions):
        return self.seal(self.model.encode(self.pk, positions), positions)

    def rejection(self, ct):
        return shake((b"" if self.mac else b"\0") + self.model.split_secret_key(self.sk)[3] + ct)

    def sample(self, weight=None):
        return self.random.sample(range(self.model.n), self.model.t if weight is None else weight)

    def encaps(self, *draws, pk=None):
        """Each draw is filled up by repeating its last value. All of them must be used."""
        script = Script(b"".join(pack(d + d[-1:] * (self.model.drawn - len(d))) for d in draws))
        self.worker.use(script)
        result = self.worker.enc(pk or self.pk)
        assert self.worker.random_calls == [2 * self.model.drawn] * len(draws)
        return result

    def decaps(self, ct):
        return self.worker.dec(ct, self.sk)


@pytest.fixture
def scheme(request):
    subject = built(*request.param)
    with subject.start() as worker:
        yield Scheme(subject, worker)


@builds(VECTORS)
def test_known_answers(scheme):
    records = list(kat.records(scheme.worker, 3, tampered=True))
    assert kat.sha256(records[:1], tampered=False) == scheme.manifest.kat1_sha256
    assert kat.sha256(records, tampered=True) == scheme.manifest.kat3_tampered_sha256
    for name, start in scheme.manifest.kat_fields.items():
        assert sha256(records[0].fields[name]).hexdigest().startswith(start), name


@builds(VECTORS)
def test_decapsulation_cases(scheme):
    for case in VECTORS[scheme.variant]["decaps_cases"]:
        expected = case["returns"], bytes.fromhex(case["ss"])
        assert scheme.decaps(bytes.fromhex(case["ct"])) == expected, case["case"]


@builds(CLASSIC, sanitized=())
def test_steps_of_the_first_record(scheme):
    steps, model = VECTORS[scheme.variant]["steps"], scheme.model
    delta, g, control, s = model.split_secret_key(scheme.sk)
    assert delta.hex().upper() == steps["attempt_deltas"][-1]
    assert sha256(pack(g)).hexdigest() == steps["g_sha256"]
    assert sha256(control).hexdigest() == steps["controlbits_sha256"]
    assert sha256(pack(model.permutation(control))).hexdigest() == steps["pi_sha256"]
    assert s[:16].hex().upper() == steps["s_first16"]
    assert scheme.pk[:16].hex().upper() == steps["pk_first16"]

    generator = NistDrbg(SEED)
    generator(32)
    scheme.worker.use(generator)
    assert scheme.worker.enc(scheme.pk) == (0, *scheme.encrypt(steps["error_positions"]))
    assert len(scheme.worker.random_calls) == steps["fixedweight_calls"]


@builds([variant for variant in VECTORS if variant not in CLASSIC], sanitized=())
def test_steps_of_the_first_record_with_a_tag(scheme):
    steps = VECTORS[scheme.variant]["steps"]
    h, prekey, tag = (bytes.fromhex(steps[name]) for name in ("h", "prekey", "tag"))
    assert scheme.pk[-32:] == scheme.sk[-32:] == h
    _, ct, ss = scheme.encaps(VECTORS[f"mceliece-{scheme.set}"]["steps"]["error_positions"])
    assert (ct[-16:], ss) == (tag, shake(prekey + tag))


@builds(sorted({*CLASSIC, *QUICK}))
def test_errors_anywhere_are_encoded_and_found(scheme):
    n, t, rows = scheme.model.n, scheme.model.t, scheme.model.rows
    runs = [list(range(start, start + t)) for start in (0, rows - t // 2, n - t)]
    for positions in [*runs, *(scheme.sample() for _ in range(5))]:
        ct, ss = scheme.encrypt(positions)
        assert scheme.encaps(positions) == (0, ct, ss)
        assert scheme.decaps(ct) == (0, ss)


@builds(sorted({*CLASSIC, *QUICK}))
def test_any_other_weight_is_rejected_even_with_the_senders_tag(scheme):
    t = scheme.model.t
    for weight in (0, 1, 2, t // 2, t - 2, t - 1, t + 1, t + 2, 2 * t):
        positions = scheme.sample(weight)
        syndrome = scheme.model.encode(scheme.pk, positions)
        for guess in (positions, []):
            ct, _ = scheme.seal(syndrome, guess)
            assert scheme.decaps(ct) == (0, scheme.rejection(ct)), weight


@builds(["mceliece-348864", "mceliece-plus-348864-poly1305"], sanitized=())
def test_an_error_outside_the_support_is_rejected(scheme):
    """The locator has t roots and the length is t, so only the weight can tell."""
    model, inside = scheme.model, scheme.sample()
    assert model.encode_with_secret(scheme.sk, inside) == model.encode(scheme.pk, inside)
    for outside in (model.n, model.q - 1):
        ct, _ = scheme.seal(model.encode_with_secret(scheme.sk, [*inside[1:], outside]), inside[1:])
        assert scheme.decaps(ct) == (0, scheme.rejection(ct))


@builds(CLASSIC)
def test_a_draw_with_a_repeated_position_is_thrown_away(scheme):
    t, spoiled = scheme.model.t, []
    for distance in range(1, t):
        for first in (0, scheme.random.randrange(t - distance), t - 1 - distance):
            spoiled.append(draw := scheme.sample())
            draw[first + distance] = draw[first] | scheme.model.q  # equal once the high bits are dropped
    good = scheme.sample()
    assert scheme.encaps(*spoiled, good) == (0, *scheme.encrypt(good))


@builds([variant for variant in CLASSIC if variant != "mceliece-8192128"])
def test_values_from_n_on_are_skipped(scheme):
    n, t, good = scheme.model.n, scheme.model.t, scheme.sample()
    expected = (0, *scheme.encrypt(good))
    assert scheme.encaps([n] * t + good) == expected
    assert scheme.encaps([n] * (t + 1) + scheme.sample(t - 1), good) == expected
    assert scheme.encaps([value for position in good for value in (position, 0xFFFF)]) == expected


@builds(["mceliece-6960119", "mceliece-plus-6960119-kmac"])
def test_padding_bits_are_refused(scheme):
    model, positions = scheme.model, scheme.sample()
    ct, _ = scheme.encrypt(positions)
    for bit in range(3, 8):
        assert scheme.decaps(kat.flip(ct, model.ct_bytes - 1, bit)) == (-1, b"\xff" * 32)
    last_real_bit = kat.flip(ct, model.ct_bytes - 1, 2)
    assert scheme.decaps(last_real_bit) == (0, scheme.rejection(last_real_bit))

    for row, bit in ((0, 5), (777, 6), (model.rows - 2, 5), (model.rows - 1, 7)):
        pk = kat.flip(scheme.pk, (row + 1) * model.row_bytes - 1, bit)
        assert scheme.encaps(positions, pk=pk) == (-1, bytes(len(ct)), bytes(32))
    assert scheme.encaps(positions, pk=kat.flip(scheme.pk, model.row_bytes - 1, 4))[0] == 0


@builds(["mceliece-348864", "mceliece-6960119"], sanitized=())
def test_loading_g_keeps_only_the_low_bits(scheme):
    ct, ss = scheme.encrypt(scheme.sample())
    g = scheme.model.split_secret_key(scheme.sk)[1]
    noisy = pack([coefficient + 2**16 - scheme.model.q for coefficient in g])
    assert scheme.worker.dec(ct, scheme.sk[:40] + noisy + scheme.sk[40 + len(noisy) :]) == (0, ss)


@builds(["mceliece-348864"], sanitized=())
def test_an_attempt_with_a_tie_in_the_field_ordering_fails(scheme):
    for seed in ((1163).to_bytes(32), (2431).to_bytes(32)):  # these pass every other test of an attempt
        ordering, _, next_seed = scheme.model.expand(seed)
        assert len(set(ordering)) < scheme.model.q
        scheme.worker.use(Script(seed + next_seed))
        assert scheme.worker.keypair() == scheme.worker.keypair()


@pytest.mark.full
@pytest.mark.parametrize("cc", ["clang", "aarch64-linux-gnu-gcc"])
def test_other_compilers(cc):
    need(cc, "qemu-aarch64" if cc != "clang" else cc)
    selection = Selection(selectors=("mceliece-6960119/ref", "mceliece-6960119/avx2"))
    ref, avx2 = pipeline.check(Job(selections=(selection,), compilers=(Compiler(cc=cc),))).outcomes
    assert ref.status == "ok", ref.reason
    assert avx2.status != "failed", avx2.reason


def test_every_variant_has_vectors_every_back_end_and_its_caveats():
    found = Catalog(None, ()).select([f"mceliece-*/{backend}" for backend in BACKENDS])
    assert {build.name for build in found} == {f"{v}/{backend}" for v in VECTORS for backend in BACKENDS}
    assert len(found) == 100
    for build in found:
        assert "2026/1630" in build.caveat
        assert ("second syndrome" in build.caveat) == ("plus" in build.variant)
