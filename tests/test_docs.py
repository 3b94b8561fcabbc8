"""The manual's commands, links and variables are real."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import pytest

from kembench.cli import parser
from kembench_api.intake import Limits
from kembench_harness.catalog import Catalog
from kembench_harness.host import machine
from kembench_runners.places.container.engine import ContainerSettings
from support.cli import kembench
from support.tools import need

ROOT = Path(__file__).resolve().parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "commands.md"
CALL = re.compile(r"""(?:^|\$ |\$\(|&& |\| |=\S* |bin/|docker/)kembench ((?:'[^']*'|"[^"]*"|[^|<>&;#)])*)""")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def blocks(page, language):
    return re.findall(rf"^```(?:{language})\n(.*?)^```", page.read_text(), re.M | re.S)


def calls(page):
    """The words after `kembench` in each line of shell and each code span."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    lines = [
        line for block in blocks(page, "sh|console|bash") for line in block.replace("\\\n", " ").splitlines()
    ]
    for line in [*lines, *re.findall(r"`([^`\n]+)`", prose)]:
        for found in CALL.finditer(line):
            yield shlex.split(found[1])


def test_the_command_reference_is_current():
    assert REFERENCE.read_text() == runpy.run_path(ROOT / "scripts" / "reference.py")["page"](), (
        "run scripts/reference.py"
    )


def test_the_verdicts_are_those_of_the_committed_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    kembench("verdicts", "results/runs", "--out", tmp_path / "page.md")
    assert (ROOT / "docs" / "what-reproduces.md").read_text() == (tmp_path / "page.md").read_text(), (
        "run kembench verdicts results/runs --out docs/what-reproduces.md"
    )


@each_page
def test_commands_options_and_variants_exist(page):
    catalog = Catalog()
    for words in calls(page):
        command, rest = parser(), list(words)
        while hasattr(command, "commands") and rest and rest[0].islower() and not rest[0].startswith("-"):
            assert rest[0] in command.commands, words
            command = command.commands[rest.pop(0)]
        if rest[:1] == ["COMMAND"]:
            continue
        options = {"--help", *(name for one in command.params for name in (*one.opts, *one.secondary_opts))}
        assert {word.partition("=")[0] for word in rest if word.startswith("--")} <= options, words
        if "--path" not in rest and command.name in ("run", "check", "compare", "kat", "list", "peer"):
            for word in rest:
                if word.startswith("-"):
                    break
                if word.startswith(("ml-kem", "kyber", "mceliece", "skem-basic", "mac-")) and word.islower():
                    assert catalog.matching(word)


@each_page
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


def test_the_readme_leads_to_every_page():
    linked = {
        (ROOT / target).resolve() for target in re.findall(r"\]\(([^)#]+)", (ROOT / "README.md").read_text())
    }
    assert [page for page in PAGES if page not in linked and page.name != "README.md"] == []


@pytest.mark.full
def test_the_python_example_runs(tmp_path, monkeypatch):
    need("clang")
    monkeypatch.chdir(tmp_path)
    [example] = blocks(ROOT / "docs" / "exporting.md", "python")
    names = {}
    exec(example, names)
    assert {build.toolchain.name for build in names["run"].builds} == {"gcc -O3", "clang -O3"}
    assert (tmp_path / "bars.pdf").read_bytes().startswith(b"%PDF")


def variables(text):
    return set(re.findall(r"\bKEMBENCH_[A-Z_]*[A-Z]\b", text))


def test_the_manual_has_every_variable_and_no_other():
    """Those that kembench only sets for its own children need no page."""
    need("git")
    listed = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, text=True, check=False)
    if listed.returncode:
        pytest.skip("needs a git checkout")
    files = [ROOT / name for name in listed.stdout.split("\0") if name and not name.endswith((".md", ".gz"))]
    texts = {
        file: file.read_text(errors="replace")
        for file in files
        if "fixtures" not in file.parts and file.suffix not in (".c", ".h")
    }
    settings = {
        f"KEMBENCH_{field.upper()}" for module in (ContainerSettings, Limits) for field in module.model_fields
    }
    product = (text for file, text in texts.items() if "tests" not in file.relative_to(ROOT).parts)
    documented = variables("".join(page.read_text() for page in PAGES))
    internal = {
        f"KEMBENCH_{name}" for name in ("BOOTSTRAP", "COMMIT", "IMAGE", "IMAGE_LIBRARIES", "IN_RUNNER")
    }
    assert (settings | variables("".join(product))) - internal - documented == set()
    assert documented - settings - variables("".join(texts.values())) == set()


@pytest.mark.full
def test_the_first_steps_can_be_followed(tmp_path):
    if "avx2" not in machine.features():
        pytest.skip("the page uses the avx2 back end")
    need("addr2line")
    page, printed = ROOT / "docs" / "first-steps.md", ""
    for words in (shlex.split(line)[1:] for block in blocks(page, "sh") for line in block.splitlines()):
        quickly = ("--effort", "quick") if words[0] in ("run", "profile") else ()
        printed += kembench(*words, *quickly, cwd=tmp_path).stdout
        if words[0] == "new":
            source = tmp_path / "ideas" / "prefix-kem" / "ml_kem.c"
            for hunk in blocks(page, "diff")[0].split("\n\n"):
                old, new = ("".join(re.findall(rf"^\{sign}(.*\n)", hunk + "\n", re.M)) for sign in "-+")
                assert old in source.read_text()
                source.write_text(source.read_text().replace(old, new))
    for sample in blocks(page, "text"):
        heading, *rest = (" ".join(line.split()) for line in sample.splitlines())
        for line in [heading, *(line.partition(" ")[2] for line in rest if line.startswith("["))]:
            assert line in " ".join(printed.split())
    assert "prefix-kem/avx2/encaps/change" in (tmp_path / "numbers.tex").read_text()
    assert r"\label{tab:times}" in (tmp_path / "times.tex").read_text()
    assert (tmp_path / "artifact.zip").exists()


@pytest.mark.full
def test_the_recipes_can_be_followed(tmp_path):
    folder, printed = tmp_path / "ideas" / "my-kem", ""
    page = (ROOT / "docs" / "recipes.md").read_text()
    for language, text in re.findall(r"^```(\w+)\n(.*?)^```", page, re.M | re.S):
        if language == "sh":
            words = shlex.split(text)[1:]
            printed += kembench(*words, *(("--effort", "quick") * (words[0] != "new")), cwd=tmp_path).stdout
        else:
            with (folder / ("decode.c" if language == "c" else "manifest.toml")).open("a") as file:
                file.write(f"\n{text}")
    assert re.search(r"mine.* unpack.* ~?\d", printed)
    assert "decaps" in printed and "identical" not in printed
