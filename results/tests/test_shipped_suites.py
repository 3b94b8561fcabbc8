"""The five papers. Expected texts are what the papers print, or their corrected figures."""

import csv
import shutil

import pytest

import kembench
from kembench_results import suites
from kembench_results.format import runfile
from kembench_results.report import Analysed, Report, folder
from kembench_results.settings import checkout
from kembench_results.tables.view import RunView
from support.latex import typeset
from support.made_up import for_suite
from support.tools import need, shared

NAMES = ["etm-mceliece", "etm-ml-kem", "forro-xote", "kyber2018", "skem"]


def printed(suite, name):
    tables = {table.name: table for table in suites.published_tables(suites.load(suite))}
    return [list(map(str, row)) for row in tables[f"{suite}-{name}-published"].rows]


def test_the_five_are_shipped():
    assert suites.names() == sorted(["deployed", "field", *NAMES])
    assert all(suites.load(name).citation and suites.load(name).name == name for name in NAMES)


@pytest.mark.parametrize("extras", [[], ["libraries"]])
def test_an_extra_may_add_only_back_ends(extras):
    suite = suites.load("deployed")
    assert suite.extras_in(for_suite(suite, extras=extras).run) == extras


def test_ml_kem_plus_percentages():
    assert [row[2::2] for row in printed("etm-ml-kem", "table-1")] == [
        ["93157 (+1.8%)", "146405 (+7.3%)", "205763 (+3.3%)"],
        ["33733 (-72.2%)", "43315 (-76.8%)", "51375 (-79.1%)"],
        ["784 (+2.1%)", "1104 (+1.5%)", "1584 (+1.0%)"],
    ]
    assert [row[2::2] for row in printed("etm-ml-kem", "table-2")] == [
        ["70 (-23.9%)", "99 (-26.7%)", "138 (-28.5%)"],
        ["103 (-29.0%)", "144 (-33.0%)", "202 (-34.8%)"],
        ["133 (-39.5%)", "190 (-35.4%)", "266 (-48.0%)"],
    ]


def test_mceliece_plus_percentages():
    rows = printed("etm-mceliece", "table-2")
    assert rows[0] == ["mceliece348864", "215", "2471", "2686"]
    assert rows[3] == ["mceliece348864 + cmac", "340 (+58.14%)", "2092 (-15.34%)", "2432 (-9.46%)"]


def test_every_mceliece_plus_percentage():
    rows = {row[0]: row[1:] for row in printed("etm-mceliece", "table-2")}
    with shared("published/etm-mceliece.csv").open(encoding="utf-8") as file:
        changes = [line for line in csv.DictReader(file) if line["statistic"] == "change"]
    assert len(changes) >= 55
    for line in changes:
        cell = rows[line["label"]][["encaps", "decaps", "encaps+decaps"].index(line["operation"])]
        assert cell.endswith(f"({float(line['value']):+.2f}%)"), line


def test_forro_and_kyber_layouts():
    assert printed("forro-xote", "table-2")[3] == ["Key pair generation", "-7.90", "0.44"]
    assert printed("forro-xote", "table-1")[4] == ["Encapsulation", "9", "9", "7", "1"]
    assert printed("kyber2018", "table-4")[1] == ["AKE", "2 272", "2 368", "196 840", "334 672", "219 136"]


def test_skem_throughputs_are_the_corrected_ones():
    assert [row[3:] for row in printed("skem", "table-10")] == [["9,628", "7,411"], ["10,105", "5,514"]]
    assert [row[2:] for row in printed("skem", "table-11")] == [["2,197", "1,646"], ["2,128", "1,122"]]


@pytest.mark.parametrize("name", NAMES)
def test_a_papers_own_figures_lie_within_its_claims(name):
    """Apart from one erratum, which the claim's note gives."""
    suite = suites.load(name)
    checked = 0
    for finding in suites.judge(suite, suite.paper, suites.settings(suite, suite.paper)[0]):
        claim = finding.claim
        low, high = claim.range or (-200 if claim.within else -100, 0 if claim.ordering else 1e9)
        # The ranges are rounded, and so are some of the figures.
        low, high = low - 0.11 * abs(low), high + 0.11 * abs(high)
        figures = [case.published for case in finding.cases if case.published is not None]
        checked += len(figures)
        assert all(low <= figure <= high for figure in figures) != claim.text.startswith("PQCH1R3 decaps"), (
            claim.text
        )
    assert checked >= 9


def test_skems_other_sets_are_measured_only_on_request_and_say_what_is_missing():
    suite = suites.load("skem")

    def asked(*extras):
        return " ".join(name for names, _ in suite.selections(["ref"], extras) for name in names)

    assert not any(word in asked() for word in ("pqch", "current", "15360"))
    assert "skem-pqch1r3-cpa/ref" in asked("pqch1r3")
    tables = {table.name: table for table in Report(suite, for_suite(suite, ["ref"], ["pqch1r3"])).tables}
    assert "not measured" in tables["skem-table-16-published"].title
    assert "NewHope" in tables["skem-table-16-published"].notes[0]
    assert "skem-table-18-published" not in tables
    assert "SIKE (broken)" in tables["skem-table-18-ref"].to_text()


