"""Operations that a manifest declares in three lines."""

import subprocess

import pytest

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.job import Compiler, Job, Selection
from kembench_results.errors import KembenchError
from support.tools import need
from support.toy import rows, toy

HEADER = """
#include <stddef.h>
#include <stdint.h>
typedef struct { uint16_t c[64]; } poly;
void expect(const poly *p, size_t len);
static inline uint32_t square(const poly *p) { return p->c[0] * 0x12345u; }
"""
# It aborts unless its input was filled, prepared and aligned.
CODE = """
#include "poly.h"
void expect(const poly *p, size_t len)
{
    unsigned any = 0;
    for (int i = 1; i < 64; i++) any |= p->c[i];
    if (!any || p->c[0] != 7 || len != 32 || (uintptr_t)p % 64) abort();
}
static __attribute__((unused)) void reduce(poly *p) { p->c[0] = 0; }
"""


def declaring(folder, table):
    home = toy(folder, manifest=table, more=CODE)
    (home / "poly.h").write_text(HEADER)
    return home


def test_it_is_timed_by_default_on_filled_inputs(tmp_path):
    table = """
        [operation.expect]
        header = "poly.h"
        variables = "uint8_t odd[3]; poly a, b[2]; size_t len = 32"
        prepare = "b[1].c[0] = 7"
        call = "expect(&b[1], len);"
    """
    run = pipeline.measure(Job(paths=(declaring(tmp_path, table),), effort="quick", budget=0.3))
    assert {operation for _, operation in rows(run)} == {"keygen", "encaps", "decaps", "expect"}
    assert not rows(run)["toy", "expect"].failure


def test_only_a_call_that_does_not_branch_on_its_variables_is_repeated(tmp_path):
    table = """
        [operation]
        even = { header = "poly.h", variables = "poly a", call = "square(&a)" }
        uneven = { header = "poly.h", variables = "poly a", call = "a.c[0] & 1 ? wait_for(a.c[1] & 7) : 0" }
    """
    home = declaring(tmp_path, table)
    loop = 'static int wait_for(int n) { while (n--) __asm__ volatile(""); return 0; }'
    (home / "poly.h").write_text(f"{HEADER}__attribute__((unused)) {loop}")
    wanted = Selection(operations=("even", "uneven"))
    run = pipeline.measure(Job(selections=(wanted,), paths=(home,), effort="quick", budget=0.3))
    assert rows(run)["toy", "even"].batch > 1
    assert (rows(run)["toy", "uneven"].batch, rows(run)["toy", "uneven"].failure) == (1, None)


@pytest.mark.parametrize(("cc", "header"), [("gcc", "poly.h"), ("clang", "poly.h"), ("gcc", "poly.hpp")])
def test_a_result_that_nothing_uses_is_still_computed(tmp_path, cc, header):
    need(cc, "objdump", *(["g++"] if header.endswith("pp") else []))
    home = declaring(
        tmp_path, f'[operation.square]\nheader = "{header}"\nvariables = "poly a"\ncall = "square(&a)"'
    )
    (home / "poly.hpp").write_text('#include "poly.h"')
    [built] = pipeline.build(Job(paths=(home,), compilers=(Compiler(cc=cc),)))
    assert not built.failure, built.log
    listing = subprocess.run(["objdump", "-d", built.binary.path], capture_output=True, text=True, check=True)
    assert "0x12345" in listing.stdout or "0x2345" in listing.stdout


@pytest.mark.parametrize(
    ("call", "cause"),
    [("reduce(&a)", "reduce is static in toy.c"), ("expect(&b, 1)", "[operation.mine]"), ("nnt(&a)", "nnt")],
)
def test_a_call_that_cannot_be_made_is_explained(tmp_path, call, cause):
    home = declaring(tmp_path, f'[operation.mine]\nheader = "poly.h"\nvariables = "poly a"\ncall = "{call}"')
    [built] = pipeline.build(Job(paths=(home,)))
    assert built.failure == "failed" and cause in built.reason


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ('[operation.decaps]\ncall = "f()"', "kembench's own"),
        ('[operation.f]\nvariables = "poly *p"\ncall = "f(p)"', "give it a value"),
    ],
)
def test_a_table_that_would_mislead_is_refused(tmp_path, table, cause):
    with pytest.raises(KembenchError, match=cause):
        Catalog(paths=[declaring(tmp_path, table)])
