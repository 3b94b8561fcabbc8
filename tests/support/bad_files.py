"""Faulty run files, each with words that its error must hold. The parser and the API share them."""

import gzip
import json

from support.runs import synthetic_file

GOOD = synthetic_file(variants=["ml-kem-768"], backends=["ref"], slices=1, calls=2)
_TEXT = gzip.decompress(GOOD.data)


def edited(path, value):
    """GOOD as plain JSON, with `value` at a path such as `rows.0.batch`."""
    document = place = json.loads(_TEXT)
    *parents, last = (int(part) if part.isdecimal() else part for part in path.split("."))
    for part in parents:
        place = place[part]
    place[last] = value
    return json.dumps(document).encode()


def _spelled(path, spelling):
    return edited(path, "HERE").replace(b'"HERE"', spelling)


BAD_FILES = {
    "empty": (lambda: b"", "empty"),
    "not JSON": (lambda: b"<html>", "not JSON"),
    "ZIP archive": (lambda: b"PK\x03\x04\x14\x00\xff", "a ZIP archive, not a run file"),
    "not an object": (lambda: b"[1, 2]", "not a run file"),
    "other JSON": (lambda: b"{}", "created: Field required"),
    "cut gzip": (lambda: GOOD.data[:-9], "cut short"),
    "cut checksum": (lambda: GOOD.data[:-1], "cut short"),
    "cut JSON": (lambda: _TEXT[: len(_TEXT) // 2], "not JSON"),
    "wrong checksum": (lambda: GOOD.data[:-8] + bytes(4) + GOOD.data[-4:], "damaged gzip"),
    "two gzip streams": (lambda: GOOD.data * 2, "Extra data"),
    "two documents": (lambda: _TEXT * 2, "Extra data"),
    "compression bomb": (lambda: gzip.compress(bytes(97 << 20), 1), "more than the limit of 96 MiB"),
    "deep lists": (lambda: b"[" * 100_000, "nested deeper than 16"),
    "deep objects": (lambda: b'{"a":' * 100_000, "nested deeper than 16"),
    "unclosed string": (lambda: b'"' + b'\\"' * 500_000, "not JSON"),
    "NaN": (lambda: edited("counter.overhead", float("nan")), "NaN is not a number"),
    "NaN sample": (lambda: edited("rows.0.samples.1", float("nan")), "NaN is not a number"),
    "infinity": (lambda: edited("counter.hertz", float("inf")), "Infinity is not a number"),
    "overflow": (lambda: _spelled("counter.hertz", b"1e999"), "counter.hertz: Input should be a finite"),
    "negative sample": (lambda: edited("rows.0.samples.0", -1), "rows.0.samples: has a negative value"),
    "negative size": (
        lambda: edited("variants.ml-kem-768.sizes.pk", -1),
        "ml-kem-768.sizes.pk: Input should be",
    ),
    "fraction": (lambda: edited("rows.0.samples.0", 1.5), "rows.0.samples: must be a list of whole"),
    "true as a sample": (lambda: edited("rows.0.samples.0", True), "must be a list of whole"),
    "huge sample": (lambda: edited("rows.0.samples.0", 2**63), "does not fit in 63 bits"),
    "endless digits": (lambda: _spelled("rows.0.batch", b"9" * 100_000), "4300 digits"),
    "long list": (lambda: edited("rows.0.samples", [1] * 1_000_001), "more than 1,000,000 numbers"),
    "numbers as names": (lambda: edited("machine.features", [1, 2]), "machine.features.0"),
    "numbers as an object": (lambda: edited("variants", [1, 2]), "variants: Input should be"),
    "numbers as a word": (lambda: edited("origin", [1, 2]), "origin: Input should be"),
    "a list as a number": (lambda: edited("rows.0.batch", [1]), "rows.0.batch: Input should be"),
    "NUL byte": (lambda: _TEXT + b"\0", "not JSON: Extra data"),
    "NUL in text": (lambda: _spelled("machine.cpu", b'"a\0"'), "control character"),
    "escaped NUL": (lambda: edited("builds.0.log", "a\0"), "builds.0.log: must not hold control"),
    "terminal escape": (lambda: edited("machine.cpu", "\x1b[2J"), "machine.cpu: must not hold control"),
    "terminal escape in a key": (lambda: edited("\x1b[2J", 1), "unknown key"),
    "lone surrogate": (
        lambda: edited("machine.cpu", "\ud800"),
        "machine.cpu: Input should be a valid string",
    ),
    "not UTF-8": (lambda: _spelled("machine.cpu", b'"\xff"'), "not UTF-8 text"),
    "data after gzip": (lambda: GOOD.data + b"more", "damaged gzip"),
    "key twice": (lambda: b'{"\\u0066ormat":1,' + _TEXT[1:], "the key 'format' appears twice"),
    "long key": (lambda: edited("k" * 5000, 1), "4,000 characters in a key"),
    "newer format": (lambda: b'{"format": 2, "new": []}', "format 2 is newer than format 1; upgrade"),
    "format as a word": (lambda: edited("format", "1"), "format: must be a whole number"),
    "newer field": (lambda: edited("machine.cores", 2), "machine.cores: unknown key; if a newer kembench"),
    "no time zone": (lambda: edited("created", "2025-01-01T00:00:00"), "timezone"),
    "year 1": (lambda: edited("created", "0001-01-01T00:00:00+14:00"), "the year 1"),
    "missing build": (lambda: edited("rows.0.build", 7), "names build 7"),
    "row twice": (lambda: edited("rows.1.operation", "keygen"), "two rows for ml-kem-768"),
    "wrong counts": (lambda: edited("rows.0.calls.0", 3), "calls must add up"),
}
