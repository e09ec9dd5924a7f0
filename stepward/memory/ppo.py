"""The phases of the PPO stage, in the order of rl/trainer.py."""

from collections.abc import Callable
from math import ceil

from stepward.config.ppo import PROBE_SAMPLES
from stepward.memory import passes, work
from stepward.memory.placement import (
    autocast_copies,
    backward_buffers,
    fetched_weights,
    gathered_weights,
    idle_weights,
    loaded_weights,
    model_states,
    step_buffers,
    training_dtype_size,
)
from stepward.memory.setup import Setup
from stepward.memory.shapes import Shape
from stepward.memory.usage import Usage

NARROW = 256  # rl/learning/activations.py keeps all activations of a narrower model


def ppo_phases(setup: Setup) -> work.Phases:
    config, ppo, size, policy = setup.config, setup.config.ppo, setup.dtype_size, setup.generator()
    trained_models = [policy, policy.backbone()] if ppo.separate_critic else [policy]
    scorers = {kind: setup.reward_model(kind).merged() for kind in config.networks(config.reward.reward_models())}
    stream, offloaded = training_dtype_size(setup, policy), ppo.offload_frozen
    scorer_bytes = sum(scorer.weights for scorer in scorers.values()) * size
    reference_bytes = policy.weights * stream if ppo.kl_coef and not policy.adapter else 0
    teachers = [setup.teacher()] if config.reward.teacher_weight else []
    teacher_bytes = sum(teacher.weights for teacher in teachers) * size
    length = setup.question_length + setup.config.ppo_response_length

    def each(part: Callable[[Setup, Shape], Usage]) -> Usage:
        return sum((part(setup, model) for model in trained_models), Usage())

    # Under DeepSpeed the policy is cast to the compute dtype before it is copied.
    copied = Usage(weights=reference_bytes if stream == 4 else 0)
    vllm = work.vllm_engine(setup, policy)
    yield (
        "loading",
        work.loading(setup, each(loaded_weights), Usage(weights=scorer_bytes + teacher_bytes)) + copied + vllm,
    )
    held = vllm + each(model_states) + idle_weights(setup, scorer_bytes + reference_bytes + teacher_bytes, offloaded)
    with_policy, with_scorers = (
        held + each(gathered_weights) + each(autocast_copies),
        held + fetched_weights(setup, scorer_bytes, offloaded),
    )
    yield "sampling", work.sampling(setup, policy.tuned(), with_policy, length, _max_responses(setup))
    if ppo.searches(config.reward):  # the PRM is in use too, and both keep their prefixes
        cached = min(ppo.tree.cache_tokens, 2 * _episodes(setup) * length)
        readers = [policy, scorers["prm"]] if "prm" in scorers else [policy]
        caches = Usage(cache=sum(passes.kv_cache_bytes(shape, cached, size) for shape in readers))
        with_both = with_policy + fetched_weights(setup, scorer_bytes, offloaded) + caches
        yield "searching", work.sampling(setup, policy.tuned(), with_both, length, _episodes(setup))
    yield "scoring", with_scorers + work.scoring(setup, scorers.values(), length, _max_responses(setup))

    tokens = _pass_tokens(setup, _episodes(setup))
    activations = max(
        passes.inference_bytes(shape, tokens, length, size) + work.chunk_of_logits(setup, shape, tokens)
        for shape in (policy, *teachers)
    )
    yield (
        "predicting",
        with_policy
        + fetched_weights(setup, reference_bytes + teacher_bytes, offloaded)
        + Usage(activations=activations),
    )

    tokens = _pass_tokens(setup, _episodes(setup) // ppo.num_mini_batches)
    kept = len(trained_models) * passes.training_bytes(policy, tokens, size, stream, _kept(setup, policy))
    yield (
        "training",
        held + each(backward_buffers) + Usage(activations=kept + work.chunk_of_logits(setup, policy, tokens)),
    )
    yield "stepping", held + each(step_buffers)


def _kept(setup: Setup, policy: Shape) -> passes.Kept:
    if setup.config.ppo.gradient_checkpointing:
        return "inputs"
    return "all" if setup.config.ppo.keep_activations or policy.hidden_size < NARROW else "matmuls"


def _episodes(setup: Setup) -> int:
    """The episodes of an update in one process."""
    return setup.config.ppo.local_batch_size(setup.launch.processes)


def _max_responses(setup: Setup) -> int | None:
    """The most that a process samples at once: for an update, a test, a validation or the reward's probe."""
    data, ppo = setup.config.data, setup.config.ppo
    if data.test_limit is None or data.validation_limit is None:
        return None
    probe = min(data.validation_limit, ppo.probe_limit) * PROBE_SAMPLES
    tests = max(data.test_limit, data.more_tests_limit or 0)
    shared = max(tests, data.validation_limit, probe)
    return max(_episodes(setup), ceil(shared / setup.launch.processes))


def _pass_tokens(setup: Setup, episodes: int) -> int:
    """The tokens of the largest pass. Episodes of one problem share its question, and a long one goes alone."""
    ppo = setup.config.ppo

    def packed(rows: int) -> int:
        questions = ceil(rows / ppo.num_generations)
        return setup.prefix_length + questions * setup.question_length + rows * setup.config.ppo_response_length

    rows = 2 * episodes if ppo.rollouts == "tree" else min(episodes, ppo.per_device_train_batch_size)
    return min(packed(rows), max(ppo.max_tokens_per_pass, packed(1)))
