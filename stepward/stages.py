"""The table of stages. Each is imported by name when it is called, so nothing here imports upward."""

from dataclasses import dataclass

from stepward.config import Config

_GENERATOR = ("precision", "model.model_name_or_path", "model.model_revision")
_SAMPLING = (
    *_GENERATOR,
    "seed",
    "format",
    *(f"sampling.{name}" for name in ("temperature", "top_p", "top_k", "response_length")),
)


@dataclass(frozen=True)
class Stage:
    name: str
    help: str
    function: str  # "module:name" of a function from a `Run` to the stage's part of summary.json
    output: str | None  # the file or folder that it writes in the run folder
    settings: tuple[str, ...]  # the keys and sections that its result depends on
    needs: tuple[str, ...]  # the stages whose output it reads
    problems: tuple[str, ...] = ()  # the splits that it reads


def stages(config: Config) -> dict[str, Stage]:
    """The stages of an experiment, in order."""
    generator = ("warmup",) if config.warmup.source != "none" else ()
    weights = {"train-prm": config.reward.prm_weight, "train-orm": config.reward.orm_weight}
    holdout = ("data.holdout", "data.seed")
    warmup_reads = _SAMPLING if config.warmup.source == "own" else ("seed", "precision", "format")

    def reward_model(kind: str, learns: str) -> Stage:
        has_own_start = getattr(config, kind).model_name_or_path is not None
        return Stage(
            f"train-{kind}",
            f"Train the {kind.upper()} on the {learns}",
            f"rewards.stages:train_{kind}",
            kind,
            (kind, "seed", "precision", *holdout, *(() if has_own_start else _GENERATOR)),
            ("label", *(() if has_own_start else generator)),
        )

    table = [
        Stage(
            "warmup",
            "Give the generator a supervised start (optional)",
            "stepward.warmup:warmup",
            "warmup",
            ("warmup", "model", *warmup_reads),
            (),
            ("train",),
        ),
        Stage(
            "generate",
            "Sample solutions to the training problems",
            "stepward.generate:generate",
            "solutions.jsonl",
            ("generate", *_SAMPLING),
            generator,
            ("train",),
        ),
        Stage(
            "label",
            "Label each step of the solutions",
            "rewards.stages:label",
            "labels.jsonl",
            ("label", *_SAMPLING),
            (*generator, "generate"),
            ("train",),
        ),
        reward_model("prm", "step labels"),
        reward_model("orm", "solutions' outcomes"),
        Stage(
            "evaluate",
            "Measure both reward models on held-out labels",
            "rewards.stages:evaluate",
            None,
            ("precision", *holdout),
            ("label", "train-prm", "train-orm"),
        ),
        Stage(
            "select",
            "Compare ways of picking an answer on the test problems",
            "selection.stage:select",
            "selection.jsonl",
            ("select", *_SAMPLING),
            (*generator, *(f"train-{kind}" for kind in ("prm", "orm") if kind in config.select.strategies)),
            ("test",),
        ),
        Stage(
            "ppo",
            "Improve the generator by PPO on the reward models' scores",
            "rl.stage:ppo",
            "ppo",
            ("ppo", "reward", "model", *_SAMPLING),
            (*generator, *(name for name, weight in weights.items() if weight)),
            ("train", "validation", "test"),
        ),
    ]
    return {stage.name: stage for stage in table if generator or stage.name != "warmup"}
