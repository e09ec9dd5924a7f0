from dataclasses import replace

import pytest

from rewards.labellers.exact import exact_labels
from rewards.search.scored import Usage
from selection.cases import find_cases
from selection.choice import choose, validation_round
from selection.comparison import Comparison
from selection.pool import Pool
from selection.trials import Trial, judged, run_trials
from stepward.config import ChainsConfig
from stepward.config.loading import load_config
from stepward.config.selection import SelectConfig
from stepward.data.generated.chains import Chain, chain_problems
from stepward.data.splits import load_splits
from stepward.errors import InputError
from stepward.records import Problem, Solution
from stepward.report.selection_plot import selection_panels
from stepward.report.terminal import print_results
from stepward.utils.stats import paired_difference
from tests.selection.scripted import PROBLEM, Judge, Scripted, by_step, in_turn, sampler, scored


def accuracies(rows):
    return {
        " ".join(filter(None, [r["strategy"], r.get("weighted_by"), r.get("aggregate"), str(r["n"])])): r["accuracy"]
        for r in rows
    }


def trial(*samples, problem=PROBLEM, **found):
    return Trial(problem, Pool(samples), {(strategy, 4): best for strategy, best in found.items()})


def test_each_picking_strategy_at_each_budget_by_hand():
    texts = ["Answer: 1", "Answer: 7", "Answer: 1", "Answer: 2"]
    generator, prm = in_turn({"": texts}), by_step({"Answer: 1": 0.3, "Answer: 7": 0.5, "Answer: 2": 0.1})
    orm = Judge(lambda question, steps: 0.9 if "2" in steps[0] else 0.2 if "7" in steps[0] else 0.1)
    config = SelectConfig(["cot", "majority", "orm", "prm", "weighted", "oracle"], num_samples=4)
    rows = Comparison(run_trials(sampler(generator, prm, orm), [PROBLEM], config), config).rows()
    assert {name: [row["accuracy"] for row in rows if row["strategy"] == name] for name in config.strategies} == {
        "cot": [0.25],
        "majority": [0.25, 0, 0],
        "orm": [0.25, 0.5, 0],
        "prm": [0.25, 0.5, 1],
        "weighted": [0.25, 0.5, 0],
        "oracle": [0.25, 0.5, 1],
    }
    assert all(row["tokens"] == 9 * row["n"] for row in rows)
    assert (len(generator.calls), prm.calls, orm.calls) == (1, 1, 1)


def test_a_strategy_is_charged_only_for_the_reward_models_that_it_reads():
    sample = replace(
        scored("Answer: 7", (1,), 1), usage=Usage(30, 40, sampling_seconds=1, prm_seconds=2, orm_seconds=4)
    )
    found = sample.with_cost_of([sample] * 3)
    config = SelectConfig(["majority", "prm", "weighted", "direct", "beam"], num_samples=2, compare_weights=True)
    comparison = Comparison([trial(sample, sample, direct=found, beam=found)] * 5, config)
    costs = [(r.strategy, r.tokens, r.reward_tokens, r.seconds) for r in comparison.results if r.n > 1]
    assert costs == [
        ("majority", 20, 0, 2),
        ("prm", 20, 60, 6),
        ("weighted", 20, 60, 6),
        ("weighted", 20, 80, 10),
        ("direct", 30, 0, 3),
        ("beam", 30, 90, 9),
    ]


def test_the_seed_breaks_ties():
    config, coin = SelectConfig(["majority"], num_samples=2), Scripted(lambda q, b, rng: f"Answer: {rng.choice('17')}")
    trials = [run_trials(sampler(coin, seed=seed), [PROBLEM], config)[0] for seed in range(20)]
    tied = [one for one in trials if len(set(one.pool.answers)) == 2]
    assert {Comparison([one], config).rows()[-1]["accuracy"] for one in tied} == {0, 1}


def test_aggregates_and_weights_are_compared_on_one_pool():
    pool = trial(scored("a\nAnswer: 1", (0.3, 1.0), 0.1), scored("b\nAnswer: 7", (0.6, 0.6), 0.9))
    config = SelectConfig(["prm", "weighted"], num_samples=2, compare_aggregates=["mean", "min"], compare_weights=True)
    at_two = accuracies(row for row in Comparison([pool], config).rows() if row["n"] == 2)
    assert at_two == {"prm 2": 0, "prm min 2": 1, "weighted 2": 0, "weighted min 2": 1, "weighted orm 2": 1}


@pytest.mark.parametrize(("tokens", "against_n"), [(5, 1), (20, 2), (21, 3), (40, 4), (41, None)])
def test_a_strategy_meets_the_smallest_vote_that_costs_as_much(tokens, against_n):
    one = trial(*[scored("Answer: 1")] * 4, beam=scored("Answer: 7", tokens=tokens))
    rows = Comparison([one] * 30, SelectConfig(["cot", "majority", "beam"], num_samples=4)).differences()
    against = {row["against"]: row for row in rows if row["strategy"] == "beam"}
    assert against.get("majority", {}).get("against_n") == against_n
    assert 0.8 < against["cot"]["low"] < against["cot"]["difference"] == 1


