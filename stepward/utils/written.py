"""The names of the files that Stepward writes into a stage's folder. Any other file there is a user's, and stays."""

import re
from contextlib import suppress
from pathlib import Path

_MODEL = r"""
    (adapter_|generation_|tokenizer_)?config\.json | (adapter_)?model(-\d+-of-\d+)?\.safetensors(\.index\.json)?
    | (tokenizer|special_tokens_map|added_tokens|vocab|seen_problems)\.json | (merges|vocab)\.txt | [\w.]+\.model
    | chat_template\.jinja | additional_chat_templates/.* | README\.md | \.base_digest
"""
_CHECKPOINT = rf"""
    {_MODEL} | (trainer_state|launch|checks)\.json | (critic|tuned|best|[op]rm/refreshed)\.safetensors
    | (optimizer|scheduler|scaler)\.pt | rng_state(_\d+)?\.pth | latest | zero_to_\w+\.py | global_step\d+/.*
"""
_PPO = rf"""
    (final|base)(/({_MODEL}))? | checkpoint-\d+(/({_CHECKPOINT}))? | \.[^/]*\.partial(/.*)?
    | (metrics|timings|examples|verdicts|more_verdicts)\.jsonl | (credit|tree)\.json
    | wandb(/.*)? | runs/(.*/)?events\.out\.tfevents.*
"""


def is_written(output: Path, path: Path) -> bool:
    """Whether a path belongs to `output`, which is a file, a model's folder, a checkpoint or a run's ppo/."""
    if path == output or not path.is_relative_to(output):
        return path == output
    names = _PPO if output.name == "ppo" else _CHECKPOINT if output.name.startswith("checkpoint-") else _MODEL
    return re.fullmatch(names, path.relative_to(output).as_posix(), re.VERBOSE) is not None


def written_files(output: Path) -> list[Path]:
    return [path for path in (output, *sorted(output.rglob("*"))) if is_written(output, path) and path.is_file()]


def remove_written(output: Path) -> None:
    """Of a symbolic link, only the link. A folder goes once it is empty."""
    inside = [] if output.is_symlink() else [path for path in output.rglob("*") if is_written(output, path)]
    folders = {folder for path in inside for folder in path.parents if folder.is_relative_to(output)}
    for path in sorted({output, *inside, *folders}, reverse=True):
        if path.is_dir() and not path.is_symlink():
            with suppress(OSError):
                path.rmdir()
        else:
            path.unlink(missing_ok=True)
