"""The outcome in plain words. A difference is called a gain or a loss only if its whole interval says so."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from stepward.report.html.folder import Folder, Row
from stepward.report.html.ppo import alarms
from stepward.report.html.selection import at_largest_budget
from stepward.report.sweep.conclusion import conclusion
from stepward.report.terminal.selection import curve_name
from stepward.report.words import (
    compare_intervals,
    counted,
    direction,
    is_number,
    listed,
    number,
    percent,
    sentence,
    spaced,
    strategy,
    with_interval,
)


@dataclass(frozen=True)
class Finding:
    section: str  # the one that has the figures
    topic: str
    claim: str
    evidence: str


def outcome(folder: Folder) -> Row:
    summary = folder.summary
    found = [_sweep(folder.sweep), _ppo(summary.get("ppo") or {}), _selection(summary), _prm(summary.get("prm") or {})]
    findings, verdict = [finding for finding in found if finding], summary.get("verdict")
    # Until PPO has a result, the verdict is the headline.
    lead, *others = [None, *findings] if verdict and not summary.get("ppo") else findings or [_no_result_yet(folder)]
    return {"verdict": verdict, "lead": lead, "others": others, "cautions": list(_cautions(folder))}


def _ppo(ppo: Row) -> Finding | None:
    if not ppo:
        return None
    before, after, gain = ppo.get("before") or {}, ppo.get("after") or {}, ppo.get("gain") or {}
    episodes = counted(ppo.get("episodes"), "episode")
    if not (is_number(before.get("accuracy")) and is_number(after.get("accuracy"))):
        evidence = "The test problems have no gold answers, so whether it helped is not known."
        return Finding("ppo", "PPO", f"PPO ran for {episodes}.", evidence)
    was, became = percent(before["accuracy"]), percent(after["accuracy"])
    if ppo.get("best_update") == 0:
        evidence = f"In {episodes}, no checkpoint beat the starting policy on the validation problems, so that is kept."
        return Finding("ppo", "PPO", f"PPO gained nothing: accuracy stays at {was}.", evidence)
    sign = direction(gain) if gain else compare_intervals(after, before)
    claim = {
        1: f"PPO raised accuracy from {was} to {became}.",
        0: f"PPO made no clear difference: {was} before, {became} after.",
        -1: f"PPO lowered accuracy from {was} to {became}.",
    }[sign]
    evidence = f"The verifier judged {counted(after.get('count'), 'held-out problem')}, after {episodes}."
    evidence += f" {_difference(gain) if gain else _overlap(sign)}"
    if is_number(after.get("valid_proofs")):
        evidence += (
            f" Valid proofs went from {percent(before.get('valid_proofs'))} to {percent(after['valid_proofs'])}."
        )
    return Finding("ppo", "PPO", claim, evidence)


def _selection(summary: Row) -> Finding | None:
    rows = at_largest_budget(summary, "selection")
    # Best-of-N is fixed beforehand: the best of many strategies would look better than it is.
    name = next(
        (name for name in ("prm", "orm", "weighted", "beam", "critic", "majority", *rows) if name in rows), None
    )
    if name is None:
        return None
    row, baseline = rows[name], next((rows[n] for n in ("majority", "cot", "direct") if n in rows and n != name), None)
    evidence = f"With a budget of {counted(row['n'], 'sample')} it is right on {percent(row['accuracy'])} of problems"
    if baseline is None:
        return Finding("selection", "Test-time strategies", f"Only {strategy(name)} is compared.", f"{evidence}.")
    pair = (name, row["n"], baseline["strategy"], baseline["n"])
    differences = summary.get("selection_differences") or []
    paired = next((d for d in differences if (curve_name(d), d["n"], d["against"], d["against_n"]) == pair), None)
    sign = direction(paired) if paired else compare_intervals(row, baseline)
    verb = {1: "beats", 0: "is not clearly different from", -1: "does worse than"}[sign]
    claim = sentence(f"{strategy(name)} {verb} {strategy(baseline['strategy'])}.")
    evidence += f", against {percent(baseline['accuracy'])}. {_difference(paired) if paired else _overlap(sign)}"
    return Finding("selection", "Test-time strategies", claim, evidence)


def _prm(prm: Row) -> Finding | None:
    if not is_number(prm.get("accuracy")):
        return None
    claim = f"The PRM agrees with {percent(prm['accuracy'])} of the step labels."
    evidence = (
        f"That is on {counted(prm.get('count'), 'held-out step')}, with a ROC-AUC of {number(prm.get('roc_auc'))}."
    )
    if is_number(share := prm.get("positive_rate")):
        baseline = max(share, 1 - share)
        low = ((prm.get("intervals") or {}).get("accuracy") or [None])[0]
        if (low if is_number(low) else prm["accuracy"]) <= baseline:
            claim = f"The PRM's accuracy of {percent(prm['accuracy'])} is not clearly above a constant guess."
        evidence += f" Calling every step {'right' if share >= 0.5 else 'wrong'} would get {percent(baseline)}."
    return Finding("models", "Reward models", claim, evidence)


def _sweep(cells: list[Row]) -> Finding | None:
    return Finding("sweep", "Sweep", *conclusion(cells)) if cells else None


def _no_result_yet(folder: Folder) -> Finding:
    sampled = folder.summary.get("generate") or {}
    evidence = "The page shows what there is."
    if is_number(sampled.get("accuracy")):
        solutions = counted(sampled.get("solutions"), "solution")
        evidence = f"So far the generator has written {solutions}, of which {percent(sampled['accuracy'])} are right."
    return Finding("solutions", "Run", "There is no result yet.", evidence)


def _cautions(folder: Folder) -> Iterator[tuple[str, str]]:
    """What a reader of the headline must know too, each with the section that says more."""
    summary, ppo = folder.summary, folder.summary.get("ppo") or {}
    if names := list(dict.fromkeys(spaced(alarm["name"]) for alarm in alarms(folder))):
        yield "ppo", f"PPO set off {counted(len(names), 'alarm')}: {listed(names)}."
    after, last = ((ppo.get(when) or {}).get("accuracy") for when in ("after", "last"))
    if is_number(after) and is_number(last) and last < after:
        yield "ppo", f"The {percent(after)} is that of PPO's best checkpoint. Its last one has {percent(last)}."
    if warnings := sum(len((summary.get(kind) or {}).get("warnings") or []) for kind in ("prm", "orm")):
        yield "models", f"The reward models' figures come with {counted(warnings, 'warning')}."
    if trained := summary.get("selection_trained_on"):
        yield "selection", f"The strategies were compared on {counted(trained, 'training problem')} too."
    if outdated := summary.get("outdated"):
        yield "run", f"The results of {listed(outdated)} are out of date: other settings or inputs made them."
    if failed := sum(len(row.get("failed") or []) for row in folder.sweep):
        yield "sweep", f"{counted(failed, 'run')} failed or did not start, and the means leave such runs out."
    if pending := sum(len(row.get("pending") or []) for row in folder.sweep):
        yield "sweep", f"This sweep is not finished: it has {counted(pending, 'run')} to go."
    if any(len(row.get("seeds") or []) == 1 for row in folder.sweep):
        yield "sweep", "Where a cell has one seed, its interval leaves out how much seeds differ."
    if raised := Counter(spaced(name) for row in folder.sweep for name in row.get("alarms") or {}):
        yield (
            "sweep",
            f"Alarms went off: {listed(f'{name} in ' + counted(n, 'cell') for name, n in raised.items())}.",
        )


def _overlap(sign: int) -> str:
    return f"The two 95% intervals {'do not overlap' if sign else 'overlap'}."


def _difference(paired: Row) -> str:
    return f"The difference is {with_interval(paired)}."
