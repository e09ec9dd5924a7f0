"""Tree rollouts: the search, the weights, and training on them."""

import itertools
import json
import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

from rewards.search.rounds import run_searches
from rewards.search.scored import ScoredSolution
from rewards.search.siblings import draw_until_passed
from rl import PPOConfig, Reward, RewardConfig
from rl.learning.advantages import compute_advantages
from rl.learning.tree_credit import token_advantages
from rl.masked import no_reduce
from rl.monitoring.alarms import triggered_alarms
from rl.rollouts.forest import Forest
from stepward import InputError, Problem
from stepward.config.ppo import TreeConfig
from stepward.generation.generator import Sample
from stepward.models.engine.sampling import Completion
from stepward.models.scratch import scratch_tokenizer
from tests.parts import ByText, random_model, solution
from tests.rl.test_alarms import START, numbered
from tests.rl.test_trainer import curves, trainer_for

CHARACTERS = scratch_tokenizer()
PRM_ALONE = RewardConfig(orm_weight=0)
WEIGHTS = {"prm": 1, "orm": 0, "checker": 0}


def grown(script, siblings=4, attempts=2, max_tokens=999, score=1):
    """The tree of a search that draws these steps in turn. A token is a character, and upper case passes."""
    steps = iter(script)

    def expand(tasks, _):
        scored = []
        for task, step in zip(tasks, steps, strict=False):
            text = bytes(task.continues.tokens).decode() + step
            paused, tokens = step.endswith("\n"), tuple(text.encode())
            sample = Sample(solution(text), (0,), Completion(tokens, (0.0,) * len(tokens), not paused, paused=paused))
            scores = tuple(score * step[0].isupper() for step in sample.solution.steps)
            scored.append(ScoredSolution(sample.solution, len(step), scores, paused=paused, response=sample))
        return scored

    (tree,) = run_searches([draw_until_passed(Problem("1", "q"), siblings, attempts, 0.5, max_tokens)], expand)
    assert next(steps, None) is None
    return tree


def by_path(forest, values):
    values = forest.by_step(forest.in_rows(values))
    return {"/".join(node.steps): values[number].item() for node, number in forest.numbers.items() if node.parent}


# root ─ A (drawn twice) ─ x (8 times)     A is a dead end, so the search goes back to B.
#      ─ b
#      ─ B ─ y (7 times)                   The first draw fails, and the second has one C.
#          ─ C ─ Answer: 1 (3 times)
#              ─ Answer: 2
SCRIPT = ["A\n", "b\n", "B\n", "A\n", *["x\n"] * 8, *["y\n"] * 7, "C\n", *["Answer: 1"] * 3, "Answer: 2"]


def test_the_weights_of_a_small_tree():
    forest = Forest([grown(SCRIPT)])
    assert [node.steps for _, node in forest.ends] == [("B", "C", "Answer: 1"), ("A", "x"), ("B", "C", "Answer: 2")]

    # The PRM gives a step draws * (passes / m - baseline / n). At the root m = 3 and n = 4, and after B they are 1
    # and 8. So the rare C earns nearly a whole 1, and nothing is learned where every draw passes or none does.
    from_prm = {"A": 2 * (1 / 3 - 1 / 4), "b": -1 / 4, "B": 1 / 3 - 1 / 4, "B/C": 1 - 1 / 8, "B/y": -7 / 8}
    found = by_path(forest, token_advantages(forest, {}, WEIGHTS, baseline=1))
    assert found == pytest.approx(dict.fromkeys(found, 0) | from_prm)

    # Five paths end: one below A, and four below B, of which three are right. With a baseline of a half, a step
    # gets (its right paths - its paths * its parent's share of right paths / 2) / 3, times the weight of 2.
    from_verifier = {"A": -0.3, "B": 3 - 4 * 0.3, "B/C": 3 - 1.5, "B/C/Answer: 1": 3 - 9 / 8, "B/C/Answer: 2": -3 / 8}
    rewards = {"checker": torch.tensor([2.0, 0, 0])}
    found = by_path(forest, token_advantages(forest, rewards, {"prm": 0, "checker": 2}, baseline=0.5))
    assert found == pytest.approx(dict.fromkeys(found, 0) | {path: 2 * x / 3 for path, x in from_verifier.items()})

    # The dead end's penalty of 1 is a mean of -0.2 a path. A is 0.8 below that, and B's four paths 0.2 above each.
    found = by_path(forest, token_advantages(forest, {"no_answer": torch.tensor([0.0, -1, 0])}, {"prm": 0}, 0.5))
    assert found == pytest.approx(dict.fromkeys(found, 0) | {"A": -0.8 / 5, "B": 0.8 / 5})


