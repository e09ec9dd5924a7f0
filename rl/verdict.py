"""The verdict on a run's reward: within the `ppo` stage before its first update, or by itself."""

import logging
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from rewards.labellers.exact import ExactLabeller
from rewards.search.sampler import ScoringSampler
from rl.monitoring.alarms import Alarm, alarm
from rl.monitoring.judgement import judge_reward, pays
from rl.monitoring.logs import log_alarm
from rl.monitoring.probe import Figures, probe_reward, starting_samples
from rl.monitoring.tree_metrics import search_failures
from rl.reward.mix import Reward
from rl.rollouts.tree import tree_search
from stepward.config.ppo import PROBE_PROBLEMS, PROBE_SAMPLES
from stepward.errors import InputError, UselessRewardError
from stepward.generation.generator import SamplingBackend, TextResponse
from stepward.models.engine.sampling import Decoding
from stepward.pipeline.manifest import Manifest
from stepward.records import Problem
from stepward.report.terminal.verdict import show
from stepward.run import Run
from stepward.runtime.devices import distributed_state
from stepward.utils.stats import mean_or_none

logger = logging.getLogger(__name__)


def give_verdict(
    run: Run,
    generator: SamplingBackend,
    reward: Reward,
    in_use: Callable[[], AbstractContextManager[None]] = nullcontext,
) -> Figures:
    """The problems double while the verdict is open. `in_use` brings the reward models to the device."""
    ppo, problems = run.config.ppo, run.problems.validation[: run.config.ppo.probe_limit]
    problems = problems if run.config.reward.judges_text else ()
    decoding, exact = Decoding(ppo.temperature or run.config.sampling.temperature), ExactLabeller.of(run)
    if ppo.rollouts == "tree":  # it reads no shaping
        reward = replace(reward, config=replace(reward.config, shaping="first_error" if ppo.tree.attempts else "mean"))
    with in_use():
        search = _probe_search(run, problems[:PROBE_PROBLEMS], generator, decoding, reward)
    groups: list[Sequence[TextResponse]] = []
    while True:
        more = problems[len(groups) : max(PROBE_PROBLEMS, 2 * len(groups))]
        groups += starting_samples(more, generator, PROBE_SAMPLES, decoding, run.seed("probe"))
        with in_use():
            figures = probe_reward(groups, generator, reward, ppo.missing_eos_penalty or 0, exact)
        verdict = judge_reward(figures | search, run.config)
        if verdict["result"] in ("useful", "useless") or verdict["best_of_n"] is None or len(groups) == len(problems):
            return verdict


def _probe_search(
    run: Run, problems: Sequence[Problem], generator: SamplingBackend, decoding: Decoding, reward: Reward
) -> Figures:
    """Where the PRM steers the rollouts: how often its search dies, and how often what it finds is wrong."""
    config = run.config
    if not (problems and config.ppo.searches(reward.config)):
        return {}
    seed, cache_tokens = run.seed("probe search"), config.ppo.tree.cache_tokens
    sampler = ScoringSampler(generator, decoding, seed, reward.prm, None, "verdict: trees", cache_tokens)
    trees = sampler.run_batched([tree_search(p, config.ppo, reward, config.ppo_response_length) for p in problems])
    died, invalid = search_failures(trees, ExactLabeller.of(run))
    return {"search": {"count": len(trees), "died": mean_or_none(died), "invalid": mean_or_none(invalid)}}


def act_on(verdict: Figures, run: Run) -> list[Alarm]:
    """Show and record the verdict, and refuse to begin training if it says so. Returns the alarms that it raises."""
    is_main, is_new = distributed_state().is_main_process, not any(run.output("ppo").glob("checkpoint-*"))
    if is_main and run.staging is None:  # an earlier result keeps its own
        Manifest(run).record_verdict(verdict)
    distributed_state().wait_for_everyone()
    if is_new and verdict["result"] == "useless" and run.config.ppo.stop_on_verdict:
        if is_main:  # so that other settings need no --overwrite
            Manifest(run).clear_resume_cache(Manifest(run).stages["ppo"])
        raise UselessRewardError(
            f"PPO did not start. {verdict['claim']} {verdict['evidence']} {verdict['remedy']} "
            "To train all the same, pass --ppo.stop_on_verdict false."
        )
    for line in show({"verdict": verdict}):
        logger.log(logging.INFO if verdict["result"] == "useful" else logging.WARNING, "%s", line)
    if not pays(verdict, "bare"):
        return []
    evidence = "a bare answer earns {bare_answer:.3f} and a sampled solution {sampled:.3f}"
    raised = alarm("bare_answer_pays", 0, evidence.format_map(bare_answer_rewards(verdict) or {}))
    if is_new and run.config.ppo.stops_on(raised.name):
        raise InputError(f"{raised} PPO did not start, because of ppo.stop_on.")
    log_alarm(raised)
    return [raised]


def bare_answer_rewards(verdict: Figures) -> Figures | None:
    """`reward_probe` in the summary."""
    if bare := verdict["shortcuts"].get("bare"):
        return {"sampled": bare["reward"] - bare["difference"], "bare_answer": bare["reward"], "count": bare["count"]}
    return None
