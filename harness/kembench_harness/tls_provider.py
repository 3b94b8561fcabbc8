"""Writes a checked KEM as an OpenSSL provider that offers it as a group of TLS 1.3."""

import re
import zlib
from dataclasses import dataclass
from pathlib import Path

from kembench_harness import pipeline
from kembench_harness.build import extensions
from kembench_harness.check import stage as checking
from kembench_harness.check.gates import protocols
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError

# The registered groups. Any other KEM gets one of the 256 code points for private use.
CODE_POINTS = {"ml-kem-512": 0x0200, "ml-kem-768": 0x0201, "ml-kem-1024": 0x0202, "x25519-ml-kem-768": 0x11EC}
PRIVATE_USE = 0xFE00
# OpenSSL 3.0 reads no longer name in a list of groups.
MAX_GROUP_NAME = 63


@dataclass(frozen=True)
class Written:
    path: Path
    build: str
    group: str
    code_point: int


def write(selector: str, job: Job, folder: Path, code_point: str, progress: Progress) -> Written:
    """Writes the provider. The default code point follows from the name, so that two machines agree."""
    if not selector and not job.paths:
        raise UsageError("name a variant, such as ml-kem-768; `kembench list` shows all")
    chosen = _read_code_point(code_point) if code_point else None
    [kem] = checking.check(job, [pipeline.build_one(selector, job, progress)], progress)
    if kem.failure:
        raise KembenchError(f"{kem.name}: {kem.reason}")
    if not kem.description.sizes:
        raise UsageError(f"{kem.name} is not an ordinary KEM, so it cannot be a group of TLS")
    if reason := protocols.tls_obstacle(kem):
        raise KembenchError(f"{kem.name} is unsupported in TLS: {reason}")
    variant = kem.implementation.variant
    # OpenSSL's own groups keep their names, and it would take a dot for the start of a file's suffix.
    group = re.sub(r"[^a-z0-9-]", "_", f"kembench-{variant}")[:MAX_GROUP_NAME]
    number = chosen or CODE_POINTS.get(variant, PRIVATE_USE + zlib.crc32(variant.encode()) % 256)
    return Written(extensions.write_module(kem, group, number, folder, progress), kem.name, group, number)


def _read_code_point(text: str) -> int:
    try:
        number = int(text, 0)
    except ValueError:
        number = 0
    if not 0 < number < 1 << 16:
        raise UsageError(f"--code-point {text}: expected a number from 1 to 65535, such as 0xFE01")
    return number
