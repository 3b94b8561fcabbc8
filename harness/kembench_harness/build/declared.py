"""Writes the source that times the operations which a manifest declares."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from kembench_harness import cache
from kembench_harness.build import access, inputs
from kembench_harness.build.graph import digest
from kembench_harness.catalog.manifest import Implementation
from kembench_harness.catalog.operation import Operation, declarations
from kembench_results.settings import Settings, shipped

MAX_SEARCHED = 2000
FUNCTIONS = """
static inline __attribute__((always_inline)) int kb_step{number}(int kb_timed)
{{
#line 1 "[operation.{name}]"
{variables}
    if (kb_timed) {{ KB_KEEP({call}); }} else {{ {fill} {prepare}; }}
    {escape}
    return 0;
}}
static int kb_prepare{number}(size_t kb_arg, uint64_t kb_n)
{{ (void)kb_arg, (void)kb_n; return kb_step{number}(0); }}
static int kb_run{number}(size_t kb_arg) {{ (void)kb_arg; return kb_step{number}(1); }}
"""
TABLE = """
#ifdef __cplusplus
extern "C"
#endif
int kb_declare(kb_descriptor *kb_build, const kb_host *kb_given)
{{
    static const kb_operation kb_table[] = {{{rows}}};
    kb_declared_host = kb_given;
    return kb_prepend(kb_build, kb_table, sizeof kb_table / sizeof *kb_table);
}}
"""


def source(subject: Implementation, cxx: bool = False) -> Path:
    """Returns a source for its operations. Compile it as the KEM's sources are, and with `folders`."""
    operations = subject.operation
    headers = dict.fromkeys(header for one in operations.values() for header in one.header)
    rows = (
        f'{{"{name}", KB_DEFAULT | KB_BATCHABLE, 0, 0, kb_prepare{n}, kb_run{n}, 0}}'
        for n, name in enumerate(operations)
    )
    text = "".join(
        [
            '#include <stddef.h>\n#include <stdint.h>\n#line 1 "[operation] header"\n',
            *(f'#include "{header}"\n' for header in headers),
            f'#include "{shipped("harness/driver/declared/declared.h")}"\n',
            *itertools.starmap(_functions, enumerate(operations.items())),
            TABLE.format(rows=", ".join(rows)),
        ]
    )
    cxx = cxx or any(header.endswith((".hpp", ".hh")) for header in headers)
    name = "operations.cc" if cxx else "operations.c"

    def make(draft: Path) -> None:
        draft.mkdir()
        (draft / name).write_text(text)

    return cache.provide(Settings().cache_dir / "builds" / f"declared-{digest(name, text)[:32]}", make) / name


def folders(subject: Implementation) -> list[Path]:
    """Returns where its operations' headers are looked for, before the folders of its sources' headers."""
    project = [subject.origin.folder] if subject.origin else []
    return list(dict.fromkeys([subject.manifests[0].parent, *project, *(s.parent for s in subject.sources)]))


def _functions(number: int, named: tuple[str, Operation]) -> str:
    name, operation = named
    declared = declarations(operation.variables)
    variables = [variable for group in declared.values() for variable in group]
    return FUNCTIONS.format(
        number=number,
        name=name,
        variables=" ".join(f"static __attribute__((aligned(64))) {text};" for text in declared),
        call=operation.call.strip().rstrip(";"),
        fill=" ".join(f"KB_FILL({one.name});" for one in variables if not one.has_value),
        prepare=operation.prepare,
        escape=" ".join(f"KB_ESCAPE({one.name});" for one in variables),
    )


def advice(subject: Implementation, log: str) -> str:
    """Returns a sentence if a build failed because an operation calls a function that is `static`."""
    calls = " ".join(f"{one.call} {one.prepare}" for one in subject.operation.values())
    errors = "\n".join(line for line in log.splitlines() if re.search("error|undefined", line))
    for name in re.findall(r"\b([A-Za-z_]\w*)\s*\(", calls):
        definition = re.compile(rb"\bstatic\b[^;{}=]*?\b%s\s*\([^;{}]*\)\s*\{" % name.encode())
        for path in itertools.islice(_sources(subject), MAX_SEARCHED) if name in errors else ():
            if definition.search(inputs.Disk().text(str(path))):
                return (
                    f"{name} is static in {path.name}, so no operation can call it: "
                    "remove `static` and declare it in a header, or time its caller"
                )
    return ""


def _sources(subject: Implementation) -> Iterator[Path]:
    yield from subject.sources
    for folder in access.named_by(subject) if subject.origin else ():
        yield from (path for path in folder.rglob("*.c*") if path.is_file())
