"""`kembench adopt` and a bare --path, on the kinds of project under fixtures/projects."""

import shutil
from pathlib import Path

import pytest

from kembench_harness import pipeline
from kembench_harness.adopt.adoption import adopt
from kembench_harness.adopt.naming import project_name
from kembench_harness.catalog import Catalog
from kembench_harness.job import Job
from kembench_harness.progress import Progress
from support import directories as d
from support.cli import kembench
from support.tools import need

CASES = Path(__file__).parent / "fixtures" / "projects"


@pytest.fixture(autouse=True)
def _make():
    need("make")


def adopted(project, out, *lines):
    found = adopt(project, out, lines, True, Progress())
    assert not found.trouble
    return found.findings


def passing(folder):
    found = d.checked(folder)
    assert {name: one.reason for name, one in found.items()} == dict.fromkeys(found, "")
    return {name: one.build for name, one in found.items()}


def built(folder, name=""):
    return pipeline.build_one(name, Job(paths=(folder,)))


def read(folder, name, project):
    files = built(folder, name).files
    return {str(path.relative_to(project)) for path in files if path.is_relative_to(project)}


def flags_of(folder, name, source="kem.c"):
    steps = built(folder, name).link.walk()
    return next(step.command for step in steps if step.command[-1].endswith(f"/{source}"))


def test_prototypes_give_the_order_of_arguments(tmp_path):
    case = Path(shutil.copytree(CASES / "arguments-in-another-order", tmp_path / "case"))
    assert list(passing(case / "own")) == ["toy/default"]
    source = case / "toy" / "kem.c"
    renamed = source.read_text().replace(
        "*pk, unsigned char *ct, unsigned char *ss) {",
        "*a, unsigned char *b, unsigned char *ss) { unsigned char *pk = a, *ct = b;",
    )
    source.write_text(renamed)
    assert "is not in NIST's order" in d.checked(case / "own")["toy/default"].reason
    with (case / "own" / "manifest.toml").open("a") as manifest:
        manifest.write('entries.enc = "toy_kemencaps(pk, ct, ss)"\n')
    assert passing(case / "own")


def test_back_ends_are_not_mixed(tmp_path):
    project = CASES / "back-ends-mixed" / "toy"
    adopted(project, tmp_path)
    assert list(passing(tmp_path)) == [f"toy-{n}/{name}" for n in (1, 3) for name in ("ref", "x86-64")]
    files = read(tmp_path, "toy-1/ref", project)
    assert "src/ref/turn.c" in files
    assert not any("x86_64" in path or "toy-3" in path for path in files)


def test_the_copy_holds_what_links_point_to(tmp_path):
    case = Path(shutil.copytree(CASES / "build-copy-breaks-links", tmp_path / "case"))
    (case / "toy" / "set1" / "kem.c").symlink_to("../common/kem.c")
    adopted(case / "toy" / "set1", tmp_path / "out", "make")
    assert len(passing(tmp_path / "out")) == 1


def test_comments_give_no_sizes(tmp_path):
    findings = adopted(CASES / "build-excludes-needed-folder" / "toy", tmp_path)
    assert list(passing(tmp_path)) == ["toy-1/default"]
    assert "does not take just pk, sk" in findings.left_out["cache_kem_enc in src/cachekey/cache.c"]


def test_each_configuration_is_a_build(tmp_path):
    adopted(CASES / "build-makes-two-configurations" / "toy", tmp_path)
    for rounds in (100, 10000):
        assert f"-DROUNDS={rounds}" in flags_of(tmp_path, f"toy-rounds-{rounds}")


def test_a_constructor_is_linked(tmp_path):
    project = Path(shutil.copytree(CASES / "constructor-not-linked" / "toy", tmp_path / "toy"))
    adopted(project, tmp_path / "out")
    assert "cpu.c" in read(tmp_path / "out", "", project) & read(project, "", project)
    (project / "Makefile").unlink()
    assert "cpu.c" in read(project, "", project)


def test_fast_code_is_a_back_end_of_its_reference(tmp_path):
    findings = adopted(CASES / "fast-code-called-ref" / "toy", tmp_path)
    assert [one.name for one in findings.candidates] == ["toy1/ref", "toy1/opt"]


def test_fast_code_with_other_bytes_is_refused_and_not_renamed(tmp_path):
    source = d.kem(["api.h", "randombytes.h", "fips202.h"], "shake256")
    files = {"ref/api.h": d.api(), "opt/api.h": d.api(), "ref/kem.c": source}
    project = d.write(tmp_path / "toy", files | {"opt/kem.c": source.replace("shake256", "shake128")})
    assert adopted(project, tmp_path / "out").remarks == [
        "toy/opt has the sizes of toy/ref, but gives other bytes."
    ]
    assert d.checked(tmp_path / "out")["toy/opt"].status == "failed"


def test_hqcs_generator_is_replaced_under_a_build(tmp_path):
    adopted(CASES / "hqc-generator-under-build" / "toy", tmp_path)
    assert "kembench's generator replaces prng_get_bytes." in passing(tmp_path)["toy/default"].notes


