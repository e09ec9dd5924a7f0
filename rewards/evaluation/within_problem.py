"""The ROC-AUC within problems. Across problems, a model scores well just by knowing which of them are hard."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from sklearn.metrics import roc_auc_score

from rewards.evaluation.scored import Scored
from stepward.data.splits import question_key


def roc_auc_by_problem(scored: Sequence[Scored]) -> dict[str, float]:
    """The ROC-AUC of each problem that has both a right and a wrong label."""
    rows: dict[str, list[tuple[float, float, float]]] = defaultdict(list)
    for item in scored:
        rows[question_key(item.solution.question)] += item.known
    columns = {problem: np.array(known).T for problem, known in rows.items() if len({row[1] for row in known}) == 2}
    return {problem: float(roc_auc_score(verdicts, scores)) for problem, (_, verdicts, scores) in columns.items()}