def test_validation_chooses_the_aggregate_and_n_and_the_test_problems_only_measure_them():
    wrong = scored("a\nAnswer: 1", (0.3, 1.0), orm_score=0.1)
    by_min = trial(wrong, wrong, wrong, scored("b\nAnswer: 7", (0.6, 0.6), orm_score=0.9))
    by_mean = trial(wrong, wrong, wrong, scored("b\nAnswer: 7", (0.7, 0.7), orm_score=0.9))
    by_neither = trial(wrong, wrong, wrong, scored("b\nAnswer: 7", (0.2, 0.2), orm_score=0.9))
    strategies = ["majority", "orm", "prm", "weighted", "oracle"]
    config = SelectConfig(strategies, num_samples=4, compare_aggregates=["min"], compare_weights=True)
    config.choose_on_validation = True
    # The ORM is always right, and does not count.
    validation = Comparison([by_min, by_mean, by_neither], validation_round(config))
    choice = choose(validation, Comparison([by_mean, *[by_neither] * 3], config), config)
    assert [choice[key] for key in ("strategy", "aggregate", "n", "candidates")] == ["prm", "min", 4, 8]
    assert choice["validation"]["over_majority"]["difference"] == pytest.approx(2 / 3)
    assert (choice["test"]["accuracy"], choice["test"]["count"], choice["test"]["tokens"]) == (0.25, 4, 40)
    assert choice["test"]["over_majority"] == {"against_n": 4, **paired_difference([1, 0, 0, 0], [0] * 4)}


def test_a_tie_goes_to_the_cheaper_way_and_one_dearer_than_any_vote_is_not_chosen():
    def comparison(beam, critic):
        found = {"beam": scored("Answer: 7", tokens=beam), "critic": scored("Answer: 7", tokens=critic)}
        return Comparison([trial(*[scored("Answer: 1")] * 4, **found)], config)

    config = SelectConfig(["majority", "critic", "beam"], num_samples=4)
    choice = choose(comparison(beam=20, critic=30), comparison(beam=41, critic=30), config)
    assert (choice["strategy"], choice["test"]["over_majority"]) == ("beam", None)
    assert choose(comparison(beam=41, critic=41), comparison(beam=20, critic=20), config) is None


def test_the_teacher_judges_once_each_solution_that_has_no_gold_answer():
    puzzle, asked = Problem("river", "q"), []
    over, sunk = scored("Answer: goat first", gold=None), scored("Answer: wolf first", gold=None)

    def teacher(solutions):
        asked.extend(solutions)
        return ["goat" in solution.text for solution in solutions]

    trials = judged([trial(scored("Answer: 7")), trial(over, sunk, over, problem=puzzle, beam=sunk)], teacher)
    assert asked == [over.solution, sunk.solution]
    assert [[s.is_correct for s in one.solutions()] for one in trials] == [[True], [True, False, True, False]]


def test_the_vote_and_the_prm_disagree():
    def pool(*answers):
        return trial(*(scored(f"Answer: {answer}", (score,)) for answer, score in answers))

    trials = [
        pool((7, 0.4), (7, 0.4), (1, 0.9)),
        pool((1, 0.1), (1, 0.1), (7, 0.9)),
        pool((1, 0.1), (2, 0.1), (7, 0.9)),  # the vote is wrong, but only by a tie
        pool((7, 0.9), (7, 0.9), (1, 0.1)),
    ]
    cases = find_cases(trials, "mean", threshold=0.5)
    assert [(c["kind"], [(s["role"], s["answer"], s["votes"]) for s in c["solutions"]]) for c in cases] == [
        ("majority_wrong", [("majority", "1", 2), ("prm", "7", 1)]),
        ("prm_wrong", [("majority", "7", 2), ("prm", "1", 1)]),
    ]


@pytest.mark.parametrize(
    ("question", "text", "scores", "found"),
    [
        ("5+1+1", "5+1=6\n6+1=8\nAnswer: 7", (1, 1, 1), [(1, "exact")]),
        ("5+1+1", "5+1=6\n6+1=7\nAnswer: 7", (0.1, 1, 1), []),
        ("How many?", "She has 3 + 3 = 7 buns.\nAnswer: 7", (1, 1), [(0, "arithmetic")]),
        ("How many?", "Count them.\nPigs fly.\nAnswer: 7", (1, 0.1, 1), [(1, "prm")]),
        ("How many?", "Pigs fly.\nAnswer: 7", None, []),
        ("How many?", "She has 3 + 3 = 8 buns.\nAnswer: 8", (0.1, 0.1), []),
    ],
)
def test_a_lucky_answer_says_who_found_its_wrong_step(question, text, scores, found):
    cases = find_cases([trial(scored(text, scores, question=question))], "mean", threshold=0.5)
    assert [(case["wrong_step"], case["found_by"]) for case in cases] == found


