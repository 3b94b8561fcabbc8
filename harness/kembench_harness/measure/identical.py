"""Plans one series for each operation's machine code, however many builds hold that code."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence

from kembench_harness import cache
from kembench_harness.build import graph
from kembench_harness.build.graph import Step
from kembench_harness.build.inputs import content
from kembench_harness.job import Job
from kembench_harness.measure import linker
from kembench_harness.measure.inputs import Ready
from kembench_harness.measure.series import Series
from kembench_harness.progress import Progress
from kembench_results.format.build_key import BuildKey
from kembench_results.format.model import Run

# What an operation runs, and what makes its inputs. Decapsulation depends on the whole build.
ROOTS = {"keygen": ("crypto_kem_keypair",), "encaps": ("crypto_kem_keypair", "crypto_kem_enc")}


def plan(
    job: Job, subjects: Sequence[Ready], operations: Callable[[Ready], list[str]], earlier: Run | None
) -> dict[Ready, dict[str, Series]]:
    """Returns each build's series by operation. Builds with the same code share the first one's."""
    resumed = {
        (BuildKey.of(earlier.builds[row.build]), row.operation)
        for row in (earlier.rows if earlier else ())
        if earlier and row.samples.size and row.timed_as is None
    }
    timed: dict[object, Series] = {}
    code = {} if job.time_identical else _code([one for one in subjects if not one.failure], operations)
    rows: dict[Ready, dict[str, Series]] = {subject: {} for subject in subjects}
    for subject in (one for one in subjects if not one.failure):
        for name in (one for one in operations(subject) if one not in subject.refusals):
            own = Series(subject, name)
            first = own if job.time_identical else timed.setdefault(_identity(subject, name, code), own)
            rows[subject][name] = own if (subject.key, name) in resumed else first
            first.copies += rows[subject][name] is not own
    return rows


def _identity(subject: Ready, operation: str, code: Mapping[tuple[Ready, str], str]) -> object:
    """Returns all that decides what the operation's calls execute."""
    assert subject.binary
    pool = None if operation == "keygen" else subject.pool
    inputs = pool and (pool.keys, pool.ciphertexts, pool.may_fail)
    surroundings = subject.binary.libraries, subject.library, subject.worker_command
    return code.get((subject, operation), subject.binary_digest), operation, inputs, surroundings


def _code(
    subjects: Sequence[Ready], operations: Callable[[Ready], list[str]]
) -> dict[tuple[Ready, str], str]:
    """Returns the hash of all that keygen and encaps can reach, for the builds that may share it with others.

    The linker says what that is: it is asked to drop the rest.
    """

    def family(subject: Ready) -> object:
        return subject.description.sizes.get("pk"), subject.implementation.backend

    binaries = Counter(key for key, _ in {(family(one), one.binary_digest) for one in subjects})
    paths, batches = {}, []
    for subject in (one for one in subjects if binaries[family(one)] > 1 and _has_plain_entries(one)):
        assert subject.link
        outputs = {}
        for name in ROOTS.keys() & operations(subject):
            path = subject.link.output.with_suffix(f".only-{name}")
            paths[subject, name] = path
            if not cache.intact(path) and (commands := _only(subject.link, ROOTS[name])):
                outputs[path] = commands
        if outputs:
            batches.append(linker.batch(subject.link, outputs, {"none.map": "{ local: *; };"}))
    graph.make(batches, Progress())
    return {key: content(str(path)) for key, path in paths.items() if cache.intact(path)}


def _has_plain_entries(subject: Ready) -> bool:
    """Whether the worker calls the functions of `ROOTS`, with nothing that could set them up otherwise."""
    own = subject.implementation
    return bool(own.sizes and subject.link and not (own.origin or subject.members))


def _only(link: Step, roots: Sequence[str]) -> list[tuple[str, ...]]:
    """Returns commands that link these functions alone, or none if they may depend on `kb_configure`.

    The first leaves out the libraries that only other functions may need, which would change the hash.
    """
    direct = linker.direct(link)
    if not direct.command or ("STT_FUNC", "kb_configure") in linker.symbols(link.output):
        return []
    words = [word for word in direct.command if not word.startswith("--version-script")]
    words += [
        "-s",
        "--sort-section=name",
        "--version-script=none.map",
        *(f"--require-defined={name}" for name in roots),
    ]
    further = {str(stub.output) for option, stub in direct.stubs.items() if option != "-lc"}
    further |= {word for word in words if word.startswith("-l") and word not in ("-lc", "-lgcc")}
    return [tuple(word for word in words if word not in further), tuple(words)]
