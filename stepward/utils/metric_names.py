"""The columns of ppo/metrics.jsonl by which the trainer chooses a checkpoint, and a sweep a cell."""

VALIDATION_ACCURACY = "validation/accuracy"
VALIDATION_PROOFS = "validation/valid_proofs"


def start_name(metric: str) -> str:
    """The column of the first row that has this metric of the starting policy."""
    return "validation/start" if metric == VALIDATION_ACCURACY else f"start/{metric}"