def test_every_step_is_in_one_row_and_its_weight_lands_on_all_its_tokens():
    forest = Forest([grown(SCRIPT)])
    rows = {(bytes(row.prompt[1:]), bytes(row.completion.tokens)): at for at, row in enumerate(forest.rows)}
    assert set(rows) == {
        *((b"", b"A\nx\n"), (b"", b"b\n"), (b"", b"B\ny\n")),
        *((b"B\n", b"C\nAnswer: 1"), (b"B\nC\n", b"Answer: 2")),
    }
    on_tokens = forest.in_rows(token_advantages(forest, {}, WEIGHTS, baseline=1))
    assert on_tokens[rows[b"", b"B\ny\n"]].tolist() == pytest.approx([1 / 12] * 2 + [-7 / 8] * 2 + [0] * 7)
    assert forest.generated_tokens == len("".join(SCRIPT))


@pytest.mark.parametrize("baseline", [0, 0.5, 1])
@pytest.mark.parametrize("logits", [[0.0, 0.3, -0.2], [-4.0, -5.0, 0.0]])
def test_the_expected_gradient_is_that_of_the_log_of_the_chance_to_pass(baseline, logits):
    """Of the policy's three answers two pass, with a chance p in all. Every draw of n siblings is enumerated.

    The factor on the gradient of log p nears 1 as n grows. A draw with no passing step teaches nothing.
    """
    steps, n = ["Answer: 1", "Answer: 2", "answer: 3"], 4
    logits = torch.tensor(logits, dtype=torch.float64, requires_grad=True)
    logprobs, surrogate = logits.log_softmax(0), 0
    for draw in itertools.product(range(3), repeat=n):
        forest = Forest([grown([steps[at] for at in draw], n, attempts=1)])
        weights = by_path(forest, token_advantages(forest, {}, WEIGHTS, baseline))
        chance = logprobs[list(draw)].sum().exp().detach()
        surrogate += chance * sum(weight * logprobs[steps.index(step)] for step, weight in weights.items())
    log_p = logprobs[:2].logsumexp(0)
    p = math.exp(log_p.item())
    factor = 1 - (1 - p) ** n - baseline * p * (1 - p) ** (n - 1)
    (expected,) = torch.autograd.grad(factor * log_p, logits, retain_graph=True)
    assert_close(torch.autograd.grad(surrogate, logits)[0], expected, atol=1e-7, rtol=1e-5)


def test_a_search_ends_at_its_budget_or_when_no_step_is_left():
    cut, dead = grown(["A\n"] * 4 + ["B\n"] * 4, max_tokens=9), grown(["a\n"] * 8)
    assert [(tree.last.steps, tree.is_solution(tree.last)) for tree in (cut, dead)] == [
        (("A", "B"), False),
        (("a",), False),
    ]
    assert [len(list(tree.ends())) for tree in (cut, dead)] == [1, 1]


def test_an_ending_waits_for_the_steps_that_go_on_and_earns_no_more_than_the_step_before_it():
    tree = grown(["So it is 18.\n", "So it is 18.\n", "", "B 5\n", "Answer: 5", "Answer: 5"], siblings=2, score=0.7)
    assert [node.steps for node in tree.ends()] == [("So it is 18.", "B 5", "Answer: 5"), ("So it is 18.",)]
    assert {node.step_score for node in tree.root.descendants()} == {0.7}


class StartsWithADigit:
    def score(self, questions, solutions):
        return [[0.9 if step[0].isdigit() else 0.1 for step in steps] for steps in solutions]


def tree_trainer(folder, reward=None, **settings):
    """A policy of characters that ends a line every few tokens."""
    model = random_model(vocab_size=len(CHARACTERS), initializer_range=0.1, eos_token_id=CHARACTERS.eos_token_id)
    head = torch.nn.Linear(32, len(CHARACTERS))
    head.weight.data, head.bias.data = model.lm_head.weight.data, torch.zeros(len(CHARACTERS))
    head.bias.data[CHARACTERS.encode("\n", add_special_tokens=False)] = 3.5
    head.bias.data[[CHARACTERS.eos_token_id, *CHARACTERS.encode("12", add_special_tokens=False)]] = 2
    model.lm_head = head
    settings = {"rollouts": "tree", "num_generations": 4, "gradient_accumulation_steps": 4, "temperature": 1} | settings
    return trainer_for(folder, model, reward or Reward(PRM_ALONE, StartsWithADigit()), CHARACTERS, **settings)


NO_PRM = Reward(RewardConfig(prm_weight=0, orm_weight=0, checker_weight=1))


