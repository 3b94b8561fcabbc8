"""What `kembench new` writes."""

import tomllib

import pytest

from kembench_harness import pipeline
from kembench_harness.catalog import Catalog
from kembench_harness.catalog.scaffold import NOT_INHERITED, scaffold
from kembench_harness.job import Job, Selection

TEMPLATES = (
    *("ml-kem-768", "ml-kem-512-xote", "ml-kem-plus-768-kmac", "mceliece-348864", "x-wing"),
    *("x25519-ml-kem-768", "mceliece-plus-348864-poly1305", "skem-basic-eph", "keccak-f1600"),
)


def test_it_names_the_familys_fragment_and_takes_no_claim(tmp_path):
    written = tomllib.loads((scaffold("mine", "ml-kem-768", tmp_path) / "manifest.toml").read_text())
    assert written["include"] == ["lattice/k-pke.toml"]
    assert written["sources"] == ["ml_kem.c", "key_checks.c", "lattice/suite_shake.c"]
    assert "security" not in written and written["parent"]["security"] == "IND-CCA2"


@pytest.mark.parametrize("template", TEMPLATES)
def test_every_back_end_is_described_as_its_template_is(tmp_path, template):
    catalog = Catalog(paths=[scaffold("mine", template, tmp_path)])

    def described(variant):
        placed = {"variant", "manifests", "sources", "include_dirs", "features", "sizes"}
        return {
            found.backend: (
                found.model_dump(exclude=NOT_INHERITED | placed),
                sorted(found.features),
                sorted(source.read_bytes() for source in found.sources),
            )
            for found in catalog.matching(variant)
            if not found.provider
        }

    assert described("mine") == described(template)
    assert not any(found.security for found in catalog.matching("mine"))


@pytest.mark.parametrize(
    "template", [TEMPLATES[0], *(pytest.param(name, marks=pytest.mark.full) for name in TEMPLATES[1:])]
)
def test_it_builds_and_uses_all_that_was_copied(tmp_path, template):
    job = Job(paths=(scaffold("mine", template, tmp_path),), selections=(Selection(selectors=("mine/ref",)),))
    [built] = pipeline.build(job)
    assert (built.failure, built.notes) == (None, ()), built.log
