"""The package works outside the checkout, however it was installed."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.tools import need

ROOT = Path(__file__).resolve().parents[1]
pytestmark = pytest.mark.full


def call(*command, cwd):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("form", ["wheel", "git"])
def test_the_main_job_runs_from_an_installed_copy(tmp_path, form):
    pip = (sys.executable, "-m", "pip", "--quiet")
    if form == "wheel":
        call(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT, cwd=tmp_path)
        [source] = tmp_path.glob("*.whl")
    else:
        need("git")
        source = f"git+file://{ROOT}"
    call(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python = tmp_path / "env/bin/python"
    call(*pip, "--python", python, "install", "--no-deps", source, cwd=tmp_path)

    # The dependencies are borrowed. A folder on a .pth line is not searched for the checkout's own .pth.
    packages = Path(
        call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))", cwd=tmp_path).strip()
    )
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    shutil.copy(Path(sysconfig.get_path("scripts")) / "ninja", tmp_path / "env/bin")
    where = call(python, "-c", "import kembench_results.settings as s; print(s.shipped(''))", cwd=tmp_path)
    assert where.startswith(str(tmp_path))

    table = call(tmp_path / "env/bin/kembench", "run", "--effort", "quick", "--budget", 0.5, cwd=tmp_path)
    assert all(f"ml-kem-{size}" in table for size in (512, 768, 1024))
    assert "encaps" in call(tmp_path / "env/bin/kembench", "export", cwd=tmp_path)


def test_the_lowest_stated_versions_work(tmp_path):
    uv, bin = Path(sysconfig.get_path("scripts")) / "uv", tmp_path / "env/bin"
    call(uv, "venv", "--python", sys.executable, "env", cwd=tmp_path)
    lowest = ("pip", "install", "--python", bin / "python", "--resolution", "lowest-direct")
    call(uv, *lowest, "-r", ROOT / "pyproject.toml", "--extra", "figures", cwd=tmp_path)
    call(uv, "pip", "install", "--python", bin / "python", "--no-deps", ROOT, cwd=tmp_path)
    assert call(bin / "python", "-c", "import typer; print(typer.__version__)", cwd=tmp_path) == "0.19.0\n"

    def kembench(*arguments):
        return call(bin / "kembench", *arguments, cwd=tmp_path)

    kembench("new", "mine", "--from", "ml-kem-512", "--path", ".")
    assert "decaps" in kembench("run", "mine/ref", "--path", "mine", "--effort", "quick", "--budget", 0.5)
    kembench("import", ROOT / "results/tests/fixtures/release-0.2/run.json.gz")
    kembench("backup", "backup.zip")
    kembench("site", "site")
    assert any("my-kem" in page.read_text() for page in (tmp_path / "site").rglob("*.html"))
    everything = "import kembench_api.app, kembench_runners.fleet.setup, kembench_harness.adopt.adoption"
    call(bin / "python", "-c", everything, cwd=tmp_path)
