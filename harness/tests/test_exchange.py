"""KE, UAKE and AKE: known answers, phases, and round trips over TCP."""

import os
import socket
import subprocess

import pytest

from kembench_harness import pipeline
from kembench_harness.job import Job, Selection
from kembench_harness.worker.randomness import NistDrbg
from kembench_results import analysis
from kembench_results.format import runfile
from support.cli import COMMAND, kembench
from support.peers import GREETING, fake_peer, real_peer
from support.tools import lacking, need
from support.toy import toy

# (variant, protocol, bytes of message 1, bytes of message 2): session key
ANSWERS = {
    ("ml-kem-768", 0, 1184, 1088): "65AED33CE6511AB56599CE35347476D004EB7260851DB4DE651F301778AC511D",
    ("ml-kem-768", 1, 2272, 1088): "63FFE33AFFB9CC46AB1151FDED3B60977757002803D42BE7C500F8E225425BF4",
    ("ml-kem-768", 2, 2272, 2176): "5E3EA1F721800B96D9FD8941E6D173A8BB6E4481A819A0BF26DACF2F255D2F71",
    ("kyber2018-768", 0, 1088, 1152): "4650D4AD45825E3473C4B751AE4A2E5C45F681601BCAB0CBDFCCD7B09BE55DD2",
    ("kyber2018-768", 1, 2240, 1152): "067AE7A2A2EA2FCEAA806A0731FC73D10279470EB5A2D374966C8499421719E2",
    ("kyber2018-768", 2, 2240, 2304): "F44F399951836310B18DF10E7D733A6F525D5DDDD73E9633435FEF3432E129E4",
    (
        "ml-kem-plus-768-poly1305",
        0,
        1184,
        1104,
    ): "1731ED407C6398D9F4AC1AE159FCF88551DB10B463CD86E64EDFD663994224A0",
    (
        "ml-kem-plus-768-poly1305",
        1,
        2288,
        1104,
    ): "8D2C313102C462B20CFB7498FB6F1D4BDB2F00C39E52BAF12DE6BA5B26EB2417",
    (
        "ml-kem-plus-768-poly1305",
        2,
        2288,
        2208,
    ): "70DAF7CE920D151D661986889E34EA5D3711684F6B672F764EB35A4F6228F8C6",
}


@pytest.mark.parametrize("sanitize", [False, pytest.param(True, marks=pytest.mark.full)])
@pytest.mark.parametrize("variant", sorted({key[0] for key in ANSWERS}))
def test_known_answers(variant, sanitize):
    subjects = pipeline.build(Job(selections=(Selection(selectors=(variant,)),), sanitize=sanitize))
    for subject in (subject for subject in subjects if subject.failure != "unsupported"):
        with subject.start() as worker:
            for (name, protocol, *sizes), key in ANSWERS.items():
                if name == variant:
                    worker.use(NistDrbg())
                    first, second, client, server = worker.request("exchange", protocol)
                    assert [len(first), len(second)] == sizes
                    assert client == server == bytes.fromhex(key)


def test_phases_bytes_and_loopback_round_trips():
    selection = Selection(selectors=("ml-kem-768/ref",), operations=("*ke-*",))
    run = pipeline.measure(Job(selections=(selection,), effort="quick"))
    found = {result.row.operation: result for result in analysis.analyse(run)}
    assert len(found) == 12
    assert all(result.figures.median for result in found.values())
    assert found["ake-rtt"].figures.unit == "ns"
    assert len(found["ake-rtt"].row.samples) >= (400 if found["ake-rtt"].row.screened else 6)
    facts = run.builds[0].facts
    assert (facts["ake-client-tx"], facts["ake-server-tx"], facts["ke-client-tx"]) == (2272, 2176, 1184)


def round_trip(folder, peer, timeout=120):
    selection = Selection(operations=("ke-rtt",))
    job = Job(
        paths=(folder,), selections=(selection,), peer=peer, effort="quick", budget=0.1, timeout=timeout
    )
    return pipeline.measure(job).rows[0]


def wrong_replies(connection, _):
    connection.sendall(GREETING)
    while connection.recv(16, socket.MSG_WAITALL):
        connection.sendall(bytes(16))
    connection.sendall(bytes(32))


@pytest.mark.parametrize(
    ("behaviour", "cause"),
    [
        (lambda c, done: done.wait(), "stalled"),
        (lambda c, done: (c.sendall(GREETING), done.wait()), "the peer stalled"),
        (lambda c, done: None, "closed the connection early"),
        (lambda c, done: (c.sendall(GREETING), c.recv(16), c.sendall(b"abc")), "early, after 3 of 16 bytes"),
        (lambda c, done: c.sendall(b"HTTP/1.1 400 Bad Request\r\n"), "does not speak"),
        (wrong_replies, "derived different keys"),
    ],
)
def test_a_bad_peer_gives_a_clear_error(tmp_path, behaviour, cause):
    with fake_peer(behaviour) as address:
        row = round_trip(toy(tmp_path), address, timeout=4)
    assert row.failure == "failed"
    assert cause in row.reason


def test_a_peer_refuses_another_variant_and_goes_on(tmp_path):
    with real_peer("--path", toy(tmp_path, "theirs")) as address:
        assert "it runs theirs/ref, not ours/ref" in round_trip(toy(tmp_path, "ours"), address).reason
        assert "other sizes" in round_trip(toy(tmp_path / "other", "theirs", pk=32), address).reason
        assert len(round_trip(tmp_path / "theirs", address).samples)


@pytest.fixture
def two_hosts():
    """Two network namespaces of this test's own, joined by a virtual cable."""
    need("ip")
    hosts = [f"kembench-{os.getpid()}-{side}" for side in "ab"]
    try:
        for host in hosts:
            if subprocess.run(["ip", "netns", "add", host], capture_output=True, check=False).returncode:
                lacking("needs the right to make network namespaces")
        steps = [f"-n {hosts[0]} link add wire type veth peer name wire netns {hosts[1]}"]
        for number, host in enumerate(hosts, 1):
            steps += [f"-n {host} addr add 192.0.2.{number}/30 dev wire", f"-n {host} link set wire up"]
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield [("ip", "netns", "exec", host) for host in hosts]
    finally:
        for host in hosts:
            subprocess.run(["ip", "netns", "delete", host], capture_output=True, check=False)


@pytest.mark.full
def test_round_trips_between_two_hosts(two_hosts, tmp_path):
    client, server = two_hosts
    out = tmp_path / "run.json.gz"
    with real_peer("ml-kem-768/ref", "--host", "192.0.2.2", prefix=server) as address:
        arguments = ["run", "ml-kem-768/ref", "--operation", "*-rtt", "--effort", "quick", "--peer", address]
        subprocess.run([*client, *COMMAND, *arguments, "--out", out], check=True, capture_output=True)
    run = runfile.read(out).run
    assert [row.operation for row in run.rows] == ["ke-rtt", "uake-rtt", "ake-rtt", "tls-rtt"]
    assert all(len(row.samples) and "another machine" in row.note for row in run.rows)


def test_a_bad_address_is_a_wrong_call():
    assert "HOST:PORT" in kembench("run", "--peer", "localhost:http", status=2).stderr
