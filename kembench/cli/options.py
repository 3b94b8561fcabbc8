"""Options that several commands share, so that they are spelled and explained alike."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Effort(StrEnum):
    quick = "quick"
    default = "default"
    thorough = "thorough"


Selectors = Annotated[
    list[str] | None,
    Argument(metavar="SELECTOR", help="VARIANT or VARIANT/BACKEND; quote wildcards.", show_default=False),
]
Paths = Annotated[
    list[Path] | None, Option("--path", metavar="DIR", help="Implementations outside the tree. Repeats.")
]
Operations = Annotated[
    list[str] | None,
    Option(
        "--operation", metavar="OP", help="A name or wildcard, in place of the usual operations. Repeats."
    ),
]
Cc = Annotated[list[str] | None, Option("--cc", metavar="CC", help="C compiler. Repeats.")]
Cflags = Annotated[
    list[str] | None,
    Option("--cflags", metavar="FLAGS", help="Flags in place of -O3, for each compiler. Repeats."),
]
Sweep = Annotated[bool, Option("--sweep", help="Try gcc and clang at -O2, -O3 and -Os.")]
EffortOption = Annotated[Effort, Option("--effort", help="Preset for launches, precision and budget.")]
Precision = Annotated[
    float | None, Option("--precision", metavar="PERCENT", help="Measure until intervals are within this.")
]
Budget = Annotated[
    float | None, Option("--budget", metavar="SECONDS", help="Stop measuring after this long.")
]
Timeout = Annotated[
    float, Option("--timeout", metavar="SECONDS", help="How long a build or a peer may take to answer.")
]
Cpu = Annotated[int | None, Option("--cpu", metavar="N", help="The core to measure on; the last by default.")]
Label = Annotated[str, Option("--label", metavar="TEXT", help="A name for this machine in the results.")]
Peer = Annotated[
    str,
    Option("--peer", metavar="HOST[:PORT]", help="Where `kembench peer` serves round trips; else loopback."),
]
Docker = Annotated[bool, Option("--docker", help="Compile and run inside the runner container.")]
Submit = Annotated[
    str | None, Option("--submit", metavar="URL", help="Send the run to a service, with KEMBENCH_TOKEN.")
]
RunOut = Annotated[Path | None, Option("--out", metavar="FILE", help="Where to write the run file.")]
Unit = Annotated[str | None, Option("--unit", metavar="UNIT", help="cycles, est-cycles, ticks or ns.")]
Sanitize = Annotated[bool, Option("--sanitize", help="Run the checks under ASan and UBSan.")]
ConstantTime = Annotated[
    bool, Option("--constant-time", help="Trace secrets under Valgrind, and list division instructions.")
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]

TIMEOUT = 120.0
