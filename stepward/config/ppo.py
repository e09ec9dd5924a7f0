"""Settings of PPO and of its reward."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal, get_args

from stepward.config.values import (
    INCIDENTAL,
    Count,
    NonNegative,
    Positive,
    Probability,
    Schedule,
    Whole,
    incidental,
    new_default,
)

Shaping = Literal["raw", "mean", "clip", "delta", "clip_delta", "progress", "min", "first_error"]
EstimatorWithCritic = Literal["gae"]
EstimatorWithoutCritic = Literal["group", "grpo", "step"]
AlarmName = Literal[
    "any",
    "reward_up_accuracy_down",
    "accuracy_falls",
    "collapse",
    "steps_multiply",
    "steps_repeat",
    "steps_collapse",
    "stops_early",
    "valid_proofs_fall",
    "answers_vanish",
    "kl_runaway",
    "entropy_collapse",
    "exploration_ends",
    "searches_die",
    "bare_answer_pays",
]
PROBE_PROBLEMS = 100  # on which the verdict begins
PROBE_SAMPLES = 8  # of each problem in the verdict; with fewer, many problems have no right or no wrong response


@dataclass
class RewardConfig:
    """PPO's reward. A model whose weight is 0 is never loaded."""

    prm_weight: NonNegative = 1.0
    """Weight of the shaped step scores."""
    orm_weight: NonNegative = 1.0
    """Weight of the ORM's score."""
    checker_weight: NonNegative = 0.0
    """Weight of the score from data.verifier, the verifiable reward. A built-in verifier needs gold answers."""
    teacher_weight: NonNegative = 0.0
    """On-policy distillation: weight of a token's log-prob under teacher.model_name_or_path, less the policy's."""
    prm_schedule: list[NonNegative] = field(default_factory=lambda: [1.0])
    """Factors on prm_weight, spread evenly over the run and joined by straight lines: [1, 0] fades it out."""
    orm_schedule: list[NonNegative] = field(default_factory=lambda: [1.0])
    """The same for orm_weight."""
    checker_schedule: list[NonNegative] = field(default_factory=lambda: [1.0])
    """The same for checker_weight."""
    normalize: bool = False
    """Scale the PRM, the ORM and the verifier each to a standard deviation of 1 in an update, and then weight them."""
    shaping: Shaping = "clip"
    """How step scores become rewards. "raw" pays for every step; "clip" only charges for doubtful ones."""
    clip_threshold: Probability | None = None
    """The score below which "clip" charges, or a tree rejects a step. Default: the problem's mean, or the PRM's own."""
    progress_start: Probability = 0.5
    """The score before the first step, from which "progress" counts."""
    min_temperature: Positive = 0.1
    """The lower it is, the more of the reward of "min" falls on the worst step alone."""
    step_function: str | None = None
    """Your own file.py:function, from a Solution to a reward for each of its steps."""
    outcome_function: str | None = None
    """Your own file.py:function, from a Solution to a reward for its end."""
    length_penalty: NonNegative = 0.0
    """Taken for each token of a response."""
    no_answer_penalty: NonNegative = 1.0
    """Taken from a response that ends with no final answer. Under "clip", giving up would otherwise be free."""
    truncated: Literal["no_outcome", "score"] = "no_outcome"
    """A response cut at the length limit gets no ORM or verifier reward, or is scored like any other."""

    def reward_models(self) -> tuple[str, ...]:
        """Those of "prm" and "orm" that the reward reads."""
        return tuple(kind for kind in ("prm", "orm") if getattr(self, f"{kind}_weight"))

    @property
    def judges_text(self) -> bool:
        """Whether it has a part that reads a response, beside the teacher's log-probs and the penalties."""
        return any((self.prm_weight, self.orm_weight, self.checker_weight, self.step_function, self.outcome_function))

    def clashes(self) -> Iterator[tuple[bool, str]]:
        for kind in ("prm", "orm", "checker"):
            yield not getattr(self, f"{kind}_schedule"), f"reward.{kind}_schedule is empty. [1] keeps the weight fixed."


@dataclass
class TreeConfig:
    """Tree rollouts. Each draw has ppo.num_generations sibling steps."""

    attempts: Whole = 3
    """Most draws after one prefix, before the search goes back. With 0, whole responses are merged into a tree."""
    max_tokens: Count | None = None
    """Generated tokens at which a search ends. Default: twice those of num_generations responses of full length."""
    baseline: Probability = 0.5
    """The share of its siblings' mean that is taken from a step's credit. At 0, passed steps are only imitated."""
    cache_tokens: Whole = incidental(32_768)
    """Tokens whose KV cache the policy and the PRM each keep between the draws of an update."""


