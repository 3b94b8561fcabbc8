"""Files of test vectors as people have them. Their values come from the models, not from a build."""

import gzip
import json
import shutil

import pytest

from support import lattice_model
from support.planted import FIXTURES, check_of, checked, lattice, refused_for

CASES = FIXTURES / "checks"
RSP = (CASES / "vectors-other-seeds/toy/kat_toy.rsp").read_text()
LAST_SS = "f3a947ff43463c6ccaac8d7d981299c9"


def test_each_record_is_made_from_the_seed_that_it_gives():
    [outcome] = checked(paths=(CASES / "vectors-other-seeds",)).values()
    assert check_of(outcome.build, "known answers").detail == "3 records of kat_toy.rsp"


def test_a_gzipped_file_is_read():
    [outcome] = checked(paths=(CASES / "vectors-unread",)).values()
    refused_for(outcome, "answers.rsp.gz, line 6: the code gives another ss in record 0")


RIGHT = {
    "windows.rsp": (b"\xef\xbb\xbf" + RSP.upper().replace("\n", "\r\n").encode(), 3),
    "packed.rsp.gz": (gzip.compress(RSP.encode()), 3),
    "tail.rsp": (RSP[RSP.index("ct = ") :], 2),
    "head.rsp": (RSP[:-9], 3),
    "no-counts.txt": ("".join(line for line in RSP.splitlines(True) if "count" not in line), 3),
    "no-seeds.rsp": ("".join(line for line in RSP.splitlines(True) if "seed" not in line), 3),
}
WRONG = {
    "last-record.rsp": (
        RSP.replace(LAST_SS, LAST_SS[::-1]),
        "line 23: the code gives another ss in record 2",
    ),
    "missing.rsp": (None, "cannot be used: it cannot be read: No such file"),
    "empty.rsp": ("", "cannot be used: it holds no whole record"),
    "request.rsp": ("count = 0\nseed = " + "00" * 48 + "\npk =\nsk =\nct =\nss =\n", "no whole record"),
    "torn.rsp.gz": (gzip.compress(RSP.encode())[:-40], "cannot be used: it cannot be read"),
    "wide.rsp": (RSP.encode("utf-16"), "cannot be used: it is not UTF-8 text"),
    "other-size.rsp": (RSP.replace("pk = ", "pk = 00"), "cannot be used: its pk has 17 bytes, not 16"),
    "short-seed.rsp": (RSP.replace("seed = 40", "seed = "), "in line 3, seed has 47 bytes, not 48"),
    "typo.rsp": (RSP.replace(LAST_SS, "g" + LAST_SS[1:]), "in line 23, ss is not hexadecimal"),
    "lfs.json": ("version 1\noid sha256:00\n", "cannot be used: it is not JSON"),
    "other.json": ("[1, 2]", "cannot be used: it has no testGroups"),
}


def test_a_named_file_is_used_as_it_is_saved_or_fails_the_build(tmp_path):
    shutil.copytree(CASES / "vectors-other-seeds/toy", tmp_path / "toy")
    manifest = 'name = "toy-{file}"\ndirectory = "toy"\n[backend.ref]\n'
    for name, (content, _) in (RIGHT | WRONG).items():
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        manifest += f'[axis.file."{name}"]\nknown_answers = "{name}"\n'
    (tmp_path / "manifest.toml").write_text(manifest)
    found = checked(paths=(tmp_path,))
    for name, (_, records) in RIGHT.items():
        check = check_of(found[f"toy-{name}/ref"].build, "known answers")
        assert (check.outcome, check.detail) == ("passed", f"{records} records of {name}")
    for name, (_, cause) in WRONG.items():
        refused_for(found[f"toy-{name}/ref"], cause)


def ml_kem_files():
    """Each file's groups of tests, for one key pair and one ciphertext of the model's."""
    scheme, d, z, m = lattice_model.Scheme("ml-kem-768"), b"d" * 32, b"z" * 32, b"m" * 32
    ek, dk = scheme.keypair(d, z)
    c, k = scheme.encapsulate(ek, m)
    changed = bytes([c[0] ^ 1]) + c[1:]
    rejected = scheme.rejection_key(z, changed)
    unreduced = b"\xff\xff" + ek[2:]
    return {
        "acvp.json": [
            {"tests": [{"d": d, "z": z, "ek": ek, "dk": dk}]},
            {"function": "encapsulation", "tests": [{"ek": ek, "m": m, "c": c, "k": k}]},
            {"function": "decapsulation", "dk": dk, "tests": [{"c": changed, "k": rejected}]},
            {"function": "encapsulationKeyCheck", "tests": [{"ek": ek + bytes(416), "testPassed": False}]},
            {"parameterSet": "ML-KEM-512", "tests": [{"d": d, "z": z, "ek": bytes(800)}]},
        ],
        "wycheproof.json.gz": [
            {"tests": [{"seed": d + z, "ek": ek, "c": changed, "K": rejected, "result": "valid"}]},
            {"tests": [{"seed": d, "c": c, "K": b"", "result": "invalid"}]},
            {"tests": [{"ek": unreduced, "m": m, "c": b"", "K": b"", "result": "invalid"}]},
        ],
        "prompt.json": [{"tests": [{"d": d, "z": z}]}],
        "expectedResults.json": [{"parameterSet": None, "tests": [{"ek": ek, "dk": dk}]}],
        "wrong.json": [{"function": "decapsulation", "tests": [{"dk": dk, "c": changed, "k": k}]}],
    }


@pytest.mark.parametrize(
    ("names", "keys", "cause"),
    [
        (["acvp.json", "wycheproof.json.gz", "prompt.json", "expectedResults.json"], "", ""),
        (["acvp.json", "wrong.json"], "", "wrong.json: dec gives another ss in test 1"),
        (["wycheproof.json.gz"], "validates_inputs = true", "accepts an invalid key in test 3"),
        (["expectedResults.json"], "", "needs its prompt.json named too"),
    ],
)
def test_ml_kem_is_held_to_acvp_and_wycheproof_files(tmp_path, names, keys, cause):
    home = lattice(tmp_path, "x", manifest=f"known_answers = {names}\n{keys}")
    for name, groups in ml_kem_files().items():
        for number, group in enumerate(groups, 1):
            group["tests"][0]["tcId"] = number
            if not group.setdefault("parameterSet", "ML-KEM-768"):
                del group["parameterSet"]
        halves = {"vsId": 42} if name in ("prompt.json", "expectedResults.json") else {}
        text = json.dumps({"testGroups": groups, **halves}, default=bytes.hex).encode()
        (home / name).write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    outcome = checked(paths=(home,))["x/ref"]
    if cause:
        refused_for(outcome, cause)
    else:
        assert outcome.status == "ok", outcome.reason
        check = check_of(outcome.build, "known answers")
        assert check.detail.startswith(
            "3 records of acvp.json; 1 record of wycheproof.json.gz; 1 record of p"
        )
        assert check.exemptions == ("not used: invalid keys, which need validates_inputs",)
