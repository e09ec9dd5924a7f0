"""Two processes, started by the shipped launch files, learn what one does."""

import json
import math
from functools import cache

import pytest

from tests.distributed.cases import CASES, Case, distance, start_of
from tests.end_to_end.commands import lines, summary

STAGES = {"ddp": 0, "zero2": 2, "zero3": 3, "zero3_offload": 3}
QUICK = ("ppo", "ppo-lora", "ppo-tree")
STOPPED = ("ppo", "ppo-lora", "ppo-group", "ppo-grpo", "ppo-tree", "prm", "orm-lora", "warmup-lora")
HALF = {
    "half": Case("ppo", "--model.use_peft true --precision bfloat16 --reward.prm_weight 0 --reward.orm_weight 0 "
                 "--reward.checker_weight 1 --reward.length_penalty 0.1"),
    "half-full": Case("ppo", "--precision bfloat16 --reward.prm_weight 0 --reward.orm_weight 0 "
                      "--reward.checker_weight 1 --reward.length_penalty 0.1"),
}  # fmt: skip


@pytest.fixture(scope="session")
def together(base, drive):
    """The folder in which two processes have run the quick cases, or all the others, and their log."""

    @cache
    def run(launch, is_quick):
        home = base.parent / f"{launch}-{is_quick}"
        cases = {name: case for name, case in (CASES | HALF).items() if (name in QUICK) == is_quick}
        buffers = "as_shipped" if is_quick else "all_sharded"
        jobs = [{"arguments": case.command(base, home / name, 2), "buffers": buffers} for name, case in cases.items()]
        for name in () if is_quick else STOPPED:
            arguments = CASES[name].command(base, home / f"stopped-{name}", 2)
            jobs += [{"arguments": arguments, "stop_at": 1 if "ppo" in name else 2}, {"arguments": arguments}]
        return home, drive(launch, jobs)

    def checked(launch, is_quick):
        home, done = run(launch, is_quick)
        assert done.returncode == 0, done.stderr[-6000:]
        return home, done.stderr

    return checked


def grid(names):
    return [
        pytest.param(launch, name, marks=[] if launch == "zero3" and name in QUICK else pytest.mark.slow)
        for launch in STAGES
        for name in names
    ]


@pytest.mark.parametrize(("launch", "name"), grid(CASES))
def test_the_weights_are_those_of_one_process(base, alone, together, launch, name):
    case, one, two = CASES[name], alone(name), together(launch, name in QUICK)[0] / name
    expected = case.weights(one)
    assert distance(case.weights(two), expected) < case.tolerance * distance(expected, start_of(base))
    if case.stage == "ppo":
        for ours, theirs in zip(*(lines(folder / "ppo/metrics.jsonl") for folder in (two, one)), strict=True):
            names = ("reward/total", "response/tokens", "policy/loss", "value/loss", "policy/kl", "grad_norm")
            assert [ours.get(n, 0) for n in names] == pytest.approx(
                [theirs.get(n, 0) for n in names], rel=1e-3, abs=1e-4
            )
    else:
        key = case.stage.replace("-", "_")
        assert summary(two)[key]["loss"] == pytest.approx(summary(one)[key]["loss"], rel=1e-3)
        assert summary(two)[key].get("best_step") == summary(one)[key].get("best_step")


@pytest.mark.parametrize(("launch", "name"), grid(QUICK))
def test_the_run_says_how_it_was_sharded(together, launch, name):
    home, log = together(launch, True)
    found, stage = summary(home / name)["ppo"], STAGES[launch]
    assert (found["world_size"], found["zero_stage"]) == (2, stage)
    assert f"world size 2, ZeRO stage {stage}" in log
    assert found["held_share"] == 1 if stage < 3 else 0.5 <= found["held_share"] < 0.8
    first, second = (json.loads((home / name / f"seen-{rank}.json").read_text()) for rank in (0, 1))
    assert first["frozen_shares"] == pytest.approx([0.5 if stage == 3 else 1] * len(first["frozen_shares"]), abs=0.01)
    assert len(first["frozen_shares"]) >= (2 if "lora" in name else 4)  # the reward models, and the reference
    if stage:  # the processes had unequal work, and stayed in step
        assert first["passes"] != second["passes"]


@pytest.mark.slow
@pytest.mark.parametrize("launch", STAGES)
@pytest.mark.parametrize("name", STOPPED)
def test_a_signal_to_one_process_stops_both_and_they_resume_exactly(together, launch, name):
    home, log = together(launch, False)
    unbroken = together(launch, name in QUICK)[0] / name
    assert f"resuming from {home}/stopped-{name}/" in log
    assert distance(CASES[name].weights(home / f"stopped-{name}"), CASES[name].weights(unbroken)) == 0


@pytest.mark.slow
@pytest.mark.parametrize("launch", STAGES)
@pytest.mark.parametrize("name", HALF)
def test_bfloat16_starts_at_its_reference_and_learns(base, together, launch, name):
    folder = together(launch, False)[0] / name
    first, second = lines(folder / "ppo/metrics.jsonl")
    assert first["policy/kl"] == 0
    assert second["policy/kl"] != 0
    assert math.isfinite(distance(HALF[name].weights(folder), start_of(base)))
