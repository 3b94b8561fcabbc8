"""What a bundle tells its reviewers."""

from kembench_results.format.runfile import RunFile
from kembench_results.render import markdown
from kembench_results.tables import setup, standard
from kembench_results.tables.view import RunView
from kembench_runners.artifact.archive import Contents

TEXT = """\
# Benchmark artifact

This archive holds the measurements of a paper and the exact sources from which they were made.

## Measuring again

You need Linux, Python 3.11 or later, a C compiler and kembench {version}. To install kembench, get that
release's source from the repository that the paper cites, and run `pipx install .` in its folder. Then pass
the archive as it is:

    kembench rerun BUNDLE.zip

The command checks the digest of every file, builds and tests the code, measures it, and prints the authors'
figures beside yours. Times differ between machines, so compare the changes and ratios.

The authors' code runs confined: it cannot read your files or reach the network.

## Contents

| Path | What it holds |
|---|---|
| `run.json.gz` | The authors' run, with every sample. `kembench table run.json.gz` prints it. |
| `suite.toml` | The definition of the paper's tables, if the run was made for one. |
| `implementations/`, `paths/` | The sources and manifests of the builds that were measured. |
| `bundle.json` | What to measure, and the SHA-256 of every file. |

## The authors' measurements

{setup}

{command}{table}"""


def text(file: RunFile, contents: Contents) -> str:
    view = RunView.of(file)
    return TEXT.format(
        version=markdown.escape(file.run.environment.kembench),
        setup=markdown.escape(setup.of_run(view)),
        command=f"The command was:\n\n    {contents.command}\n\n" if contents.command else "",
        table=markdown.draw(standard.run_table(view)),
    )
