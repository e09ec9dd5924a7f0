import pytest
from hypothesis import given
from hypothesis import strategies as st

from rewards.search.beam import apportion, best_prefixes, grow
from selection.searches import SEARCHES, beam, search
from selection.strategies import PICKERS
from stepward.config.selection import STRATEGIES, BeamConfig, SelectConfig
from stepward.errors import InputError
from stepward.records import Problem
from tests.selection.scripted import PROBLEM, Judge, Scripted, by_step, in_turn, sampler, scored


def plain(**settings):
    return SelectConfig(beam=BeamConfig(accept=None, **settings))


def begun(generator):
    return [[task.begun for task in call] for call in generator.calls]


@pytest.mark.parametrize(
    ("lines", "answer"),
    [
        ([" 7\n"], "7"),
        ([" 7"], "7"),
        ([" Carl\n"], "Carl"),
        (["\n", "7\n"], "7"),
        ([" The number of buns is:\n", "7\n"], "7"),
        (["\n", "\n", "\n"], None),
    ],
)
def test_direct_stops_once_it_has_answered(lines, answer):
    generator = in_turn({"Answer:" + "".join(lines[:at]): [line] for at, line in enumerate(lines)})
    (found,) = search("direct", sampler(generator), [PROBLEM], SelectConfig())[1]
    assert (found.solution.answer, found.tokens) == (answer, len("".join(lines)))


def test_direct_gets_no_more_lines_once_it_has_begun_to_work():
    generator = in_turn({"Answer:": [" First take 3 + 4:\n"]})
    search("direct", sampler(generator), [PROBLEM], SelectConfig())
    assert begun(generator) == [["Answer:"]]


def test_the_critic_revises_the_weakest_step_and_keeps_only_what_scores_better():
    first, worse, right, equal = "slip\nc\nAnswer: 1", "awful\nc\nAnswer: 2", "b\nc\nAnswer: 7", "c\nAnswer: 8"
    generator = in_turn({"": [f"a\n{first}"], "a\n": [worse, right], "a\nb\n": [equal]})
    # The wrong answer line scores lowest of all, but the slip is what has to be written again.
    prm = by_step({"slip": 0.2, "awful": 0.1, "c": 0.8, "Answer: 1": 0.01, "Answer: 2": 0.01}, default=0.9)
    found = search("critic", sampler(generator, prm), [PROBLEM], SelectConfig(critic_rounds=3))
    assert begun(generator) == [[""], ["a\n"], ["a\n"], ["a\nb\n"]]
    assert {n: (best.solution.answer, best.tokens) for n, (best,) in found.items()} == {
        2: ("1", 2 + len(first + worse)),
        4: ("7", generator.tokens),
    }


@pytest.mark.parametrize("first", ["", "no idea", "Answer: 1"])
def test_the_critic_starts_again_where_there_is_no_step_to_keep(first):
    generator, prm = in_turn({"": [first, "a\nAnswer: 7"]}), by_step({"no idea": 1.0, "Answer: 1": 0.1})
    (found,) = search("critic", sampler(generator, prm), [PROBLEM], SelectConfig(critic_rounds=1))[2]
    assert found.solution.answer == "7"


def test_equal_prefixes_take_one_place_in_the_beam():
    prefixes = [scored("A\n", (0.9,)), scored("A\n", (0.9,)), scored("B\n", (0.6,))]
    assert [prefix.solution.steps for prefix in best_prefixes(prefixes, 2, "min")] == [("A",), ("B",)]


def test_siblings_of_a_weak_parent_are_still_told_apart():
    siblings = [scored("a\nworse\n", (0.3, 0.4)), scored("a\nbetter\n", (0.3, 0.9))]
    assert best_prefixes(siblings, 1, "min") == siblings[1:]


def test_the_second_prefix_in_the_beam_may_win():
    generator = in_turn(
        {"": ["A\n", "A\n", "B\n", "C\n"], "A\n": ["Answer: 1", "Answer: 2"], "B\n": ["Answer: 3", "Answer: 7"]}
    )
    prm = by_step({"A": 0.9, "B": 0.6, "Answer: 7": 0.9}, default=0.1)
    (found,) = beam(sampler(generator, prm), [PROBLEM], 4, plain(branching=2))
    assert (found.solution.text, found.step_scores, found.tokens) == ("B\nAnswer: 7", (0.6, 0.9), generator.tokens)


def test_at_most_n_finish_and_every_token_counts():
    """Three of each four draws finish, and all differ."""
    numbers = iter(range(1000))
    generator = Scripted(lambda *_: f"Answer: {n}" if (n := next(numbers)) % 4 else f"go on {n}\n")
    (samples,) = sampler(generator, by_step({})).run_batched([grow(PROBLEM, 2, 4, BeamConfig(accept=None))])
    assert [len(call) for call in generator.calls] == [4, 1, 1]
    assert (sum(not s.paused for s in samples), sum(s.tokens for s in samples)) == (4, generator.tokens)


