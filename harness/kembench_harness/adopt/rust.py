"""Writes a crate that exports a Rust project's KEMs as C functions."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from kembench_harness.adopt import exports, naming
from kembench_harness.adopt.model import Findings
from kembench_harness.adopt.project import Project
from kembench_harness.build.foreign import packages, workspace
from kembench_harness.catalog.foreign import files
from kembench_results.errors import KembenchError

BUILD = "cargo build --release --locked"
LIBRARY = "target/release/libkembench_exports.a"
IMPLEMENTS = re.compile(r"\bimpl\s+(?:[\w:]*::)?Kem\s+for\s+(\w+)\s*\{")
SEED = {
    "SK_SIZE": "<Secret as KeySizeUser>::KeySize",
    "SK_DECODE": "Some(<Secret as kem::KeyInit>::new(bytes))",
    "SK_ENCODE": "KeyExport::to_bytes",
}
# The standard's form of the secret key, where a crate has it: its seed would put a key generation in decaps.
EXPANDED = {
    "SK_SIZE": "<Secret as {0}::ExpandedKeyEncoding>::EncodedSize",
    "SK_DECODE": "{0}::ExpandedKeyEncoding::from_expanded_bytes(bytes).ok()",
    "SK_ENCODE": "{0}::ExpandedKeyEncoding::to_expanded_bytes",
}


def propose(project: Project, out: Path, findings: Findings) -> None:
    """Adds each crate that has RustCrypto's traits. A project of one crate without them gets gaps."""
    crates = {path.parent: _read(path) for path in project.own if path.name == "Cargo.toml"}
    crates = {folder: crate for folder, crate in crates.items() if "package" in crate}
    for folder, crate in crates.items():
        name = str(crate["package"].get("name", folder.name))
        module = str(crate.get("lib", {}).get("name", name)).replace("-", "_")
        code = "\n".join(
            project.code(p) for p in project.own if p.suffix == ".rs" and folder / "src" in p.parents
        )
        kems = IMPLEMENTS.findall(code) if "kem" in crate.get("dependencies", {}) else []
        if not kems and len(crates) > 1 and folder != project.root:
            findings.left_out[f"the crate {name}"] = (
                "no type has the trait `Kem`; adopt it alone to fill in the calls"
            )
            continue
        home = out / f"export-{naming.slug(name)}"
        if kems:
            form = EXPANDED if "trait ExpandedKeyEncoding" in code else SEED
            lines = "\n".join(f"export!({kem.lower()}, {module}::{kem});" for kem in kems)
            source = exports.template(
                "traits.rs", EXPORTS=lines, **{key: text.format(module) for key, text in form.items()}
            )
            found = [
                exports.candidate(_name(name, kem), "rust", kem.lower(), home, BUILD, LIBRARY) for kem in kems
            ]
        else:
            source = exports.template("gaps.rs", CRATE=module)
            found = [exports.candidate(naming.slug(name), "rust", "kem", home, BUILD, LIBRARY, gaps="lib.rs")]
        top = _workspace(folder)
        manifest = _manifest(name, crate, folder, top, home, traits=bool(kems))
        written = {"lib.rs": source, "Cargo.toml": manifest, "Cargo.lock": _lock(top, home, manifest)}
        findings.files |= {f"{home.name}/{file}": text for file, text in written.items()}
        for one in found:
            one.keys["build_inputs"] = [top]
        findings.candidates += found


def _name(crate: str, kem: str) -> str:
    words = naming.slug(re.sub(r"(?<=[a-z])(?=[A-Z\d])|(?<=[A-Z])(?=[A-Z][a-z])", "-", kem))
    return (
        words
        if words.replace("-", "").startswith(crate.replace("-", ""))
        else f"{naming.slug(crate)}-{words}"
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(files.text_of(path))
    except tomllib.TOMLDecodeError as error:
        raise KembenchError(f"{path}: {error}") from None


def _workspace(folder: Path) -> Path:
    return next(
        (above for above in (folder, *folder.parents) if "workspace" in _read(above / "Cargo.toml")), folder
    )


def _manifest(name: str, crate: dict[str, Any], folder: Path, top: Path, home: Path, traits: bool) -> str:
    """Returns a Cargo.toml with the patches and the release profile of the project's workspace."""
    theirs = _read(top / "Cargo.toml")
    dependencies: dict[str, Any] = {name: {"path": os.path.relpath(folder, home)}}
    if traits:
        dependencies["kem"] = "0.3"
    document: dict[str, Any] = {
        "package": {"name": "kembench-exports", "version": "0.0.0", "edition": "2021"},
        "lib": {"path": "lib.rs", "crate-type": ["staticlib"]},
        "dependencies": dependencies,
        "profile": {"release": theirs.get("profile", {}).get("release", {})},
        "workspace": {},
    }
    for source, patches in theirs.get("patch", {}).items():
        for patched, patch in patches.items():
            moved = {"path": os.path.relpath(top / patch["path"], home)} if "path" in patch else {}
            document.setdefault("patch", {}).setdefault(source, {})[patched] = patch | moved
    return tomlkit.dumps(document)


def _lock(top: Path, home: Path, manifest: str) -> str:
    """Returns the Cargo.lock of the new crate, with the versions that the project has pinned."""
    with workspace.copy_of(files.of_project(top)) as copy:
        here = copy.inside(home)
        here.mkdir(parents=True, exist_ok=True)
        (here / "lib.rs").write_text("")
        (here / "Cargo.toml").write_text(manifest)
        (here / "Cargo.lock").write_text(files.text_of(top / "Cargo.lock"))
        packages.run_tool(["cargo", "fetch", "--manifest-path", str(here / "Cargo.toml")])
        return (here / "Cargo.lock").read_text()
