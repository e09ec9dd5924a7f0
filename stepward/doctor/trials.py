"""Each stage scaled down to a few full batches of the longest problems, and the work of the real stage beside it.

A trial keeps every setting that decides the peak of memory, and cuts those that only repeat work.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import cycle, islice
from math import ceil, lcm
from typing import Any

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from rewards.negatives.synthetic import synthetic_negatives
from rl.rollouts.schedule import BatchSchedule
from selection.searches import beam_budgets
from stepward.config import Config, SupervisedConfig
from stepward.config.ppo import PROBE_PROBLEMS, PROBE_SAMPLES
from stepward.data.readers import read_labels
from stepward.data.splits import Splits
from stepward.doctor.dummy_solutions import STEPS, dummy_solution
from stepward.doctor.workload import Calls, Workload
from stepward.generation.generator import SamplingBackend, Task, TextResponse
from stepward.models.engine.sampling import Decoding
from stepward.records import LabelledSolution, Problem, Solution
from stepward.run import Run
from stepward.runtime.devices import tokens_per_pass
from stepward.verifiers import Verifier

_TRAINING_STEPS = 3  # the first has no optimiser state yet
_VALIDATION_PROBLEMS = 5  # with a right and a wrong solution each, the fewest that validate a reward model


@dataclass(frozen=True)
class Trial:
    problems: Sequence[Problem]
    settings: Mapping[str, Any]  # that differ from the real run's
    calls: list[Calls]  # of the real stage
    files: Mapping[str, Sequence[Solution]] = field(default_factory=dict)  # that earlier stages would have written
    test: Sequence[Problem] = ()  # by default the same problems
    rows: float = 0  # solutions that the real stage writes
    checkpoints: int = 0  # that the real stage has on the disk at once


@dataclass(frozen=True, kw_only=True)
class TrialRun(Run):
    real: Run
    trial: Trial

    @cached_property
    def problems(self) -> Splits:
        if self.config.label.labeller == "file" and not self.trial.problems:
            return self.real.problems
        train = tuple(self.trial.problems)
        return Splits(train, train[:1], tuple(self.trial.test) or train)

    @cached_property
    def verifier(self) -> Verifier:
        return self.real.verifier

    def as_generator(self, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase) -> SamplingBackend:
        generator = super().as_generator(model, tokenizer)
        return _AlwaysRight(generator, tokenizer, self.config) if self.config.warmup.source == "own" else generator


class _AlwaysRight:
    """Samples, and then gives right solutions of full length instead, since SFT would keep none of a random model's."""

    def __init__(self, backend: SamplingBackend, tokenizer: PreTrainedTokenizerBase, config: Config) -> None:
        self.backend, self.prompt_format, self.verifier = backend, backend.prompt_format, backend.verifier
        self.tokenizer, self.length = tokenizer, config.sampling.response_length

    def solve(
        self, tasks: Sequence[Task | Problem], n: int, decoding: Decoding, seed: int, desc: str | None = None
    ) -> list[list[TextResponse]]:
        def response(problem: Problem, index: int) -> TextResponse:
            separator = self.prompt_format.step_separator
            solution = dummy_solution(problem, self.tokenizer, separator, self.length, 2 * index)
            return TextResponse(solution, self.length, paused=False)

        self.backend.solve(tasks, n, decoding, seed, desc)
        return [[response(Task.of(task).problem, index) for index in range(n)] for task in tasks]


def _warmup(load: Workload) -> Trial:
    settings, train = load.run.config.warmup, load.run.problems.train
    small, batch = _few_steps(load, "warmup")
    if settings.source == "own":
        samples = len(train) * settings.num_samples
        problems = load.longest(max(_batch_problems(load, settings.num_samples), ceil(batch / settings.num_samples)))
        calls = [load.share("sampling", samples), *_training(load, settings, samples)]
        return Trial(problems, small, calls, rows=samples, checkpoints=2)
    worked = sorted((p for p in train if p.solution), key=lambda p: -len(p.question + str(p.solution)))
    calls = _training(load, settings, len(worked) * (1 + settings.direct_share))
    return Trial(list(islice(cycle(worked), batch)), small | {"warmup.direct_share": 0}, calls, checkpoints=2)


def _generate(load: Workload) -> Trial:
    problems = load.longest(min(load.solved_problems, _batch_problems(load, load.run.config.generate.num_samples)))
    return Trial(problems, {"generate.split": "train"}, [load.share("sampling", load.solutions)], rows=load.solutions)