def test_subtrees_keep_a_prefix_that_one_beam_crowds_out():
    script = {"": ["A\n", "B\n", "C\n", "D\n"]} | {f"{p}\n": [f"Answer: {7 if p == 'C' else 1}"] * 2 for p in "ABCD"}
    prm = by_step({"A": 0.8, "B": 0.7, "C": 0.6, "Answer: 7": 0.9}, default=0.1)
    (one,), (apart,) = (
        beam(sampler(in_turn(script), prm), [PROBLEM], 4, plain(branching=2, subtrees=on)) for on in (False, True)
    )
    assert (one.solution.answer, apart.solution.answer, apart.tokens) == ("1", "7", one.tokens)


def test_dvts_is_the_subtrees_with_their_tree():
    script = {"": ["A\n", "B\n", "C\n", "A\n"], "A\n": ["Answer: 1"] * 2, "C\n": ["Answer: 2", "Answer: 7"]}
    prm = by_step({"A": 0.5, "C": 0.75, "Answer: 7": 1}, default=0.25)
    (found,) = search("dvts", sampler(in_turn(script), prm), [PROBLEM], plain(width=2, branching=2, curve=False))[4]
    assert [(node.depth, node.step, node.visits, node.chosen) for node in found.tree] == [
        (1, "A", 4, False),
        (2, "Answer: 1", 2, False),
        (1, "B", 1, False),
        (1, "C", 3, True),
        (2, "Answer: 2", 1, False),
        (2, "Answer: 7", 1, True),
    ]


def test_only_a_doubted_step_gets_all_its_draws():
    generator = in_turn({"": ["a\n"], "a\n": ["slip\n", "slip\n", "b\n", "slip\n"], "a\nb\n": ["Answer: 7"]})
    (found,) = beam(
        sampler(generator, by_step({"slip": 0.01}, 0.99)), [PROBLEM], 4, SelectConfig(beam=BeamConfig(2, 2))
    )
    assert begun(generator) == [[""], ["a\n"], ["a\n"] * 3, ["a\nb\n"]]
    assert (found.solution.answer, found.tokens) == ("7", generator.tokens)


def test_a_dead_end_is_not_accepted_however_well_it_scores():
    generator = in_turn({"": ["fine words", "Answer: 7"]})
    (found,) = beam(sampler(generator, by_step({"fine words": 1.0})), [PROBLEM], 2, SelectConfig())
    assert found.solution.answer == "7"


def test_a_long_solution_is_written_to_its_end_after_max_steps():
    generator = Scripted(lambda question, begun, rng: "step\n" if begun.count("\n") < 9 else "Answer: 7")
    (found,) = beam(sampler(generator, by_step({})), [PROBLEM], 2, plain(max_steps=3))
    assert (len(generator.calls), len(found.solution.steps)) == (3, 10)


@given(st.integers(0, 64), st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_shares_add_up_and_follow_the_weights(total, weights):
    shares = apportion(total, sorted(weights, reverse=True))
    assert sum(shares) == total
    assert shares == sorted(shares, reverse=True)


@pytest.mark.parametrize(
    ("strategy", "config", "sizes"),
    [
        ("beam", SelectConfig(), [2, 4, 8, 16]),
        ("beam", SelectConfig(beam=BeamConfig(width=2, branching=3, subtrees=True)), [2, 4, 6]),
        ("beam", SelectConfig(beam=BeamConfig(curve=False)), [16]),
        ("beam", SelectConfig(num_samples=1), [1]),
        ("dvts", SelectConfig(), [2, 4, 8, 16]),
        ("mcts", SelectConfig(), [2, 4, 8, 16]),
        ("mcts", SelectConfig(beam=BeamConfig(curve=False)), [16]),
        ("mcts", SelectConfig(num_samples=1), [1]),
        ("critic", SelectConfig(), [2, 4, 8, 16]),
        ("critic", SelectConfig(critic_rounds=2), [2, 3]),
        ("critic", SelectConfig(num_samples=1), [1]),
    ],
)
def test_a_search_is_measured_at_each_budget_and_draws_that_many(strategy, config, sizes):
    found = search(strategy, sampler(Scripted(lambda *_: "Answer: 7"), by_step({})), [PROBLEM], config)
    assert {n: best.tokens for n, (best,) in found.items()} == {n: 9 * n for n in sizes}


def test_a_round_is_one_call_for_all_problems_however_long_each_takes():
    def policy(question, begun, rng):
        return "step\n" if begun.count("\n") < int(question) else f"Answer: {question}"

    generator, prm = Scripted(policy), Judge(lambda question, steps: [0.5] * len(steps))
    problems = [Problem(str(n), str(n), str(n)) for n in (2, 0, 3, 1)]
    found = beam(sampler(generator, prm), problems, 2, plain())
    assert [best.solution.answer for best in found] == ["2", "0", "3", "1"]
    assert ([len(call) for call in generator.calls], prm.calls) == ([8, 6, 4, 2], 4)


def test_each_strategy_has_one_entry_and_an_unknown_search_is_refused():
    assert sorted([*SEARCHES, *PICKERS, "oracle"]) == sorted(STRATEGIES)
    with pytest.raises(InputError, match="no search 'baem'"):
        search("baem", sampler(in_turn({})), [PROBLEM], SelectConfig())
