"""The `train-prm`, `train-orm` and `evaluate` stages."""

from typing import Any

from peft import get_peft_model
from transformers import AutoModelForTokenClassification, TrainingArguments, set_seed

from rewards.models import ORM, PRM, RewardModel
from rewards.training import RewardModelTrainer, labelled_examples
from stepward.config import RewardModelConfig
from stepward.errors import InputError
from stepward.models import load_model, load_tokenizer, peft_config, training_dtype
from stepward.records import LabelledSolution
from stepward.run import Run
from stepward.splits import held_out_questions, question_key
from stepward.training import fit, one_device_a_process, supervised_arguments


def train_prm(run: Run) -> dict[str, Any]:
    return _train(run, PRM, run.config.prm)


def train_orm(run: Run) -> dict[str, Any]:
    return _train(run, ORM, run.config.orm)


def _labels(run: Run, held_out: bool) -> list[LabelledSolution]:
    solutions, data = run.read("labels.jsonl", LabelledSolution), run.config.data
    aside = held_out_questions((solution.question for solution in solutions), data.holdout, data.seed)
    return [solution for solution in solutions if (question_key(solution.question) in aside) == held_out]


def _train(run: Run, kind: type[RewardModel], config: RewardModelConfig) -> dict[str, Any]:
    stage, folder = f"train-{kind.kind}", run.folder / kind.kind
    solutions = _labels(run, held_out=False)
    set_seed(run.seed(stage))
    own_start = config.model_name_or_path
    name, revision = (own_start, config.model_revision) if own_start else run.generator_source
    network = load_model(
        name,
        training_dtype(config, run.dtype),
        revision,
        AutoModelForTokenClassification,
        num_labels=2,
        classifier_dropout=0.0,
    )
    model = kind(network, load_tokenizer(name, revision), config.max_length)
    examples = labelled_examples(model, solutions)
    _require_two_classes(kind.kind, {target for example in examples for target in example.targets})

    adapter = peft_config(config, "TOKEN_CLS")
    arguments = supervised_arguments(config, folder, run.seed(stage), run.dtype)
    tuned = get_peft_model(network, adapter) if adapter else network
    for weight in tuned.parameters():
        if weight.requires_grad:  # beside an adapter, the head has come in the backbone's precision
            weight.data = weight.data.float()
    trainer = RewardModelTrainer(
        tuned, one_device_a_process(TrainingArguments(**arguments, remove_unused_columns=False)), examples
    )
    result = fit(trainer, stage)
    if trainer.is_world_process_zero():
        model.model = tuned.float().merge_and_unload() if adapter else network
        model.save(folder)
    return {f"train_{kind.kind}": {"examples": len(examples), **result}}


def _require_two_classes(kind: str, targets: set[float]) -> None:
    if len(targets) < 2:
        found = f"every label is {min(targets):g}" if targets else "no solution has a label and fits"
        raise InputError(
            f"The {kind.upper()} has nothing to learn: {found}. Raise generate.num_samples or "
            f"{kind}.max_length, or use problems that the generator solves only some of the time."
        )
