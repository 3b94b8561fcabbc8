"""What goes into a container and what comes out, with a scripted program in place of `docker`."""

import gzip
import io
import itertools
import json
import os
import struct
import sys
import tarfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness.job import Job, Tree
from kembench_harness.measure.calibration import levels_file
from kembench_harness.progress import Progress
from kembench_results.errors import KembenchError, UsageError
from kembench_runners import places
from kembench_runners.execute import execute
from kembench_runners.places.container import place
from kembench_runners.places.container.builds import KeptBuilds
from kembench_runners.places.container.engine import ContainerSettings, Engine
from kembench_runners.places.container.image import runner_image
from kembench_runners.protocol import own_code, wire
from kembench_runners.protocol.attempt import Attempt
from support.runs import synthetic_run
from support.toy import toy

ENGINE = {"NCPU": os.cpu_count(), "MemoryLimit": True, "PidsLimit": True, "CPUSet": True}
PODMAN = {
    "cpus": os.cpu_count(),
    "cgroupVersion": "v2",
    "cgroupControllers": ["cpuset", "memory", "pids"],
    "security": {"rootless": True},
}
SCRIPT = """#!/bin/sh
cd "$(dirname "$0")"
case $1 in
info) cat info ;;
image) echo sha256:0123 c0ffee ;;
buildx) exit 1 ;;
run) echo "$@" >arguments; cat answer; echo last words >&2; exit "$(cat status)" ;;
esac
"""


def measure(job, **how):
    return places.place("docker").measure(job, Attempt(**how))


def check(job):
    return places.place("docker").check(job, Attempt())


def frame(letter, payload):
    return struct.pack("<cQ", letter, len(payload)) + payload


@pytest.fixture
def engine(tmp_path, monkeypatch):
    (tmp_path / "docker").write_text(SCRIPT)
    (tmp_path / "docker").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("KEMBENCH_RUNNER_IMAGE", "scripted")

    def answers(data=b"", status=0, info=ENGINE):
        (tmp_path / "answer").write_bytes(data)
        (tmp_path / "status").write_text(str(status))
        (tmp_path / "info").write_text(json.dumps(info))

    return answers


@pytest.mark.parametrize(
    ("data", "status", "message"),
    [
        (b"", 125, "ended with status 125 and no result\nlast words"),
        (b"", 137, "killed; it may have reached its limit of 4096 MiB"),
        (frame(b"R", b"{}")[:-1], 0, "no result"),
        (b"hello, world", 0, "starts no message"),
        (struct.pack("<cQ", b"R", 1 << 40), 0, "the limit is"),
        (frame(b"P", b'{"call": "exec"}'), 0, "reported its progress as"),
        (frame(b"R", b"[1, 2"), 0, "the container's result: "),
        (frame(b"R", b'{"format": 1}'), 0, "the container's result: "),
        (frame(b"F", b"\x1b[2Jgone"), 0, r"^ \[2Jgone$"),
        (frame(b"L", b"scratch") + frame(b"F", b"full"), 0, r"full \(.* 2048 MiB of scratch space\)"),
    ],
)
def test_a_bad_answer_is_an_error_that_names_the_cause(engine, data, status, message):
    engine(data, status)
    with pytest.raises(KembenchError, match=message):
        measure(Job())


def test_a_check_must_name_a_build(engine):
    engine(frame(b"R", b'{"outcomes": []}'))
    with pytest.raises(KembenchError, match="names no build"):
        check(Job())


def test_a_container_does_not_choose_its_image_label_or_origin(engine):
    claimed = json.loads(synthetic_run(1).model_dump_json())
    claimed["environment"] |= {"image": "another", "commit": "feedface"}
    claimed["machine"]["label"] = "another"
    engine(frame(b"R", json.dumps(claimed).encode()))
    run = measure(Job(label="mine"))
    assert (run.environment.image, run.environment.commit) == ("sha256:0123", "c0ffee")
    assert (run.machine.label, run.origin) == ("mine", "measured")


@pytest.mark.parametrize(
    ("levels", "outside", "kept"),
    [(b'{"m":[2.5]}', False, True), (b'{"m":[2.5]}', True, False), (b'{"m":[-1]}', False, False)],
)
def test_quiet_levels_come_back_only_if_valid_and_from_shipped_code(engine, tmp_path, levels, outside, kept):
    engine(frame(b"V", levels) + frame(b"R", synthetic_run(1).model_dump_json().encode()))
    toy(tmp_path, "variant")
    measure(Job(paths=[tmp_path / "variant"] if outside else []))
    assert (levels_file().exists() and levels_file().read_bytes()) == (kept and levels)


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ({"ServerErrors": ["it is off"]}, "cannot reach the Docker engine: it is off"),
        (ENGINE | {"CPUSet": False}, "cannot enforce limits without the cgroup controllers cpuset"),
        ({"host": PODMAN | {"cgroupControllers": ["memory", "pids"]}}, "Podman cannot enforce .* cpuset;"),
        ({"host": PODMAN | {"cgroupVersion": "v1"}}, "Podman cannot enforce .* memory, pids, cpuset;"),
    ],
)
def test_an_engine_that_cannot_confine_is_refused(engine, info, message):
    engine(info=info)
    with pytest.raises(KembenchError, match=message):
        check(Job())


def test_an_engine_with_other_cpus_is_asked_only_for_its_own(engine, tmp_path):
    count = os.cpu_count() + 3
    engine(frame(b"R", synthetic_run(1).model_dump_json().encode()), info={"host": PODMAN | {"cpus": count}})
    with pytest.raises(UsageError, match=f"only CPUs 0 to {count - 1}"):
        measure(Job(cpu=count))
    assert not (tmp_path / "arguments").exists()
    measure(Job())
    assert {f"--cpuset-cpus={count - 1}", "--read-only-tmpfs=false"} <= set(
        (tmp_path / "arguments").read_text().split()
    )