@pytest.mark.parametrize("reward", [None, NO_PRM])
def test_rows_go_on_from_the_sampled_tokens_so_that_the_ratio_is_1(tmp_path, reward):
    trainer = tree_trainer(tmp_path, reward)
    batch = trainer.roll_out(0)
    rollouts = trainer.score(batch, 0)
    assert max(node.depth for node in batch.forest.numbers) > 1
    logprobs, _ = trainer.model(rollouts.episodes)
    assert_close(logprobs, rollouts.predictions.logprobs[rollouts.predictions.is_response], atol=1e-4, rtol=0)
    paused = [at for at, sample in enumerate(batch.samples) if sample.paused]
    assert not rollouts.parts["missing_eos"][paused].any() and bool(paused) == (reward is None)


def test_the_prm_reads_each_distinct_draw_once(tmp_path):
    class Counting(StartsWithADigit):
        calls = 0

        def score(self, questions, solutions):
            self.calls += 1
            return super().score(questions, solutions)

    trainer = tree_trainer(tmp_path, Reward(PRM_ALONE, prm := Counting()))
    batch, calls = trainer.roll_out(0), prm.calls
    assert trainer.score(batch, 0).components.step_scores.max() == pytest.approx(0.9) and prm.calls == calls


def test_a_step_that_the_closing_token_has_begun_is_judged_once_it_is_whole(tmp_path):
    trainer = tree_trainer(tmp_path, gradient_accumulation_steps=1, num_mini_batches=1, tree=TreeConfig(attempts=1))
    draws = (tuple(CHARACTERS.encode(text, add_special_tokens=False)) for text in ("1\na", "b\n2"))
    trainer.generator._complete = lambda *_: [Completion(next(draws), (-1.0,) * 3, False, paused=True)] * 4
    batch = trainer.roll_out(0)
    assert [(node.steps, node.step_score) for node in batch.forest.numbers][1:] == [(("1",), 0.9), (("1", "ab"), 0.1)]
    assert trainer.score(batch, 0).components.step_scores[0].tolist() == pytest.approx([0.9, 0.1, 0])


def test_scores_that_are_no_probabilities_are_refused(tmp_path):
    with pytest.raises(InputError, match="probability from 0 to 1"):
        tree_trainer(tmp_path, Reward(PRM_ALONE, ByText(default=3.5))).roll_out(0)


def test_leaving_out_the_tokens_that_earn_nothing_changes_no_gradient(tmp_path, monkeypatch):
    def gradients():
        trainer = tree_trainer(tmp_path, kl_coef=0, tree=TreeConfig(baseline=1))
        experience = compute_advantages(trainer.score(trainer.roll_out(0), 0), trainer.config, no_reduce)
        _, sums = trainer.learn(trainer.model, experience, 0)
        return sum(part["tokens"] for part in sums), [weight.grad for weight in trainer.model.policy.parameters()]

    fewer, found = gradients()
    monkeypatch.setattr("rl.learning.experience.Experience._without_idle_ends", lambda experience, _: experience)
    all_tokens, expected = gradients()
    assert fewer < all_tokens and max(gradient.abs().max() for gradient in expected) > 1e-3
    assert_close(found, expected, atol=1e-5, rtol=1e-4)


def test_merged_trees_resume_exactly(tmp_path):
    def train(**options):
        tree_trainer(tmp_path, tree=TreeConfig(attempts=0), total_episodes=64, save_steps=2, lora=True).train(**options)
        return curves(tmp_path)

    rows = train()
    assert rows[-1]["policy/loss"] and train(resume_from_checkpoint=str(tmp_path / "checkpoint-8")) == rows


def test_trees_teach_the_policy_to_pass_and_resume_exactly(tmp_path):
    def train(**options):
        tree_trainer(tmp_path, total_episodes=160, save_steps=8, learning_rate=0.03, kl_coef=0.01, lora=True).train(
            **options
        )
        return curves(tmp_path)

    rows = train()
    assert rows[-1]["tree/first_draw_passes"] > rows[0]["tree/first_draw_passes"] + 0.2 and rows[-1]["policy/kl"] > 0
    assert train(resume_from_checkpoint=str(tmp_path / "checkpoint-32")) == rows
    assert any(node["advantage"] for node in json.loads((tmp_path / "tree.json").read_text())["nodes"])