def _label(load: Workload) -> Trial:
    config, rows = load.run.config, load.labelled_solutions * (1 + load.negatives)
    if load.file_solutions:
        return Trial((), {}, [], rows=rows)
    # A served teacher may cost money, so two solutions are labelled, with as many rollouts as fill a batch.
    problems, has_teacher = load.longest(2), "teacher" in config.label.labellers()
    solutions = [_dummy(load, problem, at, STEPS if has_teacher else 2) for at, problem in enumerate(problems)]
    prefixes, real = sum(len(solution.steps) - 1 for solution in solutions), load.solutions
    real += (config.label.reference_limit or 0) if config.label.reference else 0
    rollouts = ceil(min(_sampling_batch(load) * load.processes, real * load.rollouts) / prefixes)
    teacher = load.share("teacher", real)
    searched = load.solved_problems * config.label.siblings * STEPS  # each a single step, as in the trial
    if config.teacher.model is not None:  # the first process makes all calls, many at once
        teacher = Calls("teacher", len(solutions), ceil(real / config.teacher.concurrency))
    return Trial(
        problems,
        {"label.rollout": "soft", "label.num_rollouts": rollouts, "label.reference": None},
        [load.share("sampling", real * load.rollouts + searched), teacher],
        {"solutions.jsonl": solutions},
        rows=rows,
    )


def _reward_model(kind: str, load: Workload) -> Trial:
    config, settings = load.run.config, getattr(load.run.config, kind)
    small, batch = _few_steps(load, kind)
    each = load.labelled_solutions / load.solved_problems
    labels = _labels(load, 2 * batch + 2 * _VALIDATION_PROBLEMS, ceil(each) if settings.batch_by_problem else 2)
    small |= {"data.holdout": 1e-6, f"{kind}.eval_steps": _TRAINING_STEPS - 1}
    if settings.validation_share:
        small |= {f"{kind}.validation_share": 0.5, f"{kind}.validation_limit": _VALIDATION_PROBLEMS}

    problems = load.solved_problems * (1 - config.data.holdout)
    validation = min(problems * settings.validation_share, settings.validation_limit)
    examples = (problems - validation) * (1 if settings.batch_by_problem else each)
    validations = ceil(
        load.steps(settings, examples) / settings.eval_steps if settings.eval_steps >= 1 else 1 / settings.eval_steps
    )
    scoring = load.scoring(kind, validation * each * (1 + load.negatives / 2), load.labelled_length, validations)
    calls = [*_training(load, settings, examples), scoring]
    return Trial(load.longest(2), small, calls, {"labels.jsonl": labels}, checkpoints=2)


def _evaluate(load: Workload) -> Trial:
    config, length = load.run.config, load.labelled_length
    labels = _labels(load, 2 * ceil(tokens_per_pass() * load.processes / (load.question_length + length) / 2), 2, "+")
    # A synthetic negative, and each of the PRM's three probes, ends at half of a solution on average.
    held_out = load.labelled_solutions * config.data.holdout
    calls = []
    for kind in config.networks(config.evaluate.models):
        for real in [held_out, *(len(read_labels(name)) for name in config.evaluate.files)]:
            probes = 3 * min(real, config.evaluate.probe_limit) if kind == "prm" else 0
            calls.append(load.scoring(kind, real + probes / 2, length))
        calls.append(load.scoring(kind, held_out * load.negatives / 2, length))
    settings = {"data.holdout": 0.5, "evaluate.files": [], "evaluate.probe_limit": 1}
    return Trial(load.longest(2), settings, calls, {"labels.jsonl": labels})


def _select(load: Workload) -> Trial:
    config, splits = load.run.config.select, load.run.problems
    asked = len(getattr(splits, config.split)[: config.num_problems])
    problems = load.longest(min(asked, _batch_problems(load, config.num_samples)))
    if config.needs_validation() and config.split != "validation":
        asked += len(splits.validation[: config.num_problems])

    # For a problem, in whole responses. A search has the PRM read each prefix, which is half a response on average.
    trees = len({"beam", "dvts", "mcts"} & set(config.strategies))
    searched = trees * sum(beam_budgets(config))
    rounds = config.revisions
    critic, direct = (name in config.strategies for name in ("critic", "direct"))
    sampled = config.num_samples + searched + critic * (1 + rounds / 2) + direct / STEPS
    read = {"prm": config.num_samples + searched * STEPS / 2 + critic * (1 + rounds), "orm": config.num_samples}
    calls = [load.share("sampling", asked * sampled)]
    calls += [load.scoring(kind, asked * read[kind]) for kind in config.reward_models()]
    small: dict[str, Any] = {"select.critic_rounds": 1, "select.beam.curve": False, "select.beam.max_steps": 2}
    small |= {"select.split": "test"} if config.split == "all" else {}
    return Trial(problems, small, calls, rows=asked * (config.num_samples + searched))


