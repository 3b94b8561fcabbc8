"""Holds a build to files of test vectors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

from kembench_harness.check import kat
from kembench_harness.check.foreign import vector_files
from kembench_harness.check.foreign.vector_files import OtherScheme, Vector
from kembench_harness.check.subject import Covered, Skipped
from kembench_harness.worker import Fault, Worker
from kembench_harness.worker.randomness import DEFAULT_ENTROPY, NistDrbg, ShakeStream, Source, starting_with

Generator = Callable[[bytes], Source]
# However slow the build is, so many records of each file are run.
LEAST_RECORDS = 3
SECONDS = 0.5
# NIST's, and those of HQC's releases of 2021 and 2025.
GENERATORS: tuple[Generator, ...] = (NistDrbg, ShakeStream, partial(ShakeStream, domain=0))


class Unusable(Fault):
    """A file cannot be read, or holds nothing to test."""


class Differs(Fault):
    """The build gives another answer than a file does."""


@dataclass(frozen=True)
class Reader:
    """Runs files through one worker, each for `seconds`. Invalid keys are tried if the build `validates`."""

    worker: Worker
    sizes: Mapping[str, int]
    seconds: float = SECONDS
    validates: bool = False

    def named(self, paths: Sequence[Path]) -> Covered:
        """Requires every file of a manifest. One for other sizes is passed over if another is for these."""
        used, unused = [], {}
        for path in paths:
            try:
                used.append(self.run(path, paths))
            except OtherScheme as why:
                unused[path] = why
            except Unusable as why:
                raise Fault(f"{path} cannot be used: {why}") from None
        if not used:
            raise Fault(f"{paths[0]} cannot be used: {unused[paths[0]]}")
        return Covered.joined([*used, _unused(unused)])

    def found(self, paths: Sequence[Path]) -> Covered:
        """Requires one of the files that lie near a folder. Raises `Skipped` if none can be this KEM's."""
        used, differences = [], []
        unused: dict[Path, object] = {}
        for path in paths:
            try:
                used.append(self.run(path))
            except Differs as difference:
                differences.append(difference)
                unused[path] = "it has other answers"
            except (OtherScheme, Unusable) as why:
                # NIST names a file after the size of its sk.
                if path.name.lower().startswith(f"pqckemkat_{self.sizes['sk']}."):
                    differences.append(Differs(f"{path}: {why}"))
                unused[path] = why
        if used:
            return Covered.joined([*used, _unused(unused)])
        raise (
            differences[0]
            if differences
            else Skipped("; ".join(["no .rsp file fits it", *_unused(unused).exemptions]))
        )

    def run(self, path: Path, beside: Sequence[Path] = ()) -> Covered:
        """Runs one file. Raises `Differs`, `OtherScheme` or `Unusable`, or another `Fault` for a crash."""
        vectors = self._read(path, beside)
        started, done, untried = self.worker.spent_seconds(), 0, False
        first = next(vectors)
        generators = _likeliest_first(first)
        for vector in chain([first], vectors):
            if vector.valid is False and not self.validates:
                untried = True
                continue
            if done >= LEAST_RECORDS and self.worker.spent_seconds() - started > self.seconds:
                return Covered(
                    f"the first {done:,} records of {path.name}", f"{done:,} records of {path.name}"
                )
            generators = self._matching(path, vector, generators)
            done += 1
        if not done:
            raise Unusable("it holds only invalid keys, and the manifest does not say validates_inputs")
        exemptions = ("not used: invalid keys, which need validates_inputs",) * untried
        return Covered(f"{done:,} record{'s' * (done > 1)} of {path.name}", exemptions=exemptions)

    def _read(self, path: Path, beside: Sequence[Path]) -> Iterator[Vector]:
        try:
            for vector in vector_files.read(path, self.sizes, beside):
                seed = vector.fields.get("seed", DEFAULT_ENTROPY)
                if len(seed) != len(DEFAULT_ENTROPY) and not vector.has_coins:
                    raise Fault(f"in line {vector.lines['seed']}, seed has {len(seed)} bytes, not 48")
                yield vector
        except OtherScheme:
            raise
        except Fault as fault:
            raise Unusable(str(fault)) from None

    def _matching(self, path: Path, vector: Vector, generators: Sequence[Generator]) -> Sequence[Generator]:
        """Returns the generator with which the build meets the vector, or all if it has no seed."""
        seeded = "seed" in vector.fields and not vector.has_coins
        differences = []
        for generator in generators if seeded else generators[:1]:
            if not (difference := next(self._differences(vector, generator if seeded else None), None)):
                return [generator] if seeded else generators
            differences.append(difference)
        name, what = differences[0]
        line = f", line {vector.lines[name]}" if name in vector.lines else ""
        raise Differs(f"{path}{line}: {what} in {vector.name}")

    def _differences(self, vector: Vector, generator: Generator | None) -> Iterator[tuple[str, str]]:
        """Yields each field that the build does not give, and what it does instead."""
        worker, known = self.worker, dict(vector.fields)

        def compared(operation: str, status: int, **outputs: bytes) -> Iterator[tuple[str, str]]:
            for name, data in outputs.items():
                if status:
                    yield name, f"{operation} returned {status} for valid input"
                elif known.setdefault(name, data) != data:
                    yield name, f"{operation if operation == 'dec' else 'the code'} gives another {name}"

        if vector.valid is not None:
            worker.use(1)
            status = (
                worker.enc(known["pk"])[0]
                if "pk" in known
                else worker.dec(bytes(self.sizes["ct"]), known["sk"])[0]
            )
            if vector.valid == bool(status):
                yield "", "the code refuses a valid key" if status else "the code accepts an invalid key"
            return
        if generator or vector.has_coins:
            worker.use(generator(known["seed"]) if generator else starting_with(known["d"] + known["z"]))
            status, pk, sk = worker.keypair()
            yield from compared("keypair", status, pk=pk, sk=sk)
        if generator or {"pk", "m"} <= known.keys():
            if not generator:
                worker.use(starting_with(known["m"]))
            status, ct, ss = worker.enc(known["pk"])
            yield from compared("enc", status, ct=ct, ss=ss)
        if {"sk", "ct", "ss"} <= known.keys():
            if not generator:
                worker.use(1)
            status, ss = worker.dec(known["ct"], known["sk"])
            # A vector that no enc made may be a rejected ciphertext, for which dec may also return an error.
            yield from compared("dec", status if generator else 0, ss=ss)
            for name, place in (("ss_first", 0), ("ss_last", -1)):
                if name in known:
                    yield from compared(
                        "dec", 0, **{name: worker.dec(kat.flip(known["ct"], place), known["sk"])[1]}
                    )


def _likeliest_first(vector: Vector) -> Sequence[Generator]:
    """Returns the generators, or only the one that makes this seed from the usual entropy."""
    seed = vector.fields.get("seed")
    return [generator for generator in GENERATORS if generator(DEFAULT_ENTROPY)(48) == seed] or GENERATORS


def _unused(reasons: Mapping[Path, object]) -> Covered:
    listed = (f"not used: {path.parent.name}/{path.name} ({why})" for path, why in reasons.items())
    return Covered("", exemptions=tuple(listed))