@pytest.mark.parametrize("name", NAMES)
def test_what_a_suite_measures_fills_its_tables(name):
    suite = suites.load(name)
    report = Report(suite, for_suite(suite, extras=list(suite.file.extras)))
    assert [setting.backend for setting in report.settings] == ["ref", "avx2"]
    for table in report.tables:
        measured = any(cell.value for cell in table.cells()) and "not measured" not in table.title
        assert "Take care with" in table.to_text() or not measured
    # Facts, such as the bytes sent, come from real builds; the command's tests cover them.
    timed = [
        finding
        for finding in suites.judge(suite, report.view, report.settings[1])
        if finding.claim.formulas[0].spec.statistic != "size"
    ]
    assert all(case.value is not None for finding in timed for case in finding.cases)


@pytest.mark.full
@pytest.mark.parametrize("name", NAMES)
def test_a_suites_latex_compiles_and_fits_the_page(name, tmp_path):
    suite = suites.load(name)
    report = Report(suite, for_suite(suite, ["ref"], list(suite.file.extras)))
    folder.write(report, tmp_path)
    text = typeset((tmp_path / "report.tex").read_text(), tmp_path)
    assert suite.title.split()[-1] in text
    assert "(published)" in text
    assert "Table 1:" not in text.replace("paper\N{RIGHT SINGLE QUOTATION MARK}s Table 1:", "")


def test_stored_figures_draw_the_same_tables_without_samples():
    suite = suites.load("forro-xote")
    full = RunView.of(for_suite(suite, ["ref"]))
    sketches = [[result.figures.median] * 5 for result in full.results]
    stored = RunView(full.run.model_copy(update={"rows": ()}), full.id, full.results, sketches)
    one, other = (Report(suite, Analysed(lambda _, view=view: view, ["cycles"])) for view in (stored, full))
    assert (one.named(), one.figures) == (other.named(), other.figures)


@pytest.mark.full
def test_figures_show_in_a_browser_with_no_network(tmp_path):
    from playwright.sync_api import sync_playwright

    need("chromium")
    suite = suites.load("forro-xote")
    folder.write(Report(suite, for_suite(suite, ["ref"])), tmp_path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_context(offline=True).new_page()
        page.goto((tmp_path / "figures.html").as_uri())
        page.wait_for_selector("#figure-6 path.box", state="attached")
        assert page.locator("path.box").count() == 7 * 9
        assert "Forró" in page.locator("#figure-0 .legend").text_content()
        browser.close()


def test_kybers_table_3_quotes_the_other_schemes_and_measures_only_kyber():
    suite = suites.load("kyber2018")
    assert all(name.startswith("kyber2018") for name in suite.variants)
    [table] = Report(suite, for_suite(suite)).named(["table-3"])
    assert table.title.startswith("The paper's Table 3: ")
    newhope = next(section for section in table.sections if section.title.text.startswith("NewHope"))
    assert [str(row[1]) for row in newhope.rows] == ["†88 920", "†110 986", "†19 422"]
    assert newhope.rows[0][0].notes == ("From the paper's Table 3, measured on Haswell.",)
    assert len(table.sections) == 12


def test_a_run_of_the_released_suite_is_judged_by_its_corrected_text_but_an_edited_one_is_not():
    run = runfile.read(checkout() / "results/runs/ice-lake-vm-kyber2018.json.gz").run
    assert suites.of_run(run).claims[0].basis == "derived"
    edited = run.suite.model_copy(update={"toml": run.suite.toml + "# mine\n"})
    assert suites.of_run(run.model_copy(update={"suite": edited})).claims[0].basis == "stated"


@pytest.mark.full
def test_kybers_failure_rates_and_hardness_are_computed_and_agree_with_the_papers():
    run = kembench.run("kyber2018-*/ref", operations="keygen", effort="quick", budget=0.5)
    tables = kembench.tables("kyber2018", run)
    exponents = [row[-2].value for row in tables["table-1"].rows]
    assert exponents == pytest.approx([-145.3, -142.8, -169.2, -72.0], abs=0.1)
    assert [row[4].text.split()[0] for row in tables["claims-ref"].rows[-3:]] == ["supported"] * 3


@pytest.mark.parametrize(("release", "verdict"), [("0.1.0", "not measured"), ("0.2.0", "supported")])
def test_call_counts_that_were_only_declared_decide_nothing(release, verdict):
    run = runfile.read(checkout() / "results/runs/skylake-vm-forro-xote.json.gz").run
    environment = run.environment.model_copy(update={"kembench": release})
    report = Report(suites.of_run(run), runfile.pack(run.model_copy(update={"environment": environment})))
    ref = next(setting for setting in report.settings if setting.backend == "ref")
    assert report.verdicts(ref)[-1].direction == verdict