def test_a_bare_path_gives_the_code_that_adopt_does(tmp_path):
    project = CASES / "makefile-flags-not-noted" / "toy"
    adopted(project, tmp_path)
    assert "-march=native" in flags_of(project, "")
    assert built(project).binary_digest == built(tmp_path).binary_digest


def test_a_bare_path_that_departs_from_the_build_points_to_adopt(tmp_path):
    project = Path(shutil.copytree(CASES / "makefile-flags-not-noted" / "toy", tmp_path / "toy"))
    (project / "Makefile").rename(project / "CMakeLists.txt")
    assert built(project).notes == (
        "This build does not follow the project's CMakeLists.txt; `kembench adopt` follows it.",
    )


def test_a_meta_yml_of_another_kind_is_named_and_not_used(tmp_path):
    project = CASES / "meta-yml-of-another-kind" / "toy"
    adopted(project, tmp_path)
    for folder in (project, tmp_path):
        [build] = passing(folder).values()
        assert "META.yml is not in PQClean's form, and is not used." in build.notes


def test_names_keep_the_folder_that_differs():
    found = Catalog(paths=[CASES / "names-lose-the-folder" / "toy"]).select()
    assert [one.variant for one in found] == ["nist-toy-128-avx-tc", "nist-toy-128-plain"]


@pytest.mark.parametrize("kind", ["Reference", "Optimized", "Additional"])
def test_a_submission_is_not_named_after_a_kind_of_implementation(kind):
    assert project_name(Path(f"/toy/{kind}_Implementation/avx2")) == "toy"


def test_a_namespace_macro_is_supplied_in_any_layout(tmp_path):
    project = Path(shutil.copytree(CASES / "namespace-macro-from-makefile" / "toy", tmp_path / "toy"))
    assert passing(project)
    (project / "Makefile").unlink()
    assert passing(project)


def test_what_main_calls_first_is_called(tmp_path):
    project = CASES / "needs-a-call-at-start" / "toy"
    [build] = passing(project).values()
    assert "kembench calls toy_tables_init at the start, as the project's main() does." in build.notes
    adopted(project, tmp_path)
    assert 'init = ["toy_tables_init"]' in (tmp_path / "manifest.toml").read_text()
    assert passing(tmp_path)


def test_each_set_is_built_with_its_own_include_path(tmp_path):
    project = CASES / "sets-chosen-by-include-path" / "toy"
    adopted(project, tmp_path)
    for name in ("toy-1", "toy-3"):
        assert read(tmp_path, name, project) == {"src/kem.c", f"src/{name}/api.h"}


def test_a_twin_folder_with_other_bytes_is_another_variant(tmp_path):
    adopted(CASES / "twin-folder-dropped" / "toy", tmp_path)
    assert set(passing(tmp_path)) == {f"toy{n}{twin}/default" for n in (1, 3) for twin in ("", "-90s")}


def test_the_projects_own_kem_is_taken_and_not_the_one_it_wraps(tmp_path):
    table = kembench("adopt", CASES / "vendored-kem-taken-for-the-project" / "toy", "--out", tmp_path).stderr
    assert "it is a part of plus_encap" in table
    assert list(passing(tmp_path)) == ["toy-plus/default"]
    with built(tmp_path).start() as worker:
        assert worker.describe().sizes["ct"] == 48


def test_where_the_projects_kem_cannot_be_called_none_is_taken(tmp_path):
    project = Path(shutil.copytree(CASES / "vendored-kem-taken-for-the-project" / "toy", tmp_path / "toy"))
    for path in project.glob("plus.[ch]"):
        path.write_text(
            path.read_text().replace("const unsigned char *pk)", "const unsigned char *pk, int tag)")
        )
    table = kembench("adopt", project, "--out", tmp_path / "out", status=1).stderr
    assert "the project's own KEM may be plus_encap in plus.c" in table
    assert "none is taken" in table
    assert "\n[axis" not in (tmp_path / "out" / "manifest.toml").read_text()


@pytest.mark.parametrize("case", ["twin-folder-dropped", "makefile-flags-not-noted"])
def test_manifests_that_release_0_2_wrote_still_pass(case):
    assert passing(CASES / case / "adopted-by-0.2")


def test_manifests_of_release_0_2_no_longer_time_other_code():
    sets = CASES / "sets-chosen-by-include-path"
    assert read(sets / "adopted-by-0.2", "toy-3", sets / "toy") == {"src/kem.c", "src/toy-3/api.h"}
    twice = built(CASES / "build-makes-two-configurations" / "adopted-by-0.2")
    assert any("is also compiled with -DROUNDS=" in note for note in twice.notes)
    mixed = d.checked(CASES / "back-ends-mixed" / "adopted-by-0.2")["toy-1/ref"]
    assert "does not compile" in mixed.reason and "turn.c" in mixed.reason
