"""Settings of the reward models and of their evaluation."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from stepward.config.models import ModelSettings, SupervisedConfig
from stepward.config.values import Count, NonNegative, Positive, Probability

ConventionName = Literal["auto", "qwen", "skywork", "math_shepherd", "rlhflow", "trl"]
QUESTION = "{question}"


@dataclass
class RewardModelConfig(SupervisedConfig, ModelSettings):
    """A reward model and its training."""

    section: ClassVar[str] = "orm"

    per_device_train_batch_size: Count = 8
    """Real solutions in a forward pass. Their synthetic negatives are added to the batch."""
    batch_by_problem: bool = False
    """Keep a problem's solutions in one batch, which reads its question once. The batch size then counts problems."""
    trained: str | None = None
    """A finished model, by folder or Hub name, so that none is trained. A PRM may be "exact" or file.py:function."""
    max_length: Count | None = None
    """Most tokens of a question with its solution. Default: the model's context length."""
    template: str = QUESTION
    """The text before the steps, with {question} where the question goes."""
    separator: str = "\n"
    """The text that closes each step, where its score is read. Also that of a PRM which TRL trained."""
    hard_labels: bool = False
    """Learn each label as 0 or 1, and not as a probability. A rollout label is 1 if any rollout succeeded."""
    class_weights: bool = False
    """Give the right and the wrong labels the same weight in all, however rare one class is."""
    made_weight: NonNegative = 2.0
    """Cap on the total weight of synthetic negatives, as a multiple of the real wrong labels'; 0 leaves them out."""
    validation_share: Probability = 0.1
    """Share of the training problems that choose the checkpoint, the calibration and the threshold instead."""
    validation_limit: Count = 300
    """Most validation problems."""
    eval_steps: Positive = 0.2
    """Steps between two checkpoints that are validated; below 1, a share of all steps."""
    threshold: Probability | None = None
    """The score from which a step or solution passes. Default: that of the best balanced accuracy in validation."""

    def __post_init__(self) -> None:
        self.separator = self.separator.replace("\\n", "\n")  # a shell passes \n as two characters

    def clashes(self) -> Iterator[tuple[bool, str]]:
        yield not self.separator, f'{self.section}.separator is empty. Use "\\n" for a step a line.'
        yield (
            self.template.count(QUESTION) != 1,
            f"{self.section}.template is {self.template!r}. Put {QUESTION} in it once, where the question goes.",
        )
        yield (
            self.validation_share == 1,
            f"{self.section}.validation_share is 1, which leaves nothing to train on. Lower it.",
        )


def is_judge(name: str | None) -> bool:
    """Whether a PRM's name is that of a program: "exact", or file.py:function. No model's name ends like that."""
    return name is not None and (name == "exact" or (":" in name and name.rpartition(":")[2].isidentifier()))


@dataclass
class PRMConfig(RewardModelConfig):
    """The process reward model and its training."""

    section: ClassVar[str] = "prm"

    context: bool = True
    """Read each step after the question and the earlier steps. Off, it is read alone, as in the reference study."""
    convention: ConventionName = "auto"
    """How the published PRM in prm.trained is read. The default, "auto", knows the published models' names."""
    trust_remote_code: bool = False
    """Run the Python files of prm.trained, if transformers lacks its architecture or its tokenizer."""


@dataclass
class EvaluateConfig:
    """What the reward models are measured on, beside the run's held-out labels."""

    models: list[Literal["prm", "orm"]] = field(default_factory=lambda: ["prm", "orm"])
    """The models to measure."""
    files: list[str] = field(default_factory=list)
    """Label files, such as ProcessBench's."""
    foreign_steps: str | None = None
    """A label or problem file of another data set, whose steps the probe puts into solutions."""
    probe_limit: Count = 1000
    """Most solutions that get each kind of bad step in the probe."""
