"""The checks that need no weights. Each says what it found, logs a warning where in doubt, and raises on a fault."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise

import wandb

from rewards.labellers.teacher import check_teacher, has_teacher
from rewards.lengths import check_lengths
from rewards.loading import check_trained
from stepward.doctor.workload import Workload
from stepward.errors import InputError, first_line
from stepward.generation.generator import require_room
from stepward.generation.vllm.checks import check_vllm
from stepward.models.engine.kernels import has_kernels
from stepward.models.loading import check_model, context_length, empty_model
from stepward.records import Problem
from stepward.runtime.devices import distributed_state
from stepward.training.tracking import Trackers, wandb_mode
from stepward.verifiers import verifier_name
from stepward.verifiers.base import GoldVerifier

logger = logging.getLogger(__name__)

_GOLDS, _WRONG_TRIES, _FUNCTION_CALLS = 500, 100, 16
_MOST_FAILED = 0.1  # share of the gold answers
_PAID_BY_CHANCE = 0.04  # share of the wrong responses: one row's "30" may be another's "30°"


def check_data(load: Workload) -> str:
    splits = load.run.problems
    golds = sum(problem.answer is not None for problem in splits.all)
    return (
        f"{len(splits.train)} training, {len(splits.validation)} validation and {len(splits.test)} test problems, "
        f"{golds} of them with a gold answer."
    )


def check_tokenizer(load: Workload) -> str:
    config, model, tokenizer = load.run.config, load.run.config.model, load.tokenizer
    if model.model_name_or_path is not None:
        check_model(model, "model", model)
    architecture = empty_model(model, "model.model_name_or_path", config.model.scratch).config
    longest, context = load.by_length[0], context_length(architecture)
    prompt = load.prompt(longest)
    require_room(longest, len(prompt), config.longest_response, context)
    if load.prompt(replace(longest, question="?")) == prompt:
        raise InputError(
            "The chat template leaves the question out of the prompt. Change format.chat_template_kwargs, or mend the "
            "template of model.model_name_or_path; `stepward inspect --prompt` shows a prompt."
        )
    if max(prompt) >= (embedded := architecture.get_text_config().vocab_size):
        raise InputError(
            f"The tokenizer writes token {max(prompt)}, but the model embeds only {embedded}. Give the folder of "
            "model.model_name_or_path the tokenizer that the model was trained with."
        )
    if tokenizer.eos_token_id is None:
        logger.warning("The tokenizer has no stop token, so responses may never end. Give it an eos_token.")
    if tokenizer.unk_token_id in set(prompt) - {tokenizer.bos_token_id, tokenizer.eos_token_id}:
        message = "Problem %s has text that the tokenizer does not know. Change it, or model.model_name_or_path."
        logger.warning(message, longest.id)
    form = "plain text, for lack of a chat template" if tokenizer.chat_template is None else "by the chat template"
    return (
        f"Prompts are {form}. The longest has {len(prompt)} tokens and a response up to {config.longest_response}"
        + (f", in a context of {context}." if context else ".")
    )


def check_verifier(load: Workload) -> str:
    run, name = load.run, verifier_name(load.run.config.data)
    is_built_in = isinstance(run.verifier, GoldVerifier)
    problems = [problem for problem in run.problems.all if run.verifier.can_judge(problem)]
    if not problems:
        return f"{name} has no gold answers to judge by."
    problems = problems[:: max(1, len(problems) // (_GOLDS if is_built_in else _FUNCTION_CALLS))]

    def passed(tries: Sequence[tuple[Problem, str]]) -> list[tuple[Problem, str]]:
        grades = run.verifier.grade([problem for problem, _ in tries], [text for _, text in tries])
        return [attempt for attempt, grade in zip(tries, grades, strict=True) if grade.is_correct]

    golds = [problem for problem in problems if problem.answer is not None]
    right = dict(passed([(problem, f"Answer: {problem.answer}") for problem in golds]))
    if not is_built_in:  # it may read the steps, and the gold column may hold tests
        right.update(passed([(p, p.solution) for p in golds if p.solution and p not in right]))
    if failed := [problem for problem in golds if problem not in right]:
        message = (
            f"{len(failed)} of {len(golds)} gold answers fail the verifier {name}, first {failed[0].answer!r:.80} of "
            f"problem {failed[0].id}. Check data.answer_column and data.verifier."
        )
        if is_built_in and len(failed) > _MOST_FAILED * len(golds):
            raise InputError(message)
        logger.warning("%s", message)
    wrong = _wrong_responses(problems[:_WRONG_TRIES])
    paid = {kind: passed(tries) for kind, tries in wrong.items()}
    for kind, tries in paid.items():
        if len(tries) > _PAID_BY_CHANCE * len(wrong[kind]):
            message = "It passes %s in %d of %d tries, as %.80r for problem %s. Mend data.verifier if that is wrong."
            logger.warning(message, kind, len(tries), len(wrong[kind]), tries[0][1], tries[0][0].id)
    return (
        f"{name} answers, and passes {len(right)} of {len(golds)} gold answers that were tried, "
        f"and {sum(map(len, paid.values()))} of {sum(map(len, wrong.values()))} wrong responses."
    )


def _wrong_responses(problems: Sequence[Problem]) -> dict[str, list[tuple[Problem, str]]]:
    """By their kind. Where there are no gold answers, a problem gets the next one's worked solution."""
    pairs = [(p, other) for p, other in pairwise(problems) if p.answer is None or p.answer != other.answer]
    golds = [(p, other.answer) for p, other in pairs if p.answer is not None and other.answer is not None]
    return {
        "an empty response": [(p, "") for p in problems],
        "another row's answer": [(p, f"Answer: {other}") for p, other in golds]
        or [(p, other.solution) for p, other in pairs if other.solution],
        "an answer with one more digit": [(p, f"Answer: 7{p.answer}") for p in problems if p.answer is not None],
        "two answers at once": [(p, f"Answer: {p.answer} or {other}") for p, other in golds],
    }


