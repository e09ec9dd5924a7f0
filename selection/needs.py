"""Whether a run can answer a question by a strategy. This imports no torch, so a command can refuse at once."""

from collections.abc import Collection

from stepward.config.selection import STRATEGIES
from stepward.errors import InputError
from stepward.run import Run, find_model
from stepward.stages import command_for


def check_request(run: Run, question: str, strategy: str, given: Collection[str] = ()) -> None:
    """`given` has those of "prm" and "orm" that the caller brings."""
    if not question.strip():
        raise InputError("The question is empty. Give it in quotes.")
    if any("\ud800" <= character <= "\udfff" for character in question):
        raise InputError("The question holds bytes that are no text. Give it in UTF-8.")
    if strategy not in (names := [name for name in STRATEGIES if name != "oracle"]):
        reason = "picks by the gold answer" if strategy == "oracle" else "is no strategy"
        raise InputError(f"{strategy} {reason}. Choose from {', '.join(names)}.")
    config, select = run.config, run.config.select.only(strategy)
    kinds = [kind for kind in select.reward_models() if kind not in given]
    missing = [f"train-{kind}" for kind in kinds if find_model(config, run.folder, kind) is None]
    is_warmed_up = select.generator is None and config.server.base_url is None and config.warmup.source != "none"
    if is_warmed_up and not (run.folder / "warmup" / "config.json").is_file():
        missing.insert(0, "warmup")
    if missing:
        raise InputError(
            f"The {missing[0]} stage has not run in {run.folder}, and the {strategy} strategy needs it. "
            f"Use `{command_for(config, missing[-1])}`, or name a trained run with --run_dir."
        )
