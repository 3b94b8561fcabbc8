"""The stateful combiner: its algebra against a model, its sets, and sets of a user's own."""

import json
import shutil
from contextlib import ExitStack

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.check import kat
from kembench_harness.job import Job, Selection, Tree
from kembench_harness.measure.slices import SliceRequest
from kembench_harness.worker import Fault
from kembench_harness.worker.randomness import NistDrbg
from kembench_results.format import runfile
from kembench_results.settings import shipped
from support import skem_model as model
from support.cli import kembench
from support.skem_model import P, Play
from support.tools import need

BAD_SCRIPT, REFUSED, NOT_REFUSED = 1, 2, 4

units = st.integers(1, P - 1) | st.sampled_from([1, 2, P - 1, P - 2, 2**520, 2**512 - 1, 2**64, (P + 1) // 2])
secrets = st.binary(min_size=16, max_size=64) | st.sampled_from(
    [bytes(16), b"\xff" * 64, b"\x01" + bytes(31)]
)
messages = st.tuples(secrets, st.binary(max_size=200))

TOY = """
#include <string.h>
#include "crypto_kem.h"
#include "randombytes.h"
int crypto_kem_keypair(unsigned char *pk, unsigned char *sk) {
    randombytes(sk, CRYPTO_BYTES);
    memcpy(pk, sk, CRYPTO_BYTES);
    return 0;
}
int crypto_kem_dec(unsigned char *ss, const unsigned char *ct, const unsigned char *sk) {
    for (int i = 0; i < CRYPTO_BYTES; i++) ss[i] = ct[i] ^ sk[i];
    return 0;
}
int crypto_kem_enc(unsigned char *ct, unsigned char *ss, const unsigned char *pk) {
    randombytes(ct, CRYPTO_BYTES);
    return crypto_kem_dec(ss, ct, pk);
}
"""


def own_set(folder, members, size=24, toy_keys=""):
    """A folder with the KEM `toy` and the set `mine`, written as the manual describes."""
    (folder / "toy").mkdir(parents=True)
    (folder / "toy" / "toy.c").write_text(TOY)
    sizes = ", ".join(f"{name} = {size}" for name in ("pk", "sk", "ct", "ss"))
    (folder / "toy" / "manifest.toml").write_text(
        f'name = "toy"\nsources = ["toy.c"]\nsizes = {{ {sizes} }}\n{toy_keys}\n[backend.ref]\n'
    )
    modes = "".join(f"[axis.mode.{mode}]\n" for mode in ("cpa", "cca", "eph", "parallel"))
    (folder / "manifest.toml").write_text(
        'name = "skem-mine-{mode}"\ninclude = ["skem/{mode}.toml"]\n'
        f"members = {json.dumps(members)}\n{modes}"
    )
    return folder


def outcomes(*selectors, **fields):
    return pipeline.check(Job(selections=(Selection(selectors=selectors),), **fields)).outcomes


def passed(outcome):
    return {check.name: check.detail for check in outcome.build.checks if check.outcome == "passed"}


@pytest.fixture(scope="module")
def core():
    with pipeline.build_one("skem-core/ref", Job(sanitize=True)).start() as worker:
        yield worker


def test_the_known_answers_pass():
    found = [outcome for outcome in outcomes("skem-core") if outcome.status != "unsupported"]
    assert found
    assert all(passed(outcome)["function answers"] == "6 answers" for outcome in found), found


@given(units, st.lists(secrets, min_size=1, max_size=12), st.lists(messages, max_size=30))
def test_the_update_equals_the_direct_sum(core, r, setup, sessions):
    play = Play(r, setup)
    for secret, ct in sessions:
        play.session(secret, ct)
    assert core.call("play", play.script) == (0, play.output)


def test_the_largest_set_with_the_largest_secrets(core):
    play = Play(P - 2, [b"\xff" * 64] * 64)
    for index in range(130):
        play.session(b"\xff" * 64 if index % 3 else bytes(16), b"ct")
    assert core.call("play", play.script) == (0, play.output)


@given(units, st.lists(secrets, min_size=1, max_size=4), messages, messages, st.integers(0, 127))
def test_wrong_messages_change_nothing_and_the_right_one_follows(core, r, setup, first, second, bit):
    ahead, play = Play(r, setup), Play(r, setup)
    first_tag, second_tag = ahead.session(*first), ahead.session(*second)
    secret, ct = first
    play.forgery(secret, ct, kat.flip(first_tag, bit // 8, bit % 8))
    play.forgery(kat.flip(secret, bit // 8, bit % 8), ct, first_tag)
    play.forgery(secret, ct + b"\0", first_tag)
    play.forgery(*second, second_tag)
    play.session(*first)
    play.forgery(*first, first_tag)
    play.session(*second)
    assert core.call("play", play.script) == (0, ahead.output)


def test_a_right_message_passed_off_as_a_forgery_is_noticed(core):
    play = Play(5, [bytes(32)])
    play.forgery(b"s" * 32, b"ct", play.tag(b"s" * 32, b"ct"))
    assert core.call("play", play.script)[0] == NOT_REFUSED


@pytest.mark.parametrize("r", [0, P, P + 1, 2**528 - 1])
def test_a_key_whose_r_is_out_of_range_is_refused(core, r):
    assert core.call("play", b"\1" + model.encode(r) + b"\x10" + bytes(16)) == (REFUSED, b"")


def test_a_script_that_is_cut_short_is_refused(core):
    play = Play(5, [bytes(16)])
    setup = len(play.script)
    play.session(bytes(16), b"ct")
    for size in set(range(len(play.script))) - {setup}:
        assert core.call("play", play.script[:size])[0] == BAD_SCRIPT


@pytest.mark.full
def test_parallel_is_its_members_run_in_order():
    """The same generator drives each member alone, and the model combines what they give."""
    subject = pipeline.build_one("skem-basic-parallel/ref", Job())
    seed = NistDrbg()(48)
    generator = NistDrbg(seed)
    r = int.from_bytes(generator(66), "little") % 2**521
    with ExitStack() as stack:
        workers = [stack.enter_context(member.start()) for member in subject.members]
        for worker in workers:
            worker.use(generator)
        pairs = [worker.keypair() for worker in workers]
        sent = [workers[j].enc(pairs[j][1]) for j in (1, 2, 3, 0)]
    fields = {
        "seed": seed,
        "pk": model.encode(r) + b"".join(pk for _, pk, _ in pairs),
        "sk": model.encode(r) + b"".join(sk for _, _, sk in pairs),
        "ct": b"".join(ct for _, ct, _ in sent),
        "ss": model.shake(0, model.encode(model.direct_sum(r, [ss for _, _, ss in sent]))),
    }
    assert kat.sha256([kat.KatRecord(0, fields, {})], tampered=False) == subject.implementation.kat1_sha256


@pytest.mark.full
def test_the_basic_set_passes_in_every_mode():
    found = outcomes("skem-basic-*/ref")
    assert [outcome.status for outcome in found] == ["ok"] * 4, found
    for outcome in found:
        check = "known answers" if "parallel" in outcome.build.variant else "function answers"
        assert check in passed(outcome)


@pytest.mark.full
def test_a_set_passes_under_the_sanitizers(tmp_path):
    folder = own_set(tmp_path, ["x25519-kem", "toy", "ml-kem-512"])
    found = outcomes("skem-mine-*/ref", "skem-scale/ref", paths=(folder,), sanitize=True)
    assert [outcome.status for outcome in found] == ["ok"] * 5, found


@pytest.mark.full
def test_the_combiner_is_constant_time(tmp_path):
    need("valgrind")
    folder = own_set(tmp_path, ["toy", "ml-kem-512"])
    for outcome in outcomes("skem-mine-*/ref", paths=(folder,), constant_time=True):
        assert "constant time" in passed(outcome), outcome


@pytest.mark.full
@pytest.mark.parametrize(
    ("right", "wrong", "fault"),
    [
        ("error = (int)kb_ct_differ(", "error = 0 * kb_ct_differ(", "a tampered message"),
        (
            "    if (!error) {\n        state->counter++;",
            "    state->counter++;\n    if (!error) {",
            "a short",
        ),
        ("wipe(sk + scheme->sk_at[j], member->sk_bytes);", "(void)0;", "was not wiped"),
    ],
)
def test_the_drill_finds_a_planted_fault(tmp_path, right, wrong, fault):
    tree = shutil.copytree(shipped("implementations"), tmp_path / "tree")
    source = tree / "skem" / "skem.c"
    assert source.read_text().count(right) == 1
    source.write_text(source.read_text().replace(right, wrong))
    job = Job(trees=(Tree(folder=tree),), paths=(own_set(tmp_path / "own", ["toy", "toy"]),))
    with pipeline.build_one("skem-mine-eph/ref", job).start() as worker:
        status, text = worker.call("drill")
    assert status == -1
    assert fault in text.decode()


def test_a_set_of_ones_own_is_measured(tmp_path):
    folder, out = own_set(tmp_path / "own", ["toy", "ml-kem-512"]), tmp_path / "run.json.gz"
    kembench("run", "skem-mine-eph/ref", "--path", folder, "--effort", "quick", "--budget", 0.3, "--out", out)
    run = runfile.read(out).run
    sides = ("encaps", "decaps")
    amortized = {*sides, "kex-client", "kex-server"}
    single = {f"{part}-{side}" for part in ("setup", "round-0", "round-1") for side in sides}
    assert {row.operation: row.batch for row in run.rows} == dict.fromkeys(amortized, 2) | dict.fromkeys(
        single, 1
    )
    (build,) = run.builds
    assert build.members == ("toy/ref", "ml-kem-512/ref")
    assert build.facts == {
        "members": 2,
        "state-bytes": 16 + 32 + 72 * (3 + 2),
        "setup-bytes": 24 + 768,
        "cycle-bytes": (24 + 24 + 16) + (800 + 768 + 16),
        "key-bits": 256,
    }
    # The randomness drawn shows which member ran, and that the holder made a key pair.
    drawn = build.random_bytes
    assert [drawn[f"round-{j}-{side}"] for j in (0, 1) for side in sides] == [24, 24, 32, 64]
    assert (drawn["kex-client"], drawn["kex-server"]) == (24 + 64, 24 + 32)


@pytest.mark.parametrize("mode", ["cpa", "cca", "eph"])
def test_a_round_runs_no_other_member(tmp_path, mode):
    folder = own_set(tmp_path / "own", ["toy", "ml-kem-512"])
    (folder / "toy" / "toy.c").write_text(TOY.replace("return 0;", "return -1;"))
    with pipeline.build_one(f"skem-mine-{mode}/ref", Job(paths=(folder,))).start() as worker:
        for side in ("encaps", "decaps"):
            assert len(SliceRequest(f"round-1-{side}", calls=8).take(worker)[0][0].samples) == 8
        with pytest.raises(Fault, match="round-0-encaps could not be set up"):
            SliceRequest("round-0-encaps").take(worker)


@pytest.mark.parametrize("mode", ["cpa", "cca", "eph"])
def test_a_round_stays_right_when_the_other_members_join(tmp_path, mode):
    folder = own_set(tmp_path / "own", ["toy", "ml-kem-512"])
    with pipeline.build_one(f"skem-mine-{mode}/ref", Job(paths=(folder,))).start() as worker:
        # The worker compares each result with the other party's, and faults on a wrong one.
        for operation in ("round-1-decaps", "round-0-decaps", "round-1-decaps", "round-1-encaps", "decaps"):
            assert len(SliceRequest(operation, calls=8).take(worker)[0][0].samples) == 8


@pytest.mark.full
def test_a_slow_key_is_made_once_and_never_timed(tmp_path):
    folder = own_set(tmp_path / "own", ["toy", "ml-kem-512"], toy_keys="slow_keygen = true")
    with (folder / "toy" / "toy.c").open("a") as source:
        source.write(f"/* {tmp_path} makes this a build that no cache has. */\n")
    first = kembench("check", "toy", "--path", folder)
    out = tmp_path / "run.json.gz"
    selectors = ("toy", "skem-mine-parallel/ref")
    second = kembench("run", *selectors, "--path", folder, "--effort", "quick", "--budget", 0.3, "--out", out)
    assert "Making the key of toy/ref" in first.stderr
    assert "Making the key" not in second.stderr
    assert [row.operation for row in runfile.read(out).run.rows] == ["encaps", "decaps"] * 2


@pytest.mark.parametrize(
    ("members", "settings", "status", "said"),
    [
        (["toy", "newhope-512"], {}, "unsupported", "a member is missing: unknown variant 'newhope-512'"),
        (["toy"], {"toy_keys": f'kat1_sha256 = "{"0" * 64}"'}, "failed", "member toy/ref: known answers"),
        (["toy"], {"size": 15}, "failed", "member 0 is not a KEM with a secret of 16 to 64 bytes"),
        (["toy"], {"size": 65}, "failed", "member 0 is not a KEM with a secret of 16 to 64 bytes"),
        (["toy"] * 65, {}, "failed", "1 to 64 members, not 65"),
        ([], {}, "failed", "1 to 64 members, not 0"),
    ],
)
def test_a_set_never_runs_without_all_its_members(tmp_path, members, settings, status, said):
    (outcome,) = outcomes("skem-mine-cpa/ref", paths=(own_set(tmp_path, members, **settings),))
    assert outcome.status == status
    assert said in outcome.reason + outcome.build.log


@pytest.mark.parametrize(
    ("name", "n", "ephemeral"), [("basic", 4, 3), ("current", 8, 7), ("pqch1r3", 10, 10), ("pqch5r3", 10, 10)]
)
def test_the_sets_are_as_described(name, n, ephemeral):
    catalog = Catalog()
    sets = catalog.matching(f"skem-{name}-*")
    backends = [found.backend for found in catalog.matching("ml-kem-512") if not found.provider]
    assert sorted(found.backend for found in sets) == sorted(4 * backends)
    for found in sets:
        members = catalog.members(found)
        names = [member.variant for member in members]
        assert len(members) == (ephemeral if found.variant.endswith("eph") else n)
        assert found.default == (name == "basic") == all(m.default and not m.provider for m in members)
        assert all(m.backend == found.backend for m in members if "kyber" in m.name or "ml-kem" in m.name)
        assert all(
            m.title.split()[0] + " is broken" in found.caveat for m in members if m.security == "broken"
        )
        if found.variant.endswith("eph"):
            assert names[0] == "x25519-kem"
            assert not any(member.startswith("rsa") for member in names)
            assert names[found.defines["SKEM_SERVER_HOLDS"].bit_length() - 1].startswith(("kyber", "ml-kem"))
