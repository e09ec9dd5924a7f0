from unittest.mock import Mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rewards.search.mcts import mcts
from selection.searches import search
from stepward.config.selection import BeamConfig, MCTSConfig, SelectConfig
from stepward.generation.resumable import ResumableBackend
from stepward.records import Problem
from stepward.runtime.resume_cache import resume_cache_in
from tests.selection.scripted import PROBLEM, Judge, Scripted, by_step, in_turn, sampler


def run(generator, prm, n, config, seed=0):
    (found,) = sampler(generator, prm, seed=seed).run_batched([mcts(PROBLEM, n, config)])
    return found


def test_a_small_tree_by_hand():
    # The PRM is wrong: it scores the bad step A 0.9, above the good step B at 0.85. A prefix scores its lowest step.
    # With N visits of the root, a child's bound is Q + 0.2 sqrt(ln N / visits). At a node with k samples, the gain is
    # (1 - the next step's score + 0.2) / k once the path has ended. Before that it lacks the 0.2, and must pass 0.1.
    #
    #  N  bound of A    of B          path   gain at the root  at A or B     samples       then: visits and Q
    #  0                                                                     A             A 1, 0.9
    #  1  0.9                         A      0.1 / 1                         A, Answer: 1  A 2, (0.9 + 0.2) / 2 = 0.55
    #  2  0.55 + 0.12                 A, 1   0.3 / 1           1 / 1         A, Answer: 1  A 3, 1.3 / 3 = 0.43
    #  3  0.43 + 0.12                 A, 1   0.3 / 1           1 / 2         A, Answer: 1  A 4, 1.5 / 4 = 0.38
    #  4  0.38 + 0.12                 A, 1   0.3 / 1           1 / 3         A, Answer: 1  A 5, 1.7 / 5 = 0.34
    #  5  0.34 + 0.11                 A, 1   0.3 / 1           1 / 4         B             B 1, 0.85
    #  6  0.34 + 0.12   0.85 + 0.27   B      0.15 / 2                        B, Answer: 7  B 2, 1.7 / 2 = 0.85
    #  7  0.34 + 0.12   0.85 + 0.20   B, 7   0.35 / 2          0.3 / 1       B, Answer: 7  B 3, 0.85
    #
    # That is 8 steps in a tree of depth 2, so a budget of n = 4 is spent. By the mean, 0.875 beats 0.55.
    generator = in_turn({"": ["A\n", "B\n"], "A\n": ["Answer: 1"] * 4, "B\n": ["Answer: 7"] * 2})
    prm = by_step({"A": 0.9, "B": 0.85, "Answer: 1": 0.2, "Answer: 7": 0.9})
    found = run(generator, prm, 4, SelectConfig(mcts=MCTSConfig(exploration=0.2)))
    assert [task.begun for (task,) in generator.calls] == ["", *["A\n"] * 4, "", "B\n", "B\n"]
    assert [(node.depth, node.step, node.score, node.visits, node.value, node.chosen) for node in found.tree] == [
        (1, "A", 0.9, 5, pytest.approx(0.34), False),
        (2, "Answer: 1", 0.2, 4, pytest.approx(0.2), False),
        (1, "B", 0.85, 3, pytest.approx(0.85), True),
        (2, "Answer: 7", 0.9, 2, pytest.approx(0.85), True),
    ]
    assert (found.solution.text, found.tokens) == ("B\nAnswer: 7", generator.tokens)


def test_a_solution_that_the_prm_accepts_ends_the_search_and_a_dead_end_does_not():
    generator = in_turn({"": ["fine words", "a\n"], "a\n": ["Answer: 7\n"], "a\nAnswer: 7\n": [" "]})
    found = run(generator, by_step({}, 0.99), 16, SelectConfig())
    assert [(node.step, node.score, node.value) for node in found.tree][::3] == [
        ("fine words", 0.99, 0),
        ("", None, 0.99),
    ]
    assert found.solution.answer == "7"


def test_a_doubtful_step_is_sampled_again_before_the_search_builds_on_it():
    generator = in_turn({"": ["slip\n", "slip\n", "A\n"], "A\n": ["Answer: 7"]})
    found = run(generator, by_step({"slip": 0.6}, 0.99), 4, SelectConfig())
    assert [task.begun for (task,) in generator.calls] == ["", "", "", "A\n"]
    assert found.solution.answer == "7"


def test_the_budget_goes_to_the_weakest_step_and_not_to_the_sure_ones_after_it():
    steps = {"": ["slip\n"] * 6 + ["A\n"], "slip\n": ["Answer: 1"] * 16, "A\n": ["Answer: 7"]}
    generator = in_turn(steps)
    found = run(generator, by_step({"slip": 0.65}, 0.99), 8, SelectConfig())
    assert [task.begun for (task,) in generator.calls].count("slip\n") == 1
    assert found.solution.answer == "7"


