"""The tracer's x86 decoder and rewriter against binutils, so that AVX-512 is covered on any CPU."""

import random
import re
import subprocess
from pathlib import Path

import pytest

from kembench_harness.build import graph, toolchain
from kembench_harness.build.planner import Planner
from kembench_harness.catalog import Catalog
from kembench_harness.host import machine
from kembench_harness.job import Compiler
from kembench_harness.progress import Progress
from kembench_results.settings import shipped
from support.tools import need

pytestmark = pytest.mark.skipif(machine.architecture() != "x86_64", reason="the rewriter is for x86-64")

REGISTERS = ["rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16))]
MEMORY = re.compile(r"\((?:%(\w+))?(?:,%(\w+),\d)?\)")
# Where the program puts the instruction.
ORIGIN = 0x10000000


def output(*command, text=""):
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def rewriter(tmp_path_factory):
    need("objdump", "as")
    program, driver = tmp_path_factory.mktemp("rewriter") / "rewrite", shipped("harness/driver")
    sources = (Path(__file__).parent / "fixtures/checks/rewrite_x86.c", *driver.glob("trace/x86*.c"))
    output("cc", "-O1", f"-I{driver}", *sources, "-o", program)
    return program


def disassembled(file, *options):
    listing = output("objdump", "--insn-width=15", *(options or ["-d"]), file)
    found = re.findall(r"^ *[0-9a-f]+:\t([0-9a-f ]+)\t([^#\n]*)", listing, re.M)
    return [(bytes.fromhex(code), " ".join(text.split())) for code, text in found]


def raw(file):
    return disassembled(file, "-D", "-b", "binary", "-m", "i386:x86-64")


def assembled(folder, text):
    output("as", "-o", folder / "code.o", text=text + "\n")
    return disassembled(folder / "code.o")


def decoded(rewriter, instructions, *file):
    printed = output(rewriter, *file, text="".join(f"{code.hex()}\n" for code, _ in instructions))
    return [tuple(map(int, line.split())) for line in printed.splitlines()]


def number(register):
    if register and "mm" in register:
        return int(register[3:])
    return REGISTERS.index(register) if register in REGISTERS else -1


def assert_agrees(rewriter, instructions):
    """Returns those that the decoder does not know."""
    unknown = []
    for (code, text), (length, base, index, _) in zip(
        instructions, decoded(rewriter, instructions), strict=True
    ):
        if not length:
            unknown.append(text)
            continue
        assert length == len(code), f"{code.hex()} {text}"
        operand = MEMORY.search(text)
        if operand and not re.search(r"%[de]s:|\(%e|\(%r\d+d|,%e..,\d\)|%st", text):
            assert (base, index) == tuple(map(number, operand.groups())), f"{code.hex()} {text}"
    return unknown


def test_the_c_library_is_decoded_as_objdump_does(rewriter):
    library = output("cc", "-print-file-name=libc.so.6").strip()
    instructions = [pair for pair in dict(disassembled(library)).items() if pair[0][0] != 0x9B]
    assert any("zmm" in text for _, text in instructions)
    unknown = {text.split()[0] for text in assert_agrees(rewriter, instructions)}
    assert unknown <= {"ud2", "hlt", "xbegin", "xabort", "int3"}


def test_random_vector_encodings_are_decoded_as_objdump_does(rewriter, tmp_path):
    draw = random.Random(1)

    def candidate():
        a, b, c, *rest = draw.randbytes(11)
        b |= 0x78 * draw.randrange(2)  # many instructions have no third register
        evex = [0x62, a & 0xF0 | draw.choice([1, 2, 3, 5, 6]), b | 4, c & draw.choice([0x4F, 0x2F, 0xFF])]
        prefix = draw.choice([evex, evex, [0xC4, a & 0xE0 | draw.randrange(1, 4), b], [0xC5, b]])
        # The nops put objdump back in step after an invalid one.
        return bytes([*prefix, *rest]) + b"\x90" * 14

    (tmp_path / "code").write_bytes(b"".join(candidate() for _ in range(20_000)))
    valid = [
        pair for pair in raw(tmp_path / "code") if pair[0][0] in (0x62, 0xC4, 0xC5) and "bad" not in pair[1]
    ]
    assert sum(code[0] == 0x62 for code, _ in valid) > 400
    assert {text.split()[0] for text in assert_agrees(rewriter, valid)} <= {"vmaskmovdqu"}


@pytest.mark.parametrize(
    ("text", "stored", "index_bytes", "mask"),
    [
        ("vmovdqu64 0x40(%rsi,%r10,8),%zmm3{%k1}{z}", ["mov %rsi", "mov %r10"], 0, "%k1 $0xff"),
        ("vpcompressw %zmm30,(%r12){%k2}", ["mov %r12"], 0, "%k2 $0xffffffff"),
        ("vmovdqu8 %zmm3,(%rdi){%k7}", ["mov %rdi"], 0, "%k7 $0xffffffffffffffff"),
        ("vmovupd (%rdi),%xmm3{%k4}", ["mov %rdi"], 0, "%k4 $0x3"),
        ("vpmaskmovq %ymm1,%ymm9,(%rdi)", ["mov %rdi"], 0, "%ymm9"),
        ("vmaskmovps (%rdi),%xmm3,%xmm1", ["mov %rdi"], 0, "%xmm3"),
        ("vmovdqa64 (%rdi),%zmm3{%k1}", ["mov %rdi"], 0, ""),
        ("vmovdqu64 0x40(%rsp),%zmm3{%k1}", [], 0, ""),
        ("vpgatherdd (%rbx,%zmm17,4),%zmm2{%k1}", ["mov %rbx", "vmovdqu64 %zmm17"], 64, "%k1 $0xffff"),
        ("vpgatherdq (%rsp,%ymm28,8),%zmm2{%k1}", ["vmovdqu64 %zmm28"], 32, "%k1 $0xff"),
        ("vpscatterqd %ymm1,0x8(,%zmm4,8){%k2}", ["vmovdqu64 %zmm4"], 64, "%k2 $0xff"),
        ("vpgatherdq %xmm1,(%r9,%xmm12,8),%xmm2", ["mov %r9", "vmovdqu %ymm12"], 8, "%xmm1 $0x3"),
        ("vpternlogq $0x96,0x40(%rsp),%zmm1,%zmm2", [], 0, ""),
        ("vpermb %zmm1,%zmm2,%zmm3", [], 0, ""),
        ("lea (%rax,%rbx,2),%rcx", [], 0, ""),
    ],
)
def test_what_an_instruction_exposes(rewriter, tmp_path, text, stored, index_bytes, mask):
    [(*_, found_bytes)] = decoded(rewriter, assembled(tmp_path, text), tmp_path / "copy")
    # The first six check the address and restore two registers.
    copy = [line for _, line in raw(tmp_path / "copy")][6:]
    added = [line for line in copy[: copy.index(text)] if not re.search(r"%[re][ac]x$|^mov %r[ac]x", line)]
    assert [line.partition(",")[0] for line in added] == stored
    masks = [line for line in copy if line.startswith(("kmovq", "vmovmsk"))]
    kept = [line for line in copy[: copy.index(text)] if line.startswith("movabs")]
    assert [line.split()[1].partition(",")[0] for line in (*masks, *kept)] == mask.split()
    assert found_bytes == index_bytes
    assert sum(line.startswith("crc32") for line in copy) == 1 + sum(
        "mm" not in s for s in stored
    ) + index_bytes // 8 + len(masks)


@pytest.mark.parametrize(
    "text",
    [
        "vpaddd 0x10(%rip){1to16},%zmm0,%zmm0",
        "vpternlogq $0xd2,0x1000(%rip),%zmm22,%zmm31{%k3}",
        "vpbroadcastw 0x40(%rip),%zmm6",
        "mulx 0x8(%rip),%rsi,%rdi",
        "cmpb $0x7,0x8(%rip)",
    ],
)
def test_an_address_relative_to_the_instruction_is_kept(rewriter, tmp_path, text):
    [(code, _)] = instructions = assembled(tmp_path, text)
    decoded(rewriter, instructions, tmp_path / "copy")
    save, address, copy, restore = [line for _, line in raw(tmp_path / "copy")][6:10]
    register = address.rpartition(",")[2]
    distance = re.search(r"(0x\w+)\(%rip\)", text)
    assert address == f"movabs ${ORIGIN + len(code) + int(distance[1], 16):#x},{register}"
    assert register not in text and copy == text.replace(distance[0], f"0x0({register})")
    assert save.startswith(f"mov {register},") and restore == f"mov {save.partition(',')[2]},{register}"


@pytest.mark.full
@pytest.mark.parametrize("variant", ["ml-kem-768", "ml-kem-768-forro", "mceliece-348864"])
def test_every_instruction_of_our_avx512_code_is_known(rewriter, variant):
    [implementation] = Catalog().select([f"{variant}/avx512"])
    step = Planner().plan(implementation, toolchain.resolve(Compiler()), print).step
    graph.make([step], Progress())
    instructions = list(dict(disassembled(step.output)).items())
    assert sum(code[0] == 0x62 for code, _ in instructions) > 1000
    assert set(assert_agrees(rewriter, instructions)) <= {"ud2"}
