"""Writes a report as a folder of files."""

from collections.abc import Sequence
from pathlib import Path

from kembench_results import render
from kembench_results.errors import KembenchError
from kembench_results.figures import files
from kembench_results.format.runfile import RunFile
from kembench_results.render import latex
from kembench_results.suites.report import Report
from kembench_results.tables import provenance, standard, tidy


def write(report: Report, folder: Path, images: Sequence[str] = ()) -> None:
    """The run file, its data, every table in every format, and the figures."""
    assert report.suite and isinstance(report.run, RunFile)
    view, main = report.view, [*report.tables, *report.claims, *report.cases]
    setup = provenance.setup_paragraph(view)
    texts = {
        "suite.toml": report.suite.copy.toml,
        "results.csv": tidy.tidy_csv(view),
        "results.json": tidy.tidy_json(view),
        "setup.txt": f"{setup}\n",
        "setup.tex": f"{latex.escape(setup)}\n",
        "report.tex": latex.document(main, setup),
    }
    for format in ("markdown", "html", "json"):
        texts[f"report{render.SUFFIXES[format]}"] = render.render(main, format, standalone=True)
    for table in (*main, standard.resources_table(view), *report.published):
        for format in ("csv", "latex", "markdown", "json"):
            texts[f"tables/{table.name}{render.SUFFIXES[format]}"] = render.render([table], format)
    if report.figures:
        texts["figures.html"] = files.html_page(report.suite.title, report.figures)
    report.run.write(folder / "run.json.gz")
    try:
        (folder / "tables").mkdir(exist_ok=True)
        for name, text in texts.items():
            (folder / name).write_bytes(text.encode())
        with (folder / "samples.csv").open("w", encoding="utf-8", newline="") as samples:
            samples.writelines(tidy.samples_csv(view))
        if images and report.figures:
            (folder / "figures").mkdir(exist_ok=True)
            files.write_images(report.figures, images, folder / "figures")
    except OSError as error:
        raise KembenchError(f"cannot write {error.filename or folder}: {error.strerror}") from None