def test_a_missing_buildx_is_named(engine, tmp_path, monkeypatch):
    engine()
    (tmp_path / "docker").write_text(SCRIPT.replace("echo sha256:0123 c0ffee", "exit 1"))
    monkeypatch.delenv("KEMBENCH_RUNNER_IMAGE")
    with pytest.raises(KembenchError, match="needs Docker's buildx plugin"):
        check(Job())


def test_a_change_of_code_leaves_the_layer_of_libraries_alone(engine, tmp_path, monkeypatch):
    engine()
    asks = SCRIPT.replace("echo sha256:0123 c0ffee", 'for last; do :; done; echo "$last" >>asked; echo 0123')
    (tmp_path / "docker").write_text(asks)
    shipped = list(own_code.files())

    def tags(libraries, *more):
        monkeypatch.setattr(own_code, "files", lambda: [*shipped, *more])
        runner_image(
            Engine.find(), ContainerSettings(runner_image=None, container_libraries=libraries), print
        )
        return (tmp_path / "asked").read_text().split()[-2:]

    libraries, runner = tags("liboqs")
    changed = tags("liboqs", ("kembench/new.py", tmp_path / "docker"))
    assert changed[0] == libraries and changed[1] != runner
    assert not {libraries, runner} & set(tags("liboqs, pqclean"))
    with pytest.raises(UsageError, match="did you mean liboqs"):
        tags("libqos")


def test_a_container_that_dies_leaves_the_run_that_it_kept(engine, tmp_path):
    run = synthetic_run(1).model_copy(update={"interrupted": True})
    KeptBuilds("sha256:0123", Job(), [], trusted=True).save(b"builds")
    engine(frame(b"K", run.model_dump_json().encode()), 137)
    executed = execute(Job(), lambda _: Progress(), ["docker"])[0]
    assert executed.file.run.rows[0].samples.tolist() == run.rows[0].samples.tolist()
    assert "the container was killed" in executed.problems[0] and "run --resume" in executed.problems[0]


def test_wrong_calls(engine, monkeypatch, tmp_path):
    engine()
    with pytest.raises(UsageError, match="no network"):
        measure(Job(peer="127.0.0.1:1"))
    with pytest.raises(UsageError, match="absent is not a folder"):
        check(Job(paths=[tmp_path / "absent"]))
    monkeypatch.setenv("KEMBENCH_CONTAINER_MEMORY_MIB", "4g")
    with pytest.raises(UsageError, match="KEMBENCH_CONTAINER_MEMORY_MIB: "):
        check(Job())


@pytest.mark.parametrize(
    ("state", "confine", "lifted"),
    [("via prctl and seccomp", "1", True), ("via prctl and seccomp", "0", False), ("via prctl", "1", False)],
)
def test_a_filter_that_would_slow_timed_code_gives_way_only_to_our_own(
    tmp_path, monkeypatch, state, confine, lifted
):
    (tmp_path / "state").write_text(f"Mitigation: Speculative Store Bypass disabled {state}")
    monkeypatch.setattr("kembench_runners.places.container.engine.STORE_BYPASS", tmp_path / "state")
    monkeypatch.setenv("KEMBENCH_CONFINE", confine)
    found = Engine("docker", False, os.cpu_count())
    timed, other = (found.run_command("name", [0], ContainerSettings(), timed) for timed in (True, False))
    assert ("--security-opt=seccomp=unconfined" in timed) == lifted
    assert any(word.endswith("seccomp.json") for word in other)


def test_without_docker(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    with pytest.raises(KembenchError, match="need the `docker` command"):
        check(Job())


def test_a_folder_travels_without_hidden_files_or_what_its_links_point_to(tmp_path):
    folder = toy(tmp_path)
    (folder / ".env").write_text("a secret")
    (tmp_path / "key").write_text("a secret")
    (folder / "key.h").symlink_to(tmp_path / "key")
    (folder / "folder").symlink_to(tmp_path)
    os.mkfifo(folder / "pipe.h")
    for asked in (Job(paths=[folder]), Job(trees=[Tree(folder=folder)])):
        job, (archive,) = place.packed(asked, print)
        with tarfile.open(fileobj=io.BytesIO(archive)) as opened:
            sent = {Path("/tmp", each.name) for each in opened if not each.isdir()}
        there = job.trees[0].folder or job.paths[0]
        assert sent == {there / "manifest.toml", there / "toy.c"}
        assert b"a secret" not in gzip.decompress(archive)

    before = place.packed(Job(paths=[folder]), print)[0].paths
    toy(tmp_path, more="int y;")
    assert place.packed(Job(paths=[folder]), print)[0].paths != before
    with (folder / "huge.h").open("wb") as sparse:
        sparse.truncate(129 << 20)
    with pytest.raises(UsageError, match="128 MiB"):
        place.packed(Job(trees=[Tree(folder=folder)]), print)


@given(st.lists(st.tuples(st.sampled_from(wire.Tag), st.binary())), st.integers(0, 200))
def test_a_cut_stream_gives_only_whole_frames(frames, cut):
    parts = [frame(tag.value, payload) for tag, payload in frames]
    unread = bytearray(b"".join(parts)[:cut])
    whole = sum(end <= cut for end in itertools.accumulate(map(len, parts)))
    assert list(iter(lambda: wire.take(unread), None)) == frames[:whole]