def slipping(question, begun, rng):
    """Works a chain, and forgets two in three borrows."""
    chain, lines = Chain.parse(question), begun.splitlines()
    if begun == "Answer:":
        return f" {chain.start}"
    total = int(lines[-1].rpartition("=")[2]) if lines else chain.start
    if len(lines) == len(chain.changes):
        return f"Answer: {total}"
    result = total + (change := chain.changes[len(lines)])
    return f"{total}{change:+d}={result + 10 * (result // 10 < total // 10 and rng.random() < 0.65)}\n"


def exact_scores(question, steps):
    labels = exact_labels(Solution(question, question, "", tuple(steps), None, None, False)).labels
    return [0.01 + 0.98 * label for label in labels]


STRATEGIES = ["dvts", "mcts", *SelectConfig().strategies]


@pytest.fixture(scope="module")
def on_chains():
    config, orm = SelectConfig(STRATEGIES), Judge(lambda question, steps: 0.5)
    problems = chain_problems(ChainsConfig(count=60), seed=0)
    comparison = Comparison(run_trials(sampler(Scripted(slipping), Judge(exact_scores), orm), problems, config), config)
    return {"selection": comparison.rows(), "selection_differences": comparison.differences()}


def test_on_chains_the_searches_beat_cot_and_beam_matches_the_prm_at_half_the_tokens(on_chains):
    rows = {(row["strategy"], row["n"]): row for row in on_chains["selection"]}
    assert rows["beam", 16]["accuracy"] >= rows["prm", 16]["accuracy"]
    assert rows["beam", 16]["tokens"] <= rows["prm", 16]["tokens"] / 2
    leads = {(r["strategy"], r["n"]): r["low"] for r in on_chains["selection_differences"] if r["against"] == "cot"}
    assert leads["beam", 16] > 0
    assert min(leads["critic", 16], leads["dvts", 16], leads["mcts", 16]) > 0
    assert rows["mcts", 16]["accuracy"] >= rows["prm", 16]["accuracy"]
    assert rows["mcts", 16]["tokens"] <= rows["prm", 16]["tokens"] / 2


def test_the_table_has_a_line_a_strategy_in_80_columns_and_the_plot_a_curve(on_chains, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("COLUMNS", "80")
    print_results(on_chains | {"selection_judged_by_teacher": 1, "selection_trained_on": 20}, tmp_path)
    output, strategies = capsys.readouterr().out, STRATEGIES
    lines = output.split("─\n")[1].split("Problems: 60")[0].splitlines()
    assert [line.split()[0] for line in lines] == strategies
    assert "…" not in output
    assert "Judged by the teacher" in output
    assert "Trained on: 20" in output
    by_n, by_tokens = selection_panels(on_chains["selection"])
    assert [line.label for line in by_n.lines] == [line.label for line in by_tokens.lines] == strategies
    assert by_n.lines[-1].x == [1, 2, 4, 8, 16]


@pytest.mark.parametrize(
    ("settings", "kinds"),
    [
        ({"strategies": ["direct", "cot", "majority", "oracle"]}, ()),
        ({"strategies": ["beam"]}, ("prm",)),
        ({"strategies": ["critic", "orm"]}, ("prm", "orm")),
        ({"strategies": ["weighted"], "weighted_by": "orm"}, ("orm",)),
        ({"strategies": ["weighted"], "compare_weights": True}, ("prm", "orm")),
    ],
)
def test_only_the_reward_models_that_are_read_are_needed(settings, kinds):
    assert SelectConfig(**settings).reward_models() == kinds


@pytest.mark.parametrize(
    "flags",
    [
        ["--select.compare_aggregates", "[min]", "--select.strategies", "[beam]"],
        ["--select.compare_weights", "true", "--select.strategies", "[prm]"],
        ["--select.choose_on_validation", "true", "--select.split", "validation"],
        ["--select.choose_on_validation", "true", "--select.strategies", "[prm]"],
        ["--select.choose_on_validation", "true", "--select.strategies", "[majority, orm]"],
        ["--select.choose_on_validation", "true", "--select.num_samples", "1"],
        ["--select.beam.width", "0"],
        ["--select.beam.accept", "2"],
    ],
)
def test_a_setting_that_cannot_work_is_refused_by_name(flags):
    with pytest.raises(InputError, match=flags[0][2:]):
        load_config("tiny", flags)


def test_the_study_has_twenty_problems_and_only_the_river_crossing_lacks_an_answer():
    config = load_config("study")
    problems = load_splits(config.data).all
    assert (len(problems), config.generate.num_samples, len(config.select.strategies)) == (20, 8, 6)
    assert ["river" in problem.question for problem in problems if problem.answer is None] == [True]
