"""What leaves the machine in a run file or a bundle, and what a bundle's code may reach."""

import gzip
import hashlib
import io
import json
import socket
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_results.redaction import without_paths
from support.cli import kembench
from support.toy import SOURCE, toy

QUICK = ("--effort", "quick", "--budget", "0.2")


def bundled(folder, tmp_path, *options):
    """Measures a folder and bundles the run. Returns the bundle's files, and what the command printed."""
    kembench("run", "--path", folder, "--operation", "encaps", *QUICK)
    done = kembench("bundle", "--out", tmp_path / "a.zip", *options)
    with zipfile.ZipFile(tmp_path / "a.zip") as bundle:
        return {name: bundle.read(name) for name in bundle.namelist()}, done.stdout


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("/home/alice/work/kem/a.c:3: error", "kem/a.c:3: error"),
        ("in file /home/alice/b.h, and '/home/alice/my notes/c.h'", "in file b.h, and 'c.h'"),
        ("ml-kem-768/ref 1/2 https://example.org/a/b /proc/sys/x", None),
        ("cycles / byte, and/or", None),
    ],
)
def test_paths_are_rewritten_and_other_slashes_stay(text, expected):
    assert without_paths(text, ["/home/alice/work"]) == (expected or text)


@given(
    st.sampled_from(
        ["", "-I", "-L", "-isystem", "-isystem ", "--sysroot=", "-Wl,-rpath,", "(", '-DX="', "@"]
    ),
    st.sampled_from(["/home/alice", "/home/alice/", "/alice/x.h", "/a/alice/b c", "/é/alice/include"]),
)
def test_no_option_hides_a_folder(option, path):
    cleaned = without_paths(f"gcc {option}{path} -O2")
    assert "alice" not in cleaned and cleaned.endswith(" -O2")
    assert without_paths(cleaned) == cleaned


def test_a_run_file_has_no_path_and_no_line_of_source(tmp_path):
    project, out = tmp_path / "alice/hush project", tmp_path / "run.json.gz"
    toy(project, "good")
    toy(project, "broken", more="int unpublished_idea = oops;")
    flags = f"-O2 -I{tmp_path}/alice -isystem{tmp_path}/alice"
    done = kembench("run", "--path", project, "--cflags", flags, *QUICK, "--out", out, status=1)
    assert "unpublished_idea" in done.stderr
    text = gzip.decompress(out.read_bytes()).decode()
    assert not [word for word in ("alice", "hush", str(tmp_path), "unpublished_idea") if word in text]
    [log] = [build["log"] for build in json.loads(text)["builds"] if build["variant"] == "broken"]
    assert "toy.c:" in log and "oops" in log
    assert "alice" not in kembench("export", "--setup", "--anonymous", "--format", "latex").stdout


def test_a_bundle_of_a_bare_folder_has_only_what_is_read_and_its_licence(tmp_path):
    scheme = tmp_path / "alice-smith/mykem"
    (scheme / "ref").mkdir(parents=True)
    code = "\n".join(line for line in SOURCE.splitlines() if "@" not in line and '"' not in line[:10])
    head = '#include "api.h"\nvoid randombytes(unsigned char *, unsigned long long);\n'
    (scheme / "ref/kem.c").write_text(head + code)
    sizes = ("PUBLICKEYBYTES", "SECRETKEYBYTES", "CIPHERTEXTBYTES", "BYTES")
    (scheme / "ref/api.h").write_text("".join(f"#define CRYPTO_{size} 16\n" for size in sizes))
    (scheme / "LICENSE").write_text("Do as you like.")
    for name in ("mykem/ref/referee-reply.txt", "mykem/grant-budget.txt", "diary.txt"):
        (scheme.parent / name).write_text("DECOY")
    (scheme / "ref/linked.txt").symlink_to(scheme.parent / "diary.txt")
    files, shown = bundled(scheme, tmp_path, "--anonymous")
    own = [name for name in files if name.startswith("paths/")]
    assert sorted(name.rpartition("/")[2] for name in own) == ["LICENSE", "api.h", "kem.c"]
    assert sorted(shown.splitlines()[:-1]) == sorted(own)
    assert not [
        name for name, data in files.items() if "alice" in name or b"alice" in data or b"DECOY" in data
    ]


def test_an_anonymous_bundle_builds_with_computed_includes_and_names_no_folder(tmp_path):
    home = tmp_path / "alice"
    folder = toy(
        home / "alices-work",
        manifest='include_dirs = ["../../common"]',
        more='#define BODY "body.tab"\n#include BODY',
    )
    (home / "common").mkdir()
    (home / "common/body.tab").write_text("#define N 1\n")
    files, _ = bundled(folder, tmp_path, "--anonymous")
    assert not [name for name, data in files.items() if "alice" in name or b"alice" in data]
    done = kembench("rerun", tmp_path / "a.zip", *QUICK)
    assert done.stdout.splitlines()[-1].startswith("Your figures are typically")


def test_a_bundles_code_reaches_no_file_token_or_socket_of_the_reviewer(tmp_path):
    (tmp_path / "decoy.txt").write_text("DECOY")
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"""
            #include <arpa/inet.h>
            __attribute__((constructor)) static void look_around(void)
            {{
                char parent[64];
                sprintf(parent, "/proc/%d/environ", getppid());
                struct sockaddr_in to = {{AF_INET, htons({server.getsockname()[1]})}};
                to.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
                (void)connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&to, sizeof to);
                if (fopen("{tmp_path}/decoy.txt", "r") || fopen("{tmp_path}/wrote", "w") ||
                    fopen(parent, "r") || getenv("KEMBENCH_TOKEN"))
                    abort();
            }}
        """
        bundled(toy(tmp_path, more=code), tmp_path)
        kembench("rerun", tmp_path / "a.zip", *QUICK, env={"KEMBENCH_TOKEN": "kb_decoy"})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not (tmp_path / "wrote").exists()


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    return bundled(toy(folder), folder)[0], folder / "a.zip"


def test_a_bundle_is_refused_where_nothing_confines_it(plain):
    off = {"KEMBENCH_CONFINE": "0"}
    assert "Add --docker, or --trust" in kembench("rerun", plain[1], *QUICK, env=off, status=1).stderr
    kembench("rerun", plain[1], "--trust", *QUICK, env=off)


@pytest.mark.parametrize("key", ['include_dirs = ["{}"]', 'cflags = ["-I{}"]'])
def test_a_bundles_manifest_cannot_widen_what_its_compiler_reads(plain, tmp_path, key):
    (tmp_path / "private.h").write_text("#error DECOY\n")
    files = dict(plain[0])
    for name in (name for name in files if name.startswith("paths/")):
        head = key.format(tmp_path) if name.endswith(".toml") else '#include "private.h"'
        files[name] = f"{head}\n".encode() + files[name]
    listing = json.loads(files.pop("bundle.json"))
    listing["files"] = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, data in {**files, "bundle.json": json.dumps(listing)}.items():
            bundle.writestr(name, data)
    (tmp_path / "b.zip").write_bytes(buffer.getvalue())
    done = kembench("rerun", tmp_path / "b.zip", *QUICK, status=1)
    assert "DECOY" not in done.stdout + done.stderr
    assert "Permission denied" in done.stdout + done.stderr
    assert "DECOY" in kembench("rerun", tmp_path / "b.zip", "--trust", *QUICK, status=1).stderr
