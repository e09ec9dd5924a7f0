from tests.end_to_end.commands import lines, summary
from tests.stepward.report.html.folders import Page


def test_a_real_run_ends_with_a_report_of_all_its_files(launched):
    folder, done = launched
    page, results = Page((folder / "report.html").read_text(encoding="utf-8")), summary(folder)
    assert "report.html" in done.stdout
    assert not any(sign in page.text for sign in ("is left out", "is damaged", "not finished"))
    opening, _, after_verdict = page.text.partition(results["verdict"]["remedy"])
    assert "The verdict" in opening[:200] and f"{results['ppo']['after']['accuracy']:.1%}" in after_verdict[:400]
    assert f"All {len(lines(folder / 'selection.jsonl'))} " in page.text
    plots = " ".join(attributes["aria-label"] for tag, attributes in page.tags if tag == "svg")
    for plot in ("ROC", "Calibration", "Accuracy against n", "Checked accuracy", "Reward of a response"):
        assert plot in plots
    for part in ("The probe", "Points over majority", "before and after", "Where the credit lands"):
        assert part in page.text
