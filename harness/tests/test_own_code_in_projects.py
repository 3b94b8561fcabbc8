"""A manifest's own sources and operations, beside a folder in another project's layout."""

import json

import pytest

from kembench_harness import pipeline
from kembench_harness.job import Job, Selection
from support.toy import rows, toy

API = {"PUBLICKEYBYTES": 16, "SECRETKEYBYTES": 16, "CIPHERTEXTBYTES": 16, "BYTES": 16}
BY_HAND = """
#include "kembench.h"
unsigned mix(unsigned);
static volatile unsigned value = 3;
static int run(size_t arg) { (void)arg; value = mix(value); return 0; }
const kb_operation kb_operations[] = {{.name = "mix", .flags = KB_BATCHABLE, .run = run}, {0}};
"""


@pytest.fixture
def theirs(tmp_path):
    """The KEM itself never calls `mix`."""
    folder = toy(tmp_path, "theirs")
    (folder / "manifest.toml").unlink()
    source = (
        (folder / "toy.c")
        .read_text()
        .replace('"crypto_kem.h"', '"api.h"')
        .replace('#include "kembench.h"', "")
    )
    declared = "void randombytes(unsigned char *, unsigned long long);"
    (folder / "toy.c").write_text(source.replace('#include "randombytes.h"', declared))
    (folder / "api.h").write_text("".join(f"#define CRYPTO_{name} {size}\n" for name, size in API.items()))
    (folder / "mix.h").write_text("unsigned mix(unsigned);")
    (folder / "mix.c").write_text(
        "static unsigned step(unsigned x) { return x * x + 1; }\n"
        "unsigned mix(unsigned x) { for (int i = 0; i < 300; i++) x = step(x); return x; }"
    )
    return folder


def manifest(theirs, keys):
    (mine := theirs.parent / "mine").mkdir()
    (mine / "manifest.toml").write_text(f'name = "toy"\ndirectory = "../theirs"\n{keys}\n[backend.ref]\n')
    return mine


@pytest.mark.parametrize(
    "keys",
    ['sources = ["ops.c"]', '[operation.mix]\nheader = "mix.h"\nvariables = "unsigned x"\ncall = "mix(x)"'],
)
def test_an_operation_on_their_code_is_timed(theirs, keys):
    mine = manifest(theirs, keys)
    (mine / "ops.c").write_text(BY_HAND)
    job = Job(paths=(mine,), selections=(Selection(operations=("mix",)),), effort="quick", budget=0.1)
    row = rows(pipeline.measure(job))["toy", "mix"]
    assert not row.failure, row.reason


def test_an_own_source_that_nothing_calls_is_named_and_one_that_is_broken_fails(theirs):
    mine = manifest(theirs, 'sources = ["ops.c"]')
    (mine / "ops.c").write_text(BY_HAND.replace("kb_operations", "kb_operation_table"))
    assert "Nothing calls the code of ops.c." in pipeline.build(Job(paths=(mine,)))[0].notes
    (mine / "ops.c").write_text(BY_HAND.replace("return 0;", "return 0"))
    assert "ops.c" in pipeline.build(Job(paths=(mine,)))[0].reason


def test_their_static_function_is_named(theirs):
    mine = manifest(theirs, '[operation.step]\nheader = "mix.h"\nvariables = "unsigned x"\ncall = "step(x)"')
    [built] = pipeline.build(Job(paths=(mine,)))
    assert "step is static in mix.c" in built.reason


def test_api_h_gives_the_sizes_beside_compile_commands(theirs):
    mine = manifest(theirs, 'compile_commands = "compile_commands.json"')
    commands = [{"directory": str(theirs), "file": "toy.c", "command": "cc -c toy.c"}]
    (mine / "compile_commands.json").write_text(json.dumps(commands))
    [outcome] = pipeline.check(Job(paths=(mine,))).outcomes
    assert (outcome.status, outcome.reason) == ("ok", "")


def test_an_edit_to_a_file_that_a_macro_names_counts(theirs):
    source = theirs / "toy.c"
    source.write_text(
        f'#define BODY "flip.inc"\n#include BODY\n{source.read_text()}'.replace("^ sk[i]", "^ sk[i] ^ FLIP")
    )
    for flip, status in enumerate(("ok", "failed")):
        (theirs / "flip.inc").write_text(f"#define FLIP {flip}")
        assert pipeline.check(Job(paths=(theirs,))).outcomes[0].status == status
