import codecs
import gzip
import hashlib
import json
import os
import random
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_results.errors import KembenchError
from kembench_results.format import runfile
from kembench_results.format.boundedjson import BadJson, load
from kembench_results.format.runfile import BadRunFile, TooLarge
from support.bad_files import BAD_FILES, GOOD, edited

SCHEMA = Path(__file__).parents[2] / "docs" / "run.schema.json"
TEXT = gzip.decompress(GOOD.data)


def test_the_id_is_the_hash_of_the_uncompressed_bytes():
    for data in (TEXT, GOOD.data, gzip.compress(TEXT, 1)):
        file = runfile.parse(data)
        assert file.id == hashlib.sha256(TEXT).hexdigest()
        assert gzip.decompress(file.data) == TEXT
        assert file.run.model_dump(mode="json") == json.loads(TEXT)


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT,
        TEXT.decode().encode("utf-16"),
        TEXT + b"\n\n",
        json.dumps(json.loads(TEXT), indent=2, sort_keys=True).replace("\n", "\r\n").encode(),
    ],
    ids=["byte-order mark", "UTF-16", "blank lines", "reformatted"],
)
def test_a_file_that_an_editor_saved_holds_the_same_run(saved):
    assert runfile.pack(runfile.parse(saved).run).id == GOOD.id


def test_a_file_of_many_pieces_is_read_whole(monkeypatch):
    monkeypatch.setattr(runfile, "_PIECE", 50)
    for data in (TEXT, GOOD.data):
        assert runfile.pack(runfile.parse(data).run).id == GOOD.id


def test_text_that_looks_like_syntax_stays_text():
    label = '[1, 2] \\" NaN {"a": [3]} \\ 😀'
    assert runfile.parse(edited("machine.label", label)).run.machine.label == label


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(name):
    make, cause = BAD_FILES[name]
    with pytest.raises(BadRunFile) as caught:
        runfile.parse(make(), "x.json")
    assert str(caught.value).startswith("x.json: ")
    assert cause in str(caught.value)
    assert str(caught.value).isprintable()


def test_a_syntax_error_names_the_line_in_the_original():
    lines = json.dumps(json.loads(TEXT), indent=1).split("\n")
    number = max(n for n, line in enumerate(lines) if '"operation"' in line)
    lines[number] = lines[number].rstrip(",")
    with pytest.raises(BadRunFile, match=f"line {number + 2}$"):
        runfile.parse("\n".join(lines).encode())


def test_the_byte_limits_are_exact(monkeypatch):
    packed = runfile.parse(TEXT).data
    monkeypatch.setattr(runfile, "MAX_JSON_BYTES", len(TEXT))
    monkeypatch.setattr(runfile, "MAX_FILE_BYTES", len(packed))
    assert runfile.parse(TEXT).id == runfile.parse(packed).id
    for data in (TEXT + b" ", gzip.compress(TEXT + b" "), gzip.compress(TEXT, 0)):
        with pytest.raises(TooLarge):
            runfile.parse(data)
        assert runfile.parse(data, room=runfile.STORED_ROOM).run.created == GOOD.run.created
    monkeypatch.setattr(runfile, "MAX_FILE_BYTES", len(packed) - 1)
    for data in (TEXT, packed):
        with pytest.raises(TooLarge):
            runfile.parse(data)


@pytest.mark.parametrize(
    ("bound", "text", "most"),
    [
        ("integers", b'{"a":[1,2],"b":[3]}', 3),
        ("list_length", b'{"a":[1,2],"b":[3]}', 2),
        ("keys", b'{"a":{"c":1},"b":2}', 2),
        ("other_bytes", b'["abcd"]', 8),
        ("other_values", b"[1.5,true]", 3),
    ],
)
def test_each_bound_is_exact(bound, text, most):
    load([text], replace(runfile.BOUNDS, **{bound: most}))
    with pytest.raises(BadJson, match="more than"):
        load([text], replace(runfile.BOUNDS, **{bound: most - 1}))


def test_launches_are_limited(monkeypatch):
    monkeypatch.setattr(runfile, "MAX_ROW_LAUNCHES", 6 * len(GOOD.run.rows) - 1)
    with pytest.raises(BadRunFile, match="launches, summed over the rows"):
        runfile.parse(TEXT)


def plain(value):
    return json.loads(json.dumps(value, default=np.ndarray.tolist))


scalars = (
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text('[]{}",:\\ 1Na\né😀\0')
)
documents = st.recursive(
    scalars | st.lists(st.integers(-5, 5)),
    lambda inner: st.lists(inner) | st.dictionaries(st.text('a"[1]\\'), inner),
    max_leaves=12,
)


@given(documents, st.sampled_from([None, 1]), st.booleans())
def test_the_parser_agrees_with_the_standard_one_wherever_the_pieces_end(document, indent, ascii):
    text = json.dumps(document, indent=indent, ensure_ascii=ascii).encode()
    for size in (1, 7, len(text)):
        pieces = [text[start : start + size] for start in range(0, len(text), size)]
        assert plain(load(pieces, runfile.BOUNDS)) == document


def test_a_damaged_file_is_refused_or_read_as_the_standard_parser_reads_it():
    chance, accepted = random.Random(1), 0
    for _ in range(400):
        text = bytearray(TEXT)
        at = chance.randrange(len(text))
        text[at : at + chance.randrange(3)] = chance.choices(b'0123-.,:"[]{}\\e \xff', k=chance.randrange(3))
        try:
            run = runfile.parse(bytes(text)).run
        except BadRunFile:
            continue
        accepted += 1
        assert run.model_dump_json() == runfile.Run.model_validate(json.loads(text)).model_dump_json()
    assert 20 < accepted < 380


def test_the_published_schema_is_current():
    assert json.loads(SCHEMA.read_text()) == runfile.json_schema(), "run scripts/reference.py"


def test_the_published_schema_tells_good_from_bad():
    validator = jsonschema.Draft202012Validator(json.loads(SCHEMA.read_text()))
    validator.check_schema(validator.schema)
    validator.validate(json.loads(TEXT))
    for path, value in [("rows.0.samples.0", -1), ("format", 2), ("machine.cpu", ""), ("surprise", 1)]:
        assert not validator.is_valid(json.loads(edited(path, value))), path


def test_writing_follows_the_name_and_leaves_nothing_else(tmp_path):
    GOOD.write(tmp_path / "new" / "a.json")
    GOOD.write(tmp_path / "new" / "a.json.gz")
    assert {path.name: path.read_bytes() for path in (tmp_path / "new").iterdir()} == {
        "a.json": TEXT,
        "a.json.gz": GOOD.data,
    }


def test_writing_keeps_a_link_and_a_pipe(tmp_path):
    (tmp_path / "link").symlink_to("target")
    GOOD.write(tmp_path / "link")
    assert (tmp_path / "target").read_bytes() == GOOD.data
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    GOOD.write(tmp_path / "pipe")
    assert os.read(reader, 1 << 16) == GOOD.data
    os.close(reader)


def test_a_path_that_cannot_be_used_is_named(tmp_path):
    with pytest.raises(KembenchError, match=r"cannot write .*Is a directory"):
        GOOD.write(tmp_path)
    with pytest.raises(BadRunFile, match=r"absent: No such file"):
        runfile.read(tmp_path / "absent")
