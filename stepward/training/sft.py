"""The `warmup` stage: supervised fine-tuning (SFT) of the generator, on worked solutions or its own right ones."""

import logging
import math
import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from datasets import Dataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase, set_seed
from trl import SFTConfig, SFTTrainer

from stepward.config import FormatConfig
from stepward.errors import InputError
from stepward.generation.advice import sampling_advice
from stepward.generation.prompts import encode_prompt
from stepward.models.engine.packing import Tokens
from stepward.models.loading import load_model, load_tokenizer, peft_config, training_dtype
from stepward.models.scratch import scratch_model, scratch_tokenizer
from stepward.models.trainable import restrict_training
from stepward.records import Problem
from stepward.run import Run
from stepward.runtime.zero import deepspeed_config_exposed
from stepward.training.common import without_data_parallel
from stepward.training.supervised import SupervisedTrainer, supervised_arguments
from stepward.verifiers.base import GoldVerifier
from stepward.verifiers.maths import extract_answer

logger = logging.getLogger(__name__)


class _WarmupTrainer(SupervisedTrainer, SFTTrainer):
    """TRL's trainer, with our checkpoints."""


def warmup(run: Run) -> dict[str, Any]:
    config = run.config
    set_seed(run.seed("warmup"))
    model, tokenizer = _starting_model(run)
    pairs = _self_sampled(run, model, tokenizer) if config.warmup.source == "own" else _worked(run, tokenizer)
    rows = [
        {"input_ids": [*prompt, *response], "labels": [*[-100] * len(prompt), *response]} for prompt, response in pairs
    ]
    if not rows and config.warmup.source == "worked" and config.warmup.max_worked_steps:
        raise InputError("No worked solution is short enough for SFT. Raise warmup.max_worked_steps.")
    if not rows:
        raise InputError(
            "The generator solved no training problem, so it has no data for SFT. Raise "
            'warmup.num_samples, add format.examples, or set warmup.source to "worked".'
        )
    arguments = supervised_arguments(config.warmup, run, "warmup")
    is_pretrained = config.model.model_name_or_path is not None
    trainer = _WarmupTrainer(
        model,
        without_data_parallel(SFTConfig(**arguments, max_length=None, dataset_kwargs={"skip_prepare_dataset": True})),
        train_dataset=Dataset.from_list(rows),
        processing_class=tokenizer,
        peft_config=restrict_training(model, peft_config(config.model)) if is_pretrained else None,
    )
    with deepspeed_config_exposed(trainer.accelerator.state.deepspeed_plugin):
        result = trainer.fit("warmup")
    with trainer.gathered_parameters():
        model = trainer.merged(run.dtype)  # so that PPO's reference, its own adapter switched off, is the SFT model
        if trainer.is_world_process_zero():
            model.config.use_cache = True
            model.save_pretrained(run.output("warmup"))
            tokenizer.save_pretrained(run.output("warmup"))
    trainer.close()
    return {"warmup": {"examples": len(rows), **result}}


def _starting_model(run: Run) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    settings = run.config.model
    if (name := settings.model_name_or_path) is None:
        tokenizer = scratch_tokenizer()
        return scratch_model(settings.scratch, tokenizer), tokenizer
    model = load_model(name, training_dtype(settings, run.dtype), settings.model_revision)
    return model, load_tokenizer(name, settings.model_revision)


def _worked(run: Run, tokenizer: PreTrainedTokenizerBase) -> Iterable[tuple[Tokens, Tokens]]:
    prompt_format, rng = run.config.format, random.Random(run.seed("direct"))
    most = run.config.warmup.max_worked_steps or math.inf
    for problem in _worked_problems(run):
        if problem.solution and len(problem.worked_steps) <= most:
            text = prompt_format.step_separator.join(_worked_lines(problem))
            prompt, response = _example(problem, text, tokenizer, prompt_format)
            yield prompt, response
            answer_line = _worked_lines(problem)[-1]
            if rng.random() < run.config.warmup.direct_share and answer_line.startswith(prompt_format.direct_start):
                # The start counts as prompt, so the generator does not learn to skip the steps unasked.
                start, rest = (
                    tokenizer.encode(part, add_special_tokens=False)
                    for part in (prompt_format.direct_start, answer_line.removeprefix(prompt_format.direct_start))
                )
                yield (*prompt, *start), (*rest, tokenizer.eos_token_id)


def _worked_problems(run: Run) -> Sequence[Problem]:
    """A solution that a user's verifier passes gets no answer line: its gold column may hold tests, or a target."""
    if isinstance(run.verifier, GoldVerifier):
        return run.problems.train
    worked = [problem for problem in run.problems.train if problem.solution]
    as_given = run.verifier.grade(worked, [str(problem.solution) for problem in worked])
    shown = [replace(p, answer=None) if grade.is_correct else p for p, grade in zip(worked, as_given, strict=True)]
    grades = run.verifier.grade(worked, [run.config.format.step_separator.join(_worked_lines(p)) for p in shown])
    if failed := [problem.id for problem, grade in zip(worked, grades, strict=True) if not grade.is_correct]:
        message = "warmup: the verifier fails %d of the %d worked solutions, first that of problem %s."
        logger.warning(message, len(failed), len(worked), failed[0])
    return shown


def _worked_lines(problem: Problem) -> list[str]:
    lines = problem.worked_steps
    has_answer_line = lines[-1].startswith("Answer:") and extract_answer(lines[-1]) is not None
    return lines if has_answer_line or problem.answer is None else [*lines, f"Answer: {problem.answer}"]


def _self_sampled(
    run: Run, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
) -> Iterable[tuple[Tokens, Tokens]]:
    """The distinct samples that end and are right. Against a gold answer, a bare answer is not enough."""
    problems = [problem for problem in run.problems.train if run.verifier.can_judge(problem)]
    groups = run.as_generator(model, tokenizer).solve(
        problems, run.config.warmup.num_samples, run.decoding, run.seed("warmup"), "warmup: sampling"
    )
    solutions = [sampled.solution for group in groups for sampled in group]
    if advice := sampling_advice(solutions, run.config.sampling.response_length):
        logger.warning("warmup: %s", advice)
    pairs = ((problem, sampled.solution) for problem, group in zip(problems, groups, strict=True) for sampled in group)
    fewest_steps = 2 if isinstance(run.verifier, GoldVerifier) else 1
    kept = dict.fromkeys(
        (p, s.text) for p, s in pairs if s.is_correct and not s.truncated and len(s.steps) >= fewest_steps
    )
    return (_example(problem, text, tokenizer, run.config.format) for problem, text in kept)


def _example(
    problem: Problem, text: str, tokenizer: PreTrainedTokenizerBase, prompt_format: FormatConfig
) -> tuple[Tokens, Tokens]:
    response = (*tokenizer.encode(text, add_special_tokens=False), tokenizer.eos_token_id)
    return encode_prompt(problem.question, tokenizer, prompt_format, problem.messages), response
