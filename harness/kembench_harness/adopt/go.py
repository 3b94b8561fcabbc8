"""Writes a module that exports a Go project's KEM as C functions."""

import os
import re
from pathlib import Path

from kembench_harness.adopt import exports, naming
from kembench_harness.adopt.model import Findings
from kembench_harness.adopt.project import Project
from kembench_harness.catalog.foreign import files

BUILD = "go build -buildmode=c-archive -o libexports.a ."
LIBRARY = "libexports.a"
OWN_KEM = re.compile(r"^func\s*(?:\([^)]*\)\s*)?\w*(?:Encap|Decap)", re.M)


def propose(project: Project, out: Path, findings: Findings) -> None:
    """Adds the two sets of `crypto/mlkem` if that is the project's KEM, and otherwise one KEM with gaps."""
    home = out / "export-go"
    code = {
        path: project.code(path)
        for path in project.own
        if path.suffix == ".go" and not path.stem.endswith("_test")
    }
    own = [path.parent for path, text in code.items() if OWN_KEM.search(text)]
    is_standard = project.root.parts[-3:] == ("src", "crypto", "mlkem")
    if is_standard or (not own and any('"crypto/mlkem"' in text for text in code.values())):
        source = exports.template("head.go", IMPORTS='\t"crypto/mlkem"\n\t"crypto/mlkem/mlkemtest"')
        module = "module exports\n\ngo 1.26\n"
        for size in ("768", "1024"):
            source += exports.template("mlkem.go", N=size)
            findings.candidates.append(
                exports.candidate(f"go-mlkem{size}", "go", f"mlkem{size}", home, BUILD, LIBRARY)
            )
        findings.remarks.append("This is crypto/mlkem of the `go` on the PATH, which must be 1.26 or later.")
    else:
        package = own[0] if own else project.root
        top = next(
            (above for above in (package, *package.parents) if (above / "go.mod").is_file()), project.root
        )
        theirs = files.text_of(top / "go.mod")
        name = next(iter(re.findall(r"^module\s+(\S+)", theirs, re.M)), naming.slug(top.name))
        source = exports.template("head.go", IMPORTS=f'\ttheirs "{Path(name, package.relative_to(top))}"')
        source += exports.template("gaps.go")
        version = "".join(re.findall(r"/(v\d+)$", name)) or "v0"
        module = "module exports\n" + re.sub(r"(?m)^module\s.*\n", "", theirs)
        module += f"\nrequire {name} {version}.0.0\n\nreplace {name} => {os.path.relpath(top, home)}\n"
        one = exports.candidate(
            naming.slug(project.root.name), "go", "kem", home, BUILD, LIBRARY, gaps="main.go"
        )
        one.keys["build_inputs"] = [top]
        findings.candidates.append(one)
        if sums := files.text_of(top / "go.sum"):
            findings.files[f"{home.name}/go.sum"] = sums
    findings.files |= {f"{home.name}/main.go": source, f"{home.name}/go.mod": module}
