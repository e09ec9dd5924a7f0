"""The `train-prm` and `train-orm` stages."""

import logging
from dataclasses import asdict, replace
from typing import Any

from peft import get_peft_model
from torch import nn
from transformers import AutoModelForTokenClassification, TrainingArguments, set_seed

from rewards.label_splits import Labelled, fingerprints, read_split_labels, split_validation
from rewards.models import ORM, PRM, RewardModel
from rewards.scoring_config import DEFAULT_THRESHOLD, Calibration, ScoringConfig
from rewards.training.examples import ExampleGroup, example_groups, is_trained_on, targets_of, verdicts_of
from rewards.training.loss import LossWeights
from rewards.training.trainer import RewardModelTrainer
from rewards.training.validation import MIN_LABELS_PER_CLASS, BestCheckpoint, can_validate
from stepward.config.reward_models import RewardModelConfig
from stepward.errors import InputError
from stepward.generation.advice import sampling_advice
from stepward.models.loading import load_model, load_tokenizer, peft_config, training_dtype
from stepward.models.trainable import restrict_training
from stepward.run import Run
from stepward.training.common import without_data_parallel
from stepward.training.supervised import supervised_arguments

logger = logging.getLogger(__name__)

_NO_LABELS = {
    "prm": "Choose a label.labeller that can judge these problems",
    "orm": "Give the problems gold answers, or do without an ORM: run the other stages one by one, with "
    "evaluate.models [prm] and reward.orm_weight 0",
}


def train_prm(run: Run) -> dict[str, Any]:
    return _train(run, PRM, run.config.prm, run.config.prm.context)


def train_orm(run: Run) -> dict[str, Any]:
    return _train(run, ORM, run.config.orm)


def _train(run: Run, kind: type[RewardModel], config: RewardModelConfig, context: bool = True) -> dict[str, Any]:
    stage, folder = f"train-{kind.kind}", run.output(kind.kind)
    solutions = [s for s in read_split_labels(run)[0] if is_trained_on(s, config.made_weight, context)]
    set_seed(run.seed(stage))
    scoring = ScoringConfig(
        template=config.template, separator=config.separator, context=context, hard_labels=config.hard_labels
    )
    model = _untrained(run, kind, config, scoring)
    advice = sampling_advice([s for s in solutions if s.made is None], run.config.sampling.response_length)
    training, validation, too_long = _split_groups(model, solutions, config, run.config.data.seed, advice)
    weights = LossWeights.of(training, config.class_weights, config.made_weight)

    tuned = _with_adapter(model.model, config)
    values = supervised_arguments(config, run, stage)
    arguments = TrainingArguments(**values, data_seed=run.seed("reward models"), remove_unused_columns=False)
    trainer = RewardModelTrainer(model, tuned, without_data_parallel(arguments), training, weights)
    best_checkpoint = BestCheckpoint(model, validation, config.eval_steps, run.dtype, weights.bias, config.threshold)
    if can_validate(validation):
        trainer.keep_best(best_checkpoint)
    elif config.validation_share:
        message = "%s: validation has fewer than %d labels of a class, so the last checkpoint is kept, uncalibrated."
        logger.warning(message, stage, MIN_LABELS_PER_CLASS)
    result = trainer.fit(stage)

    if best := best_checkpoint.best:
        model.scoring = replace(scoring, calibration=best.calibration, threshold=best.threshold)
    else:
        threshold = DEFAULT_THRESHOLD if config.threshold is None else config.threshold
        model.scoring = replace(scoring, calibration=Calibration(shift=-weights.bias), threshold=threshold)
    with trainer.gathered_parameters():
        model.model, model.seen = trainer.merged(), fingerprints(solutions)
        if trainer.is_world_process_zero():
            model.save(folder)
    trainer.close()
    counts = {"examples": len(training), "made": len(targets_of(training, synthetic=True)), "too_long": too_long}
    chosen = {"best_step": best.step if best else None, "threshold": model.threshold}
    return {
        f"train_{kind.kind}": {**counts, **result, **chosen, "validation": list(map(asdict, best_checkpoint.history))}
    }


def _untrained(run: Run, kind: type[RewardModel], config: RewardModelConfig, scoring: ScoringConfig) -> RewardModel:
    start = config.model_name_or_path
    name, revision = (start, config.model_revision) if start else run.generator_source
    dtype = training_dtype(config, run.dtype)
    network = load_model(name, dtype, revision, AutoModelForTokenClassification, num_labels=2, classifier_dropout=0.0)
    return kind(network, load_tokenizer(name, revision), config.max_length, scoring)


def _with_adapter(network: nn.Module, config: RewardModelConfig) -> Any:
    adapter = restrict_training(network, peft_config(config, "TOKEN_CLS"))
    tuned = get_peft_model(network, adapter) if adapter else network
    for weight in tuned.parameters():
        if weight.requires_grad:  # beside an adapter, the head has come in the backbone's precision
            weight.data = weight.data.float()
    return tuned


def _split_groups(
    model: RewardModel, solutions: Labelled, config: RewardModelConfig, seed: int, advice: str | None
) -> tuple[list[ExampleGroup], list[ExampleGroup], int]:
    """The training groups, the validation groups, and the number of solutions that were too long."""
    parts = split_validation(solutions, config.validation_share, config.validation_limit, seed)
    groups = (example_groups(model, part, config.batch_by_problem) for part in parts)
    (training, long_training), (validation, long_validation) = groups
    if len(set(targets_of(training))) < 2 or not can_validate(validation):  # they do more good in training
        training, validation = training + validation, []
    too_long = long_training + long_validation
    _require_two_classes(model.kind, training, too_long, advice)
    return training, validation, too_long


def _require_two_classes(kind: str, groups: list[ExampleGroup], too_long: int, advice: str | None) -> None:
    """Synthetic negatives do not count: a model that knows only those would pass every real error."""
    targets = set(targets_of(groups))
    if len(targets) > 1:  # soft labels teach by their differences, even if all are below a half
        return
    found = f"every real label is {min(targets):g}" if targets else "no solution has a label and fits"
    if not targets:
        remedy = _NO_LABELS[kind]
    elif all(verdicts_of(groups)):
        remedy = "Raise generate.num_samples or sampling.temperature, or add harder problems"
    else:
        remedy = "Raise generate.num_samples, or use a stronger generator or easier problems"
    longer = f" Raise {kind}.max_length too: {too_long} solutions are longer." if too_long else ""
    raise InputError(f"The {kind.upper()} has nothing to learn: {found}. {advice or remedy + '.'}{longer}")