@pytest.mark.parametrize(("n", "samples"), [(2, 1), (8, 3), (16, 6)])
def test_a_larger_budget_samples_a_good_step_more_often_before_the_search_settles(n, samples):
    generator = in_turn({"": ["A\n"] * 32, "A\n": ["Answer: 7"] * 32})
    run(generator, by_step({"A": 0.9}, 1.0), n, SelectConfig(mcts=MCTSConfig(exploration=0)))
    assert [task.begun for (task,) in generator.calls].count("") == samples  # the first k with 0.1 / k < 0.3 / n


@pytest.mark.parametrize(
    ("first_steps", "below"),
    [
        (["Answer: 1", "A\n"], ["Answer: 2", "Answer: 7"]),
        (["Answer: 1", "doubted\n"], ["Answer: 2", "Answer: 7"]),
        (["no answer", "A\n"], ["no answer"] * 20 + ["Answer: 7"]),
        (["slip\n", "A\n", "A\n"], ["Answer: 2"] * 2 + ["Answer: 7"]),
    ],
)
def test_failures_below_a_good_step_do_not_leave_the_search_with_a_worse_sibling(first_steps, below):
    below = below + below[-1:] * 32
    steps = {"": first_steps + first_steps[:1] * 32, "A\n": below, "doubted\n": below, "slip\n": ["Answer: 3"] * 32}
    prm = by_step({"Answer: 1": 0.6, "Answer: 2": 0.1, "doubted": 0.8, "slip": 0.5}, 0.99)
    assert run(in_turn(steps), prm, 16, SelectConfig()).solution.answer == "7"


def test_the_prm_reads_a_step_once_however_often_it_is_sampled():
    read = []
    prm = Judge(lambda question, steps: read.append(tuple(steps)) or [0.5] * len(steps))
    generator = in_turn({"": ["A\n"] * 16, "A\n": ["Answer: 7"] * 16})
    run(generator, prm, 8, SelectConfig())
    assert (len(generator.calls), read) == (16, [("A",), ("A", "Answer: 7")])


def test_exploration_still_recovers_from_a_wrong_step_that_the_prm_accepts():
    generator = in_turn({"": ["A\n", "B\n"], "A\n": ["Answer: 1"] * 32, "B\n": ["Answer: 7"]})
    found = run(generator, by_step({"Answer: 1": 0.0}, 0.99), 16, SelectConfig())
    assert found.solution.text == "B\nAnswer: 7"


def wandering(question, begun, rng):
    return rng.choice(["a\n", "a\n", "b\n", "c\n", "a\nb\n", "Answer: 7", "Answer: 1", "no answer"])


def fickle():
    return Judge(
        lambda question, steps: [sum(map(ord, "".join(steps[: at + 1]))) % 11 / 10 for at in range(len(steps))]
    )


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 8), st.integers(1, 5), st.integers(0, 1000))
def test_any_search_finishes_within_its_budget(n, max_steps, seed):
    generator = Scripted(wandering)
    found = run(generator, fickle(), n, SelectConfig(beam=BeamConfig(max_steps=max_steps)), seed)
    depth = max(node.depth for node in found.tree)
    assert sum(node.visits for node in found.tree if node.depth == 1) == len(generator.calls) <= n * depth
    assert depth <= max_steps and not found.paused
    assert "\n".join(node.step for node in found.tree if node.chosen) == "\n".join(found.solution.steps)


@pytest.mark.parametrize("strategy", ["mcts", "dvts"])
def test_a_search_is_batched_and_resumes_without_sampling_again(strategy, tmp_path):
    problems, config = [Problem(str(n), str(n), "7") for n in range(5)], SelectConfig(num_samples=4)

    def answer(generator, folder):
        with resume_cache_in(tmp_path / folder):
            return search(strategy, sampler(ResumableBackend(generator, 1000), fickle()), problems, config)

    unbroken, stopped, resumed = Scripted(wandering), Scripted(wandering), Scripted(wandering)
    expected = answer(unbroken, "unbroken")
    assert {task.problem for task in unbroken.calls[0]} == set(problems)
    solve = stopped.solve
    stopped.solve = Mock(side_effect=lambda *given: solve(*given) if len(stopped.calls) < 3 else 1 / 0)
    with pytest.raises(ZeroDivisionError):
        answer(stopped, "stopped")
    assert answer(resumed, "stopped") == expected
    assert resumed.calls == unbroken.calls[3:]


def test_a_search_is_charged_for_the_steps_that_the_prm_read_and_a_pool_for_every_sample(monkeypatch):
    monkeypatch.setattr(
        "rewards.search.sampler.tokens_read", lambda model, solutions: [10 if model else 0] * len(solutions)
    )
    generator = Scripted(lambda question, begun, rng: "Answer: 7")
    assert run(generator, by_step({}, 0.5), 4, SelectConfig()).usage.prm_tokens == 10
    assert len(generator.calls) == 4
    (pool,) = sampler(generator, by_step({}, 0.5)).pools([PROBLEM], 4)
    assert [sample.usage.prm_tokens for sample in pool] == [10] * 4