@dataclass
class PPOConfig:
    """PPO, with the field names of TRL's PPOConfig and of TrainingArguments where they mean the same."""

    seed: Whole | None = None
    """Varies PPO alone, so that several runs share their reward models. Evaluation still follows the run's seed."""
    total_episodes: Count = 12_800
    """Responses to sample and learn from, rounded up to whole updates."""
    per_device_train_batch_size: Count = 16
    """Most responses in a forward pass."""
    gradient_accumulation_steps: Count = 4
    """An update samples this times per_device_train_batch_size responses in each process."""
    episodes_per_update: Count | None = None
    """Responses in an update of the whole job, on any number of processes. It replaces gradient_accumulation_steps."""
    max_tokens_per_pass: Count = incidental(2048)
    """Most tokens in a forward pass, shared beginnings counted once. Changes memory, not the result."""
    num_generations: Count = 4
    """Responses to each problem of an update. A tree draws so many steps at once, and counts as so many episodes."""
    rollouts: Literal["independent", "tree"] = "independent"
    """Sample whole responses, or grow a tree that goes on only from the steps which the PRM passes."""
    tree: TreeConfig = field(default_factory=TreeConfig)
    num_ppo_epochs: Count = 2
    """Passes over an update's responses."""
    num_mini_batches: Count = 2
    """Optimiser steps in each pass. A minibatch is this share of the update's responses, in all processes together."""
    response_length: Count | None = None
    """Most tokens in a response. Default: sampling.response_length."""
    temperature: Positive | None = None
    """Temperature of sampling and of all log-probs. Default: sampling.temperature."""
    missing_eos_penalty: NonNegative | None = 1.0
    """Taken from the reward of a response that is cut at the length limit."""
    learning_rate: Positive = 3e-6
    """Peak learning rate of the policy."""
    lr_scheduler_type: Schedule = "linear"
    """Schedule of the learning rates."""
    warmup_steps: Whole = 0
    """Updates over which the learning rates rise."""
    weight_decay: NonNegative = 0.0
    """Weight decay of the policy."""
    max_grad_norm: NonNegative = 1.0
    """Gradients are scaled down to this norm; 0 leaves them alone."""
    advantages: Literal["auto", EstimatorWithCritic, EstimatorWithoutCritic] = new_default("auto", before="gae")
    """The estimator: "gae", or with no critic "group" (RLOO), "grpo" or "step". "auto" is GAE, or a tree's own."""
    scale_rewards: Literal["auto", "group", "batch", "none"] = "auto"
    """Whose standard deviation divides GRPO's advantages. "auto" is "none" with step rewards, and else "group"."""
    loss_type: Literal["dapo", "grpo", "dr_grpo"] = "dapo"
    """Average the loss over all tokens, within each response first, or over response_length for each response."""
    filter_groups: bool = False
    """Dynamic sampling: replace each problem whose responses are all right or all wrong. It needs gold answers."""
    max_num_gen_batches: Count = 4
    """With filter_groups: most batches that are sampled for one update."""
    separate_critic: bool = False
    """Give the value head its own copy of the backbone, instead of the policy's."""
    critic_learning_rate: Positive | None = None
    """Peak learning rate of the value head and of a separate backbone. Default: learning_rate."""
    critic_warmup_steps: Whole = 0
    """Updates at the start in which only the critic learns."""
    kl_coef: NonNegative = 0.05
    """Weight of the per-token KL term against the starting model."""
    kl_target: Positive | None = None
    """Adaptive KL control: the target for the KL of a response. Default: kl_coef stays as it is."""
    kl_horizon: Count = 1000
    """With kl_target: episodes in which kl_coef may change by a fifth."""
    kl_estimator: Literal["k1", "k3"] = "k1"
    """Estimator of that KL: the log-ratio itself, or the form that is never negative."""
    cliprange: Positive = 0.2
    """How far the probability ratio may move from 1."""
    epsilon_high: Positive | None = None
    """How far it may rise, if that is to differ, as with DAPO's 0.28. Default: cliprange, or 4 for trees."""
    recompute_logprobs: bool = True
    """In bfloat16, take the old log-probs from a training pass. Where kl_coef is 0, false saves that pass."""
    vllm_importance_sampling_clip_max: Positive = 3.0
    """With vLLM: the cap on a token's importance weight, which is the policy's probability of it over vLLM's."""
    cliprange_value: Positive = 0.2
    """How far a value may move from its prediction at sampling time."""
    vf_coef: NonNegative = 0.1
    """Weight of the value loss."""
    gamma: Probability = 1.0
    """Discount."""
    lam: Probability = 0.95
    """Lambda of GAE."""
    gradient_checkpointing: bool = incidental(False)
    """Recompute all activations in the backward pass, and not just the cheap ones, to save more memory."""
    keep_activations: bool = incidental(False)
    """Recompute none of them, to save time: on a GPU, a tenth of a second or more in each pass."""
    offload_frozen: bool = incidental(False)
    """Keep the reward models and the reference in main memory while they are not in use."""
    save_steps: Count = 20
    """Updates between checkpoints. Each checkpoint is measured on the validation problems."""
    save_total_limit: Count = incidental(2)
    """Checkpoints to keep. The best and the last always stay."""
    num_sample_generations: Whole = incidental(10)
    """Times in a run that a table of responses is logged."""
    stop_on: list[AlarmName] = field(default_factory=lambda: ["collapse"], metadata={"before": []})
    """Alarms that end the run, or [any]. The others warn."""
    probe_limit: Count = new_default(400, before=100)
    """Most validation problems on which the reward is judged. Over 100 are used only while the verdict is open."""
    stop_on_verdict: bool = field(default=True, metadata=INCIDENTAL | {"before": False})
    """Do not start if the verdict is that the reward is no better than chance."""
    alarm_window: Count = 256
    """Episodes over which the alarms average."""
    kl_limit: Positive = 0.5
    """The KL of a token above which the alarm kl_runaway is raised."""

    @property
    def rollout_method(self) -> str:
        return "filtered" if self.filter_groups else self.rollouts

    @property
    def estimator(self) -> str:
        if self.advantages != "auto":
            return self.advantages
        return "siblings" if self.rollouts == "tree" else "gae"

    @property
    def upper_clip(self) -> float:
        """A tree's rare success is to count in full. At the usual clip it could grow by only a fifth in an update."""
        return self.epsilon_high or (4 if self.rollouts == "tree" else self.cliprange)

    @property
    def has_critic(self) -> bool:
        return self.estimator in get_args(EstimatorWithCritic)

    @property
    def has_kl_in_loss(self) -> bool:
        """GRPO and trees add the KL term to the loss, and the other estimators take it from the reward."""
        return self.estimator in ("grpo", "siblings")

    def searches(self, reward: RewardConfig) -> bool:
        """Whether the PRM decides which steps the sampling goes on from."""
        return self.rollouts == "tree" and self.tree.attempts > 0 and reward.prm_weight > 0

    def stops_on(self, alarm: str) -> bool:
        return alarm in self.stop_on or "any" in self.stop_on

    def local_batch_size(self, processes: int) -> int:
        """The responses that one process samples for an update."""
        if self.episodes_per_update is None:
            return self.per_device_train_batch_size * self.gradient_accumulation_steps
        return self.episodes_per_update // processes

    def batch_clashes(self, processes: int) -> Iterator[tuple[bool, str]]:
        """Each process must get whole groups of responses, and the same number for each minibatch."""
        for name in ("num_generations", "num_mini_batches"):
            size, batch = getattr(self, name), self.local_batch_size(processes)
            if self.episodes_per_update is None:
                yield (
                    batch % size != 0,
                    f"ppo.{name} is {size}, which does not divide the {batch} responses of an update "
                    "(ppo.per_device_train_batch_size times ppo.gradient_accumulation_steps). Change one of the three.",
                )
            else:
                yield (
                    self.episodes_per_update % (size * processes) != 0,
                    f"ppo.episodes_per_update is {self.episodes_per_update}. Make it a multiple of {size * processes}, "
                    f"which is ppo.{name} ({size}) times the number of processes ({processes}).",
                )

        problems = self.local_batch_size(processes) // self.num_generations
        yield (
            self.rollouts == "tree" and problems % self.num_mini_batches != 0,
            f"ppo.num_mini_batches is {self.num_mini_batches}, and a minibatch holds whole trees. Make it divide the "
            f"{problems} problems that a process has in an update.",
        )

    def reward_clashes(self, reward: RewardConfig, has_step_function: bool) -> Iterator[tuple[bool, str]]:
        yield (
            self.rollouts == "tree" and has_step_function,
            "Tree rollouts cannot add reward.step_function to a step. Give a function that scores steps from 0 to 1 as "
            "prm.trained instead.",
        )
        yield (
            self.rollouts == "tree" and reward.normalize,
            "Tree rollouts scale each part of the reward by its own successes. Set reward.normalize to false.",
        )

    def clashes(self) -> Iterator[tuple[bool, str]]:
        yield from self.batch_clashes(processes=1)
        for key, needed in {"advantages": "auto", "loss_type": "dapo", "filter_groups": False}.items():
            yield (
                self.rollouts == "tree" and getattr(self, key) != needed,
                f"ppo.{key} is {getattr(self, key)}, which takes responses for independent samples, and trees would "
                f"bias it. Set it to {str(needed).lower()}.",
            )
        yield (
            self.keep_activations and self.gradient_checkpointing,
            "ppo.keep_activations and ppo.gradient_checkpointing ask for opposite things. Set one to false.",
        )
        estimator = 'ppo.rollouts is "tree"' if self.rollouts == "tree" else f'ppo.advantages is "{self.estimator}"'
        yield (
            not self.has_critic and self.num_generations < 2,
            f"{estimator}, which compares responses to one problem. Set ppo.num_generations to 2 or more.",
        )
        yield (
            not self.has_critic and self.separate_critic,
            f"{estimator}, which has no critic. Set ppo.separate_critic to false.",
        )
        yield (
            self.filter_groups and self.num_generations < 2,
            "ppo.filter_groups compares the responses to one problem. Set ppo.num_generations to 2 or more.",
        )
        yield (
            self.scale_rewards in ("batch", "none") and self.advantages != "grpo",  # stored configs may say "group"
            f'{estimator}, which is whitened and does not read ppo.scale_rewards. Set ppo.advantages to "grpo".',
        )
        yield (
            self.kl_target is not None and not self.kl_coef,
            "ppo.kl_target steers ppo.kl_coef by factors, so that must start above 0. Set it, or remove the target.",
        )