def merged_advantages(folder, reward, texts, **tree):
    """Each row's text and its tokens' advantages, in the tree of these four whole responses."""
    trainer = tree_trainer(folder, reward, tree=TreeConfig(**tree), gradient_accumulation_steps=1, num_mini_batches=1)
    responses = [(*CHARACTERS.encode(text, add_special_tokens=False), CHARACTERS.eos_token_id) for text in texts]
    trainer.generator._complete = lambda *_: [Completion(tokens, (-1.0,) * len(tokens), True) for tokens in responses]
    experience = compute_advantages(trainer.score(trainer.roll_out(0), 0), trainer.config, no_reduce)
    return {
        CHARACTERS.decode(episode.response[:-1]): advantages[: len(episode.response)].tolist()
        for episode, advantages in zip(experience.episodes, experience.advantages, strict=True)
    }


def test_without_a_prm_siblings_are_credited_by_the_right_answers_below_them(tmp_path):
    texts = ["a\nb\nAnswer: 1", "a\nc\nAnswer: 2", "d\nAnswer: 2", "d\nAnswer: 2"]
    found = {text[0]: row[:5:2] for text, row in merged_advantages(tmp_path, NO_PRM, texts, baseline=1).items()}
    # One of four is right: "a" holds it with two samples, and then "b" with one of those two.
    assert found == {"a": [0.5, -0.5, 0], "b": [0.5, 0, 0], "d": [-0.5, 0, 0]}


def test_a_wrong_response_is_blamed_only_until_it_leaves_the_last_right_one(tmp_path):
    reward = Reward(replace(NO_PRM.config, no_answer_penalty=0))
    found = merged_advantages(tmp_path, reward, ["#### 1", "#### 25", "#7 or", "#7 or"], baseline=0.5)
    # The right share is 1/4 for two tokens, after which "#7" is alone. It is then 1/2, until "1" and "2" part.
    assert found == {
        "#### 1": [1 - 1 / 8] * 2 + [1 - 1 / 4] * 4 + [1 - 1 / 2],
        "#### 25": [-1 / 8] * 2 + [-1 / 4] * 4 + [0, 0],
        "#7 or": [-2 / 8] * 2 + [0] * 4,
    }


def test_a_response_that_stops_after_a_line_is_compared_with_one_that_goes_on(tmp_path):
    found = merged_advantages(tmp_path, NO_PRM, ["#### 2\n"] * 2 + ["#### 2\n#### 1"] * 2, baseline=1)
    # The credits of the seven shared tokens cancel. The eighth is the stop token in one row, and "#" in the other.
    assert found == {"#### 2\n": [-0.5] * 8, "#### 2\n#### 1": [0.5] * 8 + [0] * 6}


def test_with_no_attempts_nothing_is_rejected_and_the_prm_only_compares_siblings(tmp_path):
    texts = ["1\n2\nAnswer: 1", "1\nc\nAnswer: 1", "d\nAnswer: 1", "d\nAnswer: 1"]
    found = {text[0]: row[:4:2] for text, row in merged_advantages(tmp_path, None, texts, attempts=0).items()}
    # A digit scores 0.9 and a letter 0.1, which is 0.4 from their mean, for each draw out of four.
    expected = {"1": [0.2, -0.1], "2": [0.1, 0], "d": [-0.2, 0]}
    assert found == {first: pytest.approx(values, abs=1e-6) for first, values in expected.items()}


@pytest.mark.parametrize(
    ("settings", "reward", "message"),
    [
        ({"advantages": "gae"}, None, "trees would bias it"),
        ({"advantages": "grpo"}, None, "trees would bias it"),
        ({"filter_groups": True}, None, "trees would bias it"),
        ({"num_mini_batches": 8}, None, "whole trees"),
        ({}, Reward(replace(PRM_ALONE, normalize=True), ByText()), "reward.normalize"),
        ({}, Reward(PRM_ALONE, ByText(), step_function=len), "prm.trained"),
    ],
)
def test_what_trees_would_bias_is_refused(tmp_path, settings, reward, message):
    with pytest.raises(InputError, match=message):
        tree_trainer(tmp_path, reward, **settings)


@pytest.mark.parametrize(("accuracy", "expected"), [(0.6, ["exploration_ends"]), (0.95, [])])
def test_an_alarm_tells_when_siblings_have_grown_alike_and_problems_are_left(accuracy, expected):
    start = START | {"tree/branching": 0.5, "tree/died": 0.1}
    rows = numbered([start] * 4 + [start | {"tree/branching": 0.05, "accuracy": accuracy}] * 4)
    assert [alarm.name for alarm in triggered_alarms(rows, PPOConfig())] == expected


def test_a_prm_that_passes_no_step_raises_an_alarm(tmp_path):
    trainer = tree_trainer(tmp_path, Reward(PRM_ALONE, ByText(default=0.1)), alarm_window=16)
    trainer.train()
    assert [alarm.name for alarm in trainer.alarms] == ["searches_die"]