def check_reward_models(load: Workload) -> str:
    config, sections = load.run.config, {"prm": load.run.config.prm, "orm": load.run.config.orm}
    check_trained(load.run)
    for kind, settings in sections.items():
        if settings.model_name_or_path and not settings.trained:
            check_model(settings, kind, settings)
    check_lengths(load.run, config.select.reward_models(), "sampling.response_length", config.sampling.response_length)
    check_lengths(load.run, config.reward.reward_models(), config.ppo_response_length_key, config.ppo_response_length)
    names = (model.trained or model.model_name_or_path or "the generator" for model in sections.values())
    return "The PRM comes from {} and the ORM from {}. A response fits their contexts.".format(*names)


def check_teacher_in_use(load: Workload) -> str | None:
    run, teacher = load.run, load.run.config.teacher
    if not has_teacher(run.config):
        return None
    is_named = "teacher" in run.config.label.labellers() or run.config.reward.teacher_weight
    if not is_named and all(map(run.verifier.can_judge, run.problems.all)):
        return "No stage asks it."
    check_teacher(run)
    return f"The server of {teacher.model} answers." if teacher.model else f"{teacher.model_name_or_path} can be read."


def check_tracking(load: Workload) -> str:
    config = load.run.config
    Trackers(config)
    names = list(config.trackers)
    if "wandb" in names:
        try:
            mode = wandb_mode(config.wandb.mode, verify=True)
        except wandb.Error as error:
            reason = first_line(error)
            raise InputError(
                f'wandb cannot log in: {reason}. Run `wandb login --relogin`, or set wandb.mode to "offline".'
            ) from error
        if config.wandb.mode == "online" and mode != "online":
            logger.warning('wandb.mode is "online", but there is no login. Run `wandb login`.')
        names[names.index("wandb")] = f"wandb ({mode})"
    return f"The curves go to {', '.join(['metrics.jsonl', *names])}."


def check_sampling(load: Workload) -> str:
    """That the back end is there. The trials of the stages then sample with it."""
    config = load.run.config
    if config.sampling.backend == "vllm":
        check_vllm(config.sampling)
        if url := config.sampling.vllm_server_base_url:
            logger.warning("The trials leave random weights in the server at %s, until a stage sends others.", url)
        said = "vLLM samples."
    else:  # the kernels are built now, so that no trial counts that as sampling
        is_fused = has_kernels(distributed_state().device, load.run.dtype)
        said = f"Stepward's own engine samples{', with its CPU kernels' if is_fused else ''}."
    if config.server.base_url is None:
        return said
    from stepward.generation.server.client import Client  # `openai` takes a second to import

    Client(config.server, "server", {}).probe()
    return f"The server at {config.server.base_url} answers. Where it is not used, {said}"


CHECKS: dict[str, Callable[[Workload], str | None]] = {
    "data": check_data,
    "tokenizer": check_tokenizer,
    "verifier": check_verifier,
    "reward models": check_reward_models,
    "teacher": check_teacher_in_use,
    "sampling": check_sampling,
    "tracking": check_tracking,
}
