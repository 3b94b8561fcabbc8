import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kembench_harness.catalog import Catalog
from kembench_results.errors import KembenchError, UsageError
from support.cli import kembench

FAMILY = """
name = "demo-{size}-{mac}"
include = ["shared/core.toml"]
baseline = "demo-{size}-a"
sources = ["own.c"]
defines = { K = 1, NAME = "{mac}" }
sizes = { ss = 32, sk = 8 }
[axis.size.1]
sizes = { pk = 10, ct = 11 }
[axis.size.2]
defines = { K = 2 }
sizes = { pk = 20, ct = 21 }
[axis.mac.a]
[axis.mac.b]
default = false
[variant.demo-2-a]
level = 5
"""
CORE = """
sources = ["core.c"]
[backend.ref]
[backend.avx2]
features = ["avx2"]
sources = ["fast.c"]
"""


def tree(folder, family=FAMILY):
    (folder / "demo/shared").mkdir(parents=True, exist_ok=True)
    (folder / "demo/manifest.toml").write_text(family)
    (folder / "demo/shared/core.toml").write_text(CORE)
    return folder


def names(found):
    return [one.name for one in found]


def test_layers_append_lists_merge_tables_and_replace_the_rest(tmp_path):
    [found] = Catalog(tree(tmp_path)).select(["demo-2-a/avx2"])
    assert [str(path.relative_to(tmp_path)) for path in found.sources] == [
        "demo/shared/core.c",
        "demo/own.c",
        "demo/shared/fast.c",
    ]
    assert found.defines == {"K": 2, "NAME": "a"}
    assert found.sizes == {"pk": 20, "sk": 8, "ct": 21, "ss": 32}
    assert (found.level, found.baseline, found.features) == (5, "demo-2-a", ("avx2",))


@pytest.mark.parametrize(
    ("selectors", "expected"),
    [
        (["demo-1-a"], ["demo-1-a/ref", "demo-1-a/avx2"]),
        (["DEMO-1-A/AVX2"], ["demo-1-a/avx2"]),
        (["demo-*/ref"], ["demo-1-a/ref", "demo-2-a/ref"]),
        (["demo-2-b/ref", "demo-1-a/ref", "demo-2-b/r*"], ["demo-2-b/ref", "demo-1-a/ref"]),
        ([], ["demo-1-a/ref", "demo-1-a/avx2", "demo-2-a/ref", "demo-2-a/avx2"]),
    ],
)
def test_selectors(tmp_path, selectors, expected):
    assert names(Catalog(tree(tmp_path)).select(selectors)) == expected


def test_libraries_are_built_only_when_named():
    catalog = Catalog()
    assert names(catalog.select(["ml-kem-768"])) == ["ml-kem-768/ref", "ml-kem-768/avx2", "ml-kem-768/avx512"]
    assert "ml-kem-768/liboqs" in names(catalog.select(["ml-kem-768/*"]))
    assert not any(found.provider for found in [*catalog.select(), *catalog.select(["*"])])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("level = 5", "levl = 5", r"manifest.toml: variant.demo-2-a.levl: unknown key"),
        ("level = 5", "level = ", r"line 17"),
        ("level = 5", "level =\N{NO-BREAK SPACE}5", "line 17, column 8"),
        ("level = 5", "title = \N{LEFT DOUBLE QUOTATION MARK}A", "line 17, column 9"),
        ("pk = 10, ", "", "sizes of demo-1-a lack pk"),
        ("variant.demo-2-a", "variant.demo-3-a", r"\[variant.demo-3-a\] is not among"),
        ("shared/core.toml", "nowhere.toml", "'nowhere.toml' does not exist"),
        ("demo-{size}-{mac}", "demo-{size}", "placeholder"),
        ("demo-{size}-{mac}", "../{size}-{mac}", "is not a name"),
        ('name = "', 'format = 2\nname = "', "upgrade kembench"),
    ],
)
def test_a_bad_manifest_names_its_fault(tmp_path, old, new, cause):
    with pytest.raises(KembenchError, match=cause):
        Catalog(tree(tmp_path, FAMILY.replace(old, new)))


