"""Settings of the step labels."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from stepward.config.values import Count, NonNegative, Probability, Whole, new_default


@dataclass
class LabelConfig:
    """Step labels, and the synthetic negatives that join them."""

    labeller: Literal["exact", "rollout", "outcome", "branch", "arithmetic", "teacher", "consensus", "file"] = "rollout"
    """Use "exact" for chains, logic or exact_function. "rollout", "outcome" and "branch" need gold answers."""
    exact_function: str | None = None
    """Your own exact labeller, as file.py:function or module:function: (problem, steps) -> a label for each step."""
    consensus: list[Literal["exact", "rollout", "arithmetic", "teacher"]] = field(
        default_factory=lambda: ["rollout", "teacher"]
    )
    """With the labeller "consensus": those who must agree on a label."""
    file: str | None = None
    """With the labeller "file": the labels to read, from a file, a folder or a Hub data set."""
    alternatives: bool = True
    """Also learn from the rated steps that a PRM800K row did not choose."""
    reference: str | None = None
    """People's labels, on whose solutions the labeller is also run, to measure its agreement with them."""
    reference_limit: Count | None = 200
    """Most solutions of label.reference to label, drawn at random."""
    rollout: Literal["soft", "hard", "search"] = new_default("search", before="soft")
    """A rollout label: the share that succeed, whether any does, or a binary search for the first error, for PPO."""
    num_rollouts: Whole = 4
    """Continuations sampled from each step. With 0, a wrong solution has a label on its last step alone."""
    check_equations: bool = False
    """Label a step with a plainly false equation 0, in the usual arithmetic. "exact" and "file" ignore it."""
    siblings: Whole = 0
    """With "exact": also grow a tree for each problem, with so many steps in a draw, and label all of its steps."""
    off_topic: NonNegative = 0.8
    """Synthetic negatives per solution that end in a step from another problem."""
    changed_number: NonNegative = new_default(0.5, before=0.15)
    """Synthetic negatives per solution that end in its own step with a number changed."""
    repeated: NonNegative = 0.25
    """Synthetic negatives per solution that end in an earlier step, said again."""
    empty: NonNegative = 0.05
    """Synthetic negatives per solution that end in a phrase with no content."""
    early_answer: NonNegative = new_default(0.5, before=0.0)
    """Synthetic negatives per solution that answer, or end a proof, before the work is done."""
    wrong_operation: NonNegative = new_default(0.3, before=0.0)
    """Synthetic negatives per solution that exchange an operation of a right one, and work through to the answer."""
    bare_answers: Probability = 0.1
    """Share of solutions that also give a synthetic negative: their answer with no steps before it."""
    check_negatives: bool = True
    """Let the exact and the arithmetic labeller confirm that a synthetic negative is wrong, where they can judge it."""
    changed_word: NonNegative = 0.0
    """Synthetic negatives per solution that end in its own step, with a word exchanged for another of the question."""
    negated: NonNegative = 0.0
    """Synthetic negatives per solution that end in its own step, with "not" added or removed, or "true" for "false"."""
    reject_detours: bool = False
    """With "exact" on logic: a true step that is off the shortest proof is wrong, and labels end at the first error."""

    def labellers(self) -> tuple[str, ...]:
        """Every labeller that these settings call."""
        return (self.labeller, *(self.consensus if self.labeller == "consensus" else ()))

    @property
    def samples(self) -> bool:
        """Whether the stage needs the generator."""
        return "rollout" in self.labellers() or self.siblings > 0

    def clashes(self) -> Iterator[tuple[bool, str]]:
        is_read = self.labeller == "file"
        yield is_read and not self.file, 'label.labeller is "file", but there is no label.file. Name the labels.'
        yield (
            bool(self.file) and not is_read,
            f'label.file is set, but label.labeller is "{self.labeller}", which would not read it. '
            'Set label.labeller to "file", or label.file to null.',
        )
        yield (
            is_read and self.reference is not None,
            'label.labeller "file" cannot label the solutions of label.reference. Remove label.reference; '
            "evaluate.files measures the PRM on such a file.",
        )
        yield (
            self.reject_detours and "exact" not in self.labellers(),
            f'label.reject_detours needs exact labels, but label.labeller is "{self.labeller}". Set it to false.',
        )
        yield (
            self.siblings > 0 and self.labeller != "exact",
            f'label.siblings needs exact labels, but label.labeller is "{self.labeller}". Set it to 0.',
        )
        yield (
            self.labeller == "consensus" and not 2 <= len(self.consensus) == len(set(self.consensus)),
            f"label.consensus is {self.consensus}. Name two or more different labellers, such as [rollout, teacher].",
        )
