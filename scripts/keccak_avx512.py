"""Prints implementations/common/keccak_avx512_rounds.h: two rounds of Keccak-f[1600] in 32 registers.

Compilers spill in this order of steps, so the registers are chosen here.
"""

import textwrap

# The best of millions of orders that simulated annealing timed on an Ice Lake, which is short of ports, and
# on a Zen 5, which waits for results. For a column, `turn` rotates its right neighbour's parity and `theta`
# adds the left one's. For a word of the next state, `add` fetches it and adds theta, `both` adds theta's two
# terms, and `rho` and `chi` follow. `late` is chi on the right neighbour's new value, which gives the same
# and spares a copy. `sum` adds words to their parity.
INTEL = """
    turn:0 both:14 turn:1 both:7 both:10 both:1 both:17 both:16 both:8 both:24 turn:4 rho:14 turn:3 both:4
    both:15 both:22 both:19 both:6 both:13 turn:2 rho:4 both:0 rho:24 both:3 rho:1 both:5 rho:8 rho:7
    both:23 both:2 rho:13 rho:2 rho:19 both:9 rho:9 both:21 rho:3 rho:10 both:20 rho:22 both:18 rho:6 rho:5
    both:11 rho:23 rho:11 both:12 rho:12 rho:15 chi:4 rho:20 rho:17 chi:10 rho:18 rho:16 chi:2 rho:21 chi:12
    chi:0 iota chi:17 chi:9 chi:6 chi:7 chi:24 chi:15 chi:22 chi:18 late:19 late:1 chi:20 late:5 sum:17:12:2
    late:3 late:16 late:8 chi:13 sum:20:0:5 sum:7:22 late:21 sum:9:4:24 sum:8:18:3 late:14 late:23
    sum:6:16:1 sum:10:15 late:11 sum:13:23 sum:14:19 sum:11:21
"""
AMD = """
    turn:3 turn:4 theta:4 theta:3 turn:1 turn:2 both:20 theta:1 turn:0 both:2 add:1 add:4 both:0 rho:4
    both:7 both:16 rho:20 both:18 rho:2 add:3 rho:18 add:22 rho:22 rho:3 both:23 add:5 add:24 both:11 add:21
    add:12 rho:1 add:19 rho:23 add:17 rho:24 rho:11 rho:21 add:6 rho:19 chi:0 rho:16 add:15 rho:12 rho:17
    both:14 chi:1 add:10 chi:2 rho:7 add:8 rho:6 both:9 rho:15 chi:4 add:13 rho:5 rho:10 chi:21 chi:23 rho:9
    chi:16 chi:24 rho:13 rho:14 chi:15 chi:13 chi:3 chi:20 chi:19 chi:14 chi:18 chi:17 chi:12 chi:9 late:22
    iota rho:8 chi:8 sum:22:12:2 chi:7 chi:11 chi:10 chi:6 sum:14:4:24 sum:18:23:3 sum:11:16:21 sum:0:15:20
    chi:5 sum:19:9 sum:10:5 sum:6:1 sum:17:7 sum:13:8
"""
RHO = (0, 1, 62, 28, 27, 36, 44, 6, 55, 20, 3, 10, 43, 25, 39, 41, 45, 15, 21, 8, 18, 2, 61, 56, 14)
XOR3 = (0x96, 0x96, 0x96)
CHI = (0xD2, 0xA6, 0x9C)  # a ^ (~b & c), with the operands starting at a, at b and at c

Value = tuple[str, int]
Step = tuple[str, Value, list[Value], int | tuple[int, ...]]
Instruction = tuple[str, list[int], int | tuple[int, ...]]
BEFORE = [("state", i) for i in range(25)] + [("parity", x) for x in range(5)]
AFTER = [("next", i) for i in range(25)] + [("sum", x) for x in range(5)]


