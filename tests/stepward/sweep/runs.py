"""Run folders with known results, and a sweep's rows from them."""

from stepward.report.sweep.rows import ranked
from stepward.sweep.outcomes import difference, figures
from stepward.sweep.run_result import RunResult
from stepward.utils.files import write_json, write_lines
from stepward.utils.stats import accuracy_interval


def write_result(folder, right, question="q", proofs=None):
    """Of 200 problems, the first `right` are answered right, and 20 more greedily. The first `proofs` are proved."""
    counts = {"before": 50, "after": right, "last": right, "greedy": right + 20}
    verdicts = [{name: at < count for name, count in counts.items()} for at in range(200)]
    proved = {} if proofs is None else {"before": 0, "after": proofs}
    for at, row in enumerate(verdicts if proved else ()):
        row["valid_proofs"] = {when: at < count for when, count in proved.items()}
    write_lines(
        folder / "ppo/verdicts.jsonl",
        [row | {"question": f"{question}{at}", "gold": "1"} for at, row in enumerate(verdicts)],
    )
    ppo = {name: accuracy_interval([row[name] for row in verdicts]) for name in counts}
    for when, count in proved.items():
        ppo[when]["valid_proofs"] = count / 200
    ppo["after"]["greedy"] = ppo.pop("greedy")
    write_json(folder / "summary.json", {"ppo": ppo | {"best_update": 2, "episodes": 20, "alarms": []}})
    updates = [
        {"update": n, "episode": 10 * n, "tokens/total": 1000 * n, "reward/prm": -1 / n, "reward/orm": 0}
        | {"policy/kl": n, "response/tokens": 100, "validation/start": 0.25, "validation/accuracy": right * n / 400}
        for n in (1, 2)
    ]
    write_lines(folder / "ppo/metrics.jsonl", updates)
    write_lines(folder / "ppo/timings.jsonl", [{"update": n, "episode": 10 * n, "time/total": 3 * n} for n in (1, 2)])
    return RunResult.read(folder)


def sweep_rows(folder, cells, baseline=None):
    """`cells` has, by label, the number of right answers in each seed."""
    runs = {label: [f"{at}-{seed}" for seed in range(len(cells[label]))] for at, label in enumerate(cells)}
    results = {
        label: {seed: write_result(folder / runs[label][seed], right) for seed, right in enumerate(seeds)}
        for label, seeds in cells.items()
    }
    rows = [
        {"label": label, "settings": {}, "runs": runs[label], "shared_stages": ["train-prm"], "baseline": against}
        | figures(results[label], results.get(against))
        for label in cells
        for against in [None if label == baseline else baseline]
    ]
    best = results[ranked(rows)[0]["label"]]
    return [row | {"from_best": difference(results[row["label"]], best)} for row in rows]