@pytest.mark.parametrize("typed", ["IND\N{EN DASH}CCA2", " ind cca2", "IND\N{NON-BREAKING HYPHEN}CCA2"])
def test_a_claim_of_ind_cca_counts_however_it_is_typed(tmp_path, typed):
    catalog = Catalog(tree(tmp_path, FAMILY.replace("level = 5", f'security = "{typed}"')))
    assert catalog.matching("demo-2-a")[0].describe().notion == "IND-CCA"


def test_includes_cannot_go_round_in_a_circle(tmp_path):
    (tree(tmp_path) / "demo/shared/core.toml").write_text('include = ["core.toml"]')
    with pytest.raises(KembenchError, match="circle"):
        Catalog(tmp_path)


@given(st.text(max_size=20))
def test_any_selector_gives_builds_or_a_usage_error(tmp_path_factory, selector):
    catalog = Catalog(tree(tmp_path_factory.getbasetemp() / "selectors"))
    try:
        assert catalog.select([selector])
    except UsageError as error:
        assert str(error).startswith("unknown")


def test_a_mistyped_name_gets_the_nearest():
    assert "did you mean ml-kem-768" in kembench("run", "mlkem-768", status=2).stderr
    assert "did you mean avx2" in kembench("kat", "ml-kem-768/avx", status=2).stderr


def test_list_says_why_a_back_end_is_unavailable():
    listed = json.loads(kembench("list", "ml-kem-768", "--json", env={"KEMBENCH_WITHOUT": "avx2"}).stdout)
    by_backend = {entry["backend"]: entry for entry in listed}
    assert by_backend["ref"]["available"]
    assert by_backend["ref"]["sizes"] == {"pk": 1184, "sk": 2400, "ct": 1088, "ss": 32}
    assert not by_backend["avx2"]["available"]
    assert "lacks avx2" in by_backend["avx2"]["reason"]
    assert "1,184" in kembench("list", "ml-kem-768").stdout


def test_every_kem_states_its_security_and_a_baseline_that_exists():
    found = Catalog().everything()
    variants = {one.variant for one in found}
    assert [one.name for one in found if one.kind != "primitive" and not one.security] == []
    assert {one.baseline for one in found} - {""} <= variants


def test_each_reading_shows_the_files_as_they_are_now(tmp_path):
    def read():
        [found] = Catalog(tmp_path).select(["demo-1-a/ref"])
        return found

    assert tree(tmp_path) / "demo/own.c" in read().sources
    (tmp_path / "own.c").touch()
    assert tmp_path / "own.c" in read().sources
    (tmp_path / "demo/shared/core.toml").write_text(f"level = 3{CORE}")
    assert read().level == 3
    (tmp_path / "demo/shared").rename(tmp_path / "shared")
    assert tmp_path / "shared/core.c" in read().sources
    (tmp_path / "shared/core.toml").unlink()
    with pytest.raises(KembenchError, match="does not exist"):
        read()


def test_the_cached_tree_follows_every_change(tmp_path, monkeypatch):
    monkeypatch.setenv("KEMBENCH_CACHE", str(tmp_path / "cache"))
    root = tmp_path / "tree"
    (root / "one").mkdir(parents=True)
    (root / "one" / "manifest.toml").write_text('name = "one"\ninclude = ["core.toml"]\n[backend.ref]')
    (root / "core.toml").write_text('sources = ["a.c"]\nlevel = 1')

    def found():
        first, again = (Catalog(root).everything() for _ in range(2))
        assert first == again
        return [(one.name, one.level) for one in again]

    assert found() == [("one/ref", 1)]
    [entry] = (tmp_path / "cache").glob("builds/*.catalog")
    entry.write_bytes(b"damaged")
    assert found() == [("one/ref", 1)]
    (root / "core.toml").write_text('sources = ["a.c"]\nlevel = 3')
    assert found() == [("one/ref", 3)]
    (root / "one" / "core.toml").write_text('sources = ["a.c"]\nlevel = 5')
    assert found() == [("one/ref", 5)]
    (root / "manifest.toml").write_text('name = "two"\ninclude = ["core.toml"]\n[backend.ref]')
    assert sorted(found()) == [("one/ref", 5), ("two/ref", 3)]
    monkeypatch.setenv("KEMBENCH_CACHE", str(root / "core.toml"))
    assert len(found()) == 2