def step(text: str, index: int) -> Step:
    """The macro, result, operands and constant of a step in round `index` of the two."""
    name, *rest = text.split(":")
    words = [int(word) for word in rest]
    i = words[0] if words else 0
    x, column = i % 5, (i + i // 5 * 3) % 5
    fetched = [("state", 5 * x + column), ("theta", column)]
    summed = [("sum", x)] * (3 - len(words)) + [("next", word) for word in words]
    own, right, last = (("moved", i - x + (x + n) % 5) for n in range(3))
    steps: dict[str, Step] = {
        "turn": ("ROTATE", ("theta", x), [("parity", (x + 1) % 5)], 1),
        "theta": ("XOR", ("theta", x), [("theta", x), ("parity", (x + 4) % 5)], 0),
        "add": ("XOR", ("moved", i), fetched, 0),
        "both": ("LOGIC", ("moved", i), [*fetched, ("parity", (column + 4) % 5)], XOR3),
        "rho": ("ROTATE", ("moved", i), [("moved", i)], RHO[5 * x + column]),
        "chi": ("LOGIC", ("next", i), [own, right, last], CHI),
        "late": ("LOGIC", ("next", i), [own, ("next", right[1]), last], CHI),
        "iota": ("IOTA", ("next", 0), [("next", 0)], index),
        "sum": ("LOGIC", ("sum", x), summed, XOR3),
    }
    return steps[name]


def numbered(order: str) -> tuple[list[Instruction], list[int]]:
    """Both rounds, and the values that they leave. A value is the index of the instruction that makes it."""
    code: list[Instruction] = []
    live = list(range(-len(BEFORE), 0))
    for index in range(2):
        values = dict(zip(BEFORE, live, strict=True))
        for text in order.split():
            macro, result, operands, constant = step(text, index)
            code.append((macro, [values[operand] for operand in operands], constant))
            values[result] = len(code) - 1
        live = [values[value] for value in AFTER]
    return code, live


def allocate(code: list[Instruction], results: list[int]) -> list[str]:
    """Chooses registers so that few of the results need moving back to where the next turn expects them."""
    never = 2 * len(code)
    last_read = {value: n for n, (_, operands, _) in enumerate(code) for value in operands}
    last_read |= dict.fromkeys(results, never)
    # LOGIC overwrites an operand. The values that follow each other in a register so are named by the first.
    first = {value: value for value in range(-len(BEFORE), len(code))}
    for n, (macro, operands, _) in enumerate(code):
        if macro == "LOGIC":
            first[n] = next((first[value] for value in operands if last_read[value] == n), n)
    ends = {first[value]: last_read[value] for value in first}
    due = [first[value] for value in results] + [never, never]

    def cost(register: int, n: int) -> int:
        """Least for the value's own register, and then for the one that it leaves just in time."""
        wanted_at = due[register] if due[register] >= n else never + 1
        return wanted_at if wanted_at == n or wanted_at >= ends[n] else 3 * never - wanted_at

    homes = {register - len(BEFORE): register for register in range(len(BEFORE))}
    lines = []
    for n, (macro, operands, constant) in enumerate(code):
        used = [homes[first[value]] for value in operands]
        homes = {name: register for name, register in homes.items() if ends[name] > n}
        if first[n] == n:
            homes[n] = min((cost(register, n), register) for register in {*range(32)} - {*homes.values()})[1]
        to = homes[first[n]]
        if isinstance(constant, tuple):
            at = used.index(to) if to in used else 0
            lines += [] if to in used else [f"MOVE({to}, {used[0]})"]
            words = [used[(at + 1) % 3], used[(at + 2) % 3], hex(constant[at])]
        else:
            words = [*used] if macro == "XOR" else [*used, constant]
        lines.append(f"{macro}({to}, {', '.join(map(str, words))})")
    return lines + put_back([homes[first[value]] for value in results])


def put_back(places: list[int]) -> list[str]:
    """Moves what is in register places[i] to register i."""
    lines = []
    while astray := [i for i, place in enumerate(places) if place != i]:
        i = next((i for i in astray if i not in places), astray[0])
        to = min(set(range(32)) - set(places)) if i in places else i
        lines.append(f"MOVE({to}, {places[i]})")
        places[i] = to
    return lines


def definition(name: str, order: str) -> str:
    body = " ".join(line.replace(" ", "") + ";" for line in allocate(*numbered(order)))
    return " \\\n".join([f"\n#define {name}", *textwrap.wrap(body, 108)]) + "\n"


def header() -> str:
    title = "/* Generated by scripts/keccak_avx512.py; do not edit. */\n/* clang-format off */\n"
    return title + definition("TWO_ROUNDS_FOR_INTEL", INTEL) + definition("TWO_ROUNDS_FOR_AMD", AMD)


if __name__ == "__main__":
    print(header(), end="")