def _ppo(load: Workload) -> Trial:
    config, ppo, splits = load.run.config, load.run.config.ppo, load.run.problems
    schedule, local = BatchSchedule(ppo, splits.train, load.processes, seed=0), ppo.local_batch_size(load.processes)
    # A second pass meets the first one's gradients, and further passes only repeat it.
    minibatch = min(local // ppo.num_mini_batches, 2 * ppo.per_device_train_batch_size)
    episodes = lcm(minibatch, ppo.num_generations)
    minibatch = episodes if ppo.rollouts == "tree" else minibatch  # which holds whole trees
    is_searched = ppo.searches(config.reward)
    first_differs = bool(ppo.has_critic and ppo.critic_warmup_steps)
    small: dict[str, Any] = {
        "ppo.episodes_per_update": episodes * load.processes,
        "ppo.total_episodes": episodes * load.processes * (1 + first_differs),
        "ppo.num_mini_batches": episodes // minibatch,
        "ppo.num_ppo_epochs": 2 if episodes == minibatch else 1,  # the first step has no optimiser state yet
        "ppo.critic_warmup_steps": min(1, ppo.critic_warmup_steps),
        "ppo.learning_rate": 1e-9,  # so that the policy goes on writing to the limit
        "ppo.max_num_gen_batches": 1,
        "ppo.alarm_window": 2**31,
        "ppo.stop_on": [],
        "ppo.stop_on_verdict": False,
        "reward.truncated": "score",
        "reward.clip_threshold": 0.0 if is_searched else config.reward.clip_threshold,  # so that no search dies early
    }

    scorers = ("orm",) if is_searched else ("prm", "orm")
    updates, saves = schedule.updates, ceil(schedule.updates / ppo.save_steps)
    tests = sum(map(len, {splits.test, *splits.more_tests.values()}))  # data.more_tests may name data.test again
    calls = [
        Calls(
            "searching" if is_searched else "sampling",
            local,
            updates * (ppo.max_num_gen_batches if ppo.filter_groups else 1),
        ),
        *(load.scoring(kind, schedule.batch_size, ppo.response_length, updates) for kind in scorers),
        Calls("syncing", 1, updates + saves),
        Calls("predicting", local, updates),
        Calls("step", 1, updates * ppo.num_ppo_epochs * local / minibatch),
        Calls("checkpoint", 1, saves),
        load.share("sampling", len(splits.validation), saves + 1),
        load.share("sampling", 2 * 3 * tests),  # sampled and greedy
        load.share(
            "sampling", min(len(splits.validation), ppo.probe_limit, PROBE_PROBLEMS) * PROBE_SAMPLES + ppo.alarm_window
        ),
    ]
    return Trial(
        load.longest(episodes * load.processes // ppo.num_generations),
        small,
        calls,
        test=load.longest(max(1, min(len(splits.test), config.sampling.batch_size * load.processes // 2))),
        rows=6 * len(splits.test),
        checkpoints=min(saves, max(2, ppo.save_total_limit) + 1),
    )


def _sampling_batch(load: Workload) -> int:
    config = load.run.config
    return config.sampling.batch_size if config.server.base_url is None else config.server.concurrency


def _batch_problems(load: Workload, samples: int) -> int:
    """How many problems fill a sampling batch in every process."""
    return max(1, _sampling_batch(load) // samples) * load.processes


def _few_steps(load: Workload, section: str) -> tuple[dict[str, Any], int]:
    """The settings of a short supervised training, and the examples of one of its steps."""
    settings = getattr(load.run.config, section)
    passes = min(2, settings.gradient_accumulation_steps)
    small = {"max_steps": _TRAINING_STEPS, "save_steps": _TRAINING_STEPS, "gradient_accumulation_steps": passes}
    batch = settings.per_device_train_batch_size * passes * load.processes
    return {f"{section}.{name}": value for name, value in small.items()}, batch


def _training(load: Workload, settings: SupervisedConfig, examples: float) -> list[Calls]:
    steps = load.steps(settings, examples)
    saves = ceil(steps / settings.save_steps)
    return [Calls("step", settings.gradient_accumulation_steps, steps), Calls("checkpoint", 1, saves)]


def _dummy(load: Workload, problem: Problem, index: int, steps: int = STEPS) -> Solution:
    separator = load.run.config.format.step_separator
    return dummy_solution(problem, load.tokenizer, separator, load.labelled_length, index, steps)


def _labels(load: Workload, problems: int, each: int, mark: str = "") -> list[LabelledSolution]:
    """Solutions to the longest question, with their negatives. A number before it keeps them from sharing a prefix."""
    longest, labelled = load.by_length[0], []
    for number in range(problems):
        problem = replace(longest, id=str(number), question=f"{number}{mark} {longest.question}")
        for solution in (_dummy(load, problem, number + index) for index in range(each)):
            outcome = float(bool(solution.is_correct))
            labelled.append(solution.labelled([*[1.0] * (len(solution.steps) - 1), outcome], outcome, "outcome"))
    return labelled + synthetic_negatives(labelled, replace(load.run.config.label, check_negatives=False), seed=0)


TRIALS: dict[str, Callable[[Workload], Trial]] = {
    "warmup": _warmup,
    "generate": _generate,
    "label": _label,
    "train-prm": partial(_reward_model, "prm"),
    "train-orm": partial(_reward_model, "orm"),
    "evaluate": _evaluate,
    "select": _select,
    "ppo": _ppo,
    "select-ppo": _select,
}
