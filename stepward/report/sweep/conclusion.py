"""Which cell to use, and how sure that is. The validation problems choose it, and the test problems judge."""

from collections.abc import Iterator, Sequence

from stepward.report.sweep.rows import Row, cell_label, is_judged_by_proofs, ranked
from stepward.report.words import compare_intervals, counted, direction, is_number, listed, percent, with_interval

_HEADLINE_LABEL = 28  # characters
_MOST_NAMED = 3


def conclusion(cells: Sequence[Row]) -> tuple[str, str]:
    """A headline, and its evidence."""
    if not (rows := [row for row in ranked(cells) if is_number(row.get("accuracy"))]):
        return "No cell of this sweep has a result.", "The table shows how far each has come."
    if by_proofs := is_judged_by_proofs(rows):
        rows = list(map(_in_proofs, rows))
    best, *others = rows
    measure = " valid proofs" if by_proofs else ""
    reached = f"{percent(best['accuracy'])}{measure} on the test problems"
    if not others:
        return "One cell has a result.", f"{_named([best])} reached {reached}."
    close = [row for row in others if _lead(best, row) != 1]
    rank = "did best on the validation problems, and reached" if is_number(best.get("validation")) else "reached"
    standing = f"{_named(close)} may be as good" if close else "It clearly leads every other cell"
    choice = f"{_named([best])} {rank} {reached}. {standing}."
    if compared := [row for row in rows if row.get("difference")]:
        claim = _against_baseline(compared) + (" in valid proofs." if by_proofs else ".")
        return claim, " ".join([*_differences(compared), choice])
    if close:
        return f"None of the {len(rows)} cells is clearly the best.", choice
    return f"Of {len(rows)} cells, {_short(cell_label(best), 'one')} is clearly the best.", choice


def _in_proofs(row: Row) -> Row:
    """The row with valid proofs in the place of accuracy. They have no interval of their own."""
    proofs = {"accuracy": row["valid_proofs"]["after"], "difference": row["proof_difference"]}
    return {**row, **proofs, "low": None, "high": None}


def _against_baseline(rows: Sequence[Row]) -> str:
    first, signs = rows[0], [direction(row["difference"]) for row in rows]
    is_common = len({row["baseline"] for row in rows}) == 1
    baseline = _short(first["baseline"], "the baseline") if is_common else "the baseline"
    opening = "With one seed, " if len(first["difference"]["differences"]) == 1 else ""
    if signs[0] == 1:
        lead = f"{100 * first['difference']['difference']:.1f}"
        claim = f"{_short(cell_label(first), 'the best cell')} beats {baseline} by {lead} points"
    elif 1 in signs:
        claim = f"{signs.count(1)} of {len(rows)} cells clearly beat{'s' * (signs.count(1) == 1)} {baseline}"
    else:
        claim = f"no cell clearly beats {baseline}" if 0 in signs else f"every cell does worse than {baseline}"
    return opening + claim if opening else claim[0].upper() + claim[1:]


def _differences(rows: Sequence[Row]) -> Iterator[str]:
    first, *others = rows
    seeds = len(first["difference"]["differences"])
    basis = f"{counted(first['problems'], 'test problem')} and {counted(seeds, 'seed')}"
    yield f"Over {basis}, {_named([first])} minus “{first['baseline']}” is {with_interval(first['difference'])}."
    for sign, side in {1: "above", -1: "below"}.items():
        if found := [row for row in others if direction(row["difference"]) == sign]:
            yield f"Among the others, {_named(found)} {'is' if len(found) == 1 else 'are'} clearly {side} the baseline."
    if seeds == 2:
        yield "Two seeds say little about how seeds differ, so a third would narrow the intervals much."


def _lead(best: Row, row: Row) -> int:
    return -direction(row["from_best"]) if row.get("from_best") else compare_intervals(best, row)


def _named(rows: Sequence[Row]) -> str:
    return listed(f"“{cell_label(row)}”" for row in rows) if len(rows) <= _MOST_NAMED else counted(len(rows), "cell")


def _short(label: str, otherwise: str) -> str:
    return f"“{label}”" if len(label) <= _HEADLINE_LABEL else otherwise
