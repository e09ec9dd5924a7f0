import pytest

from stepward.config.generator import Example, FormatConfig
from stepward.errors import InputError
from stepward.generation.generator import Generator, Task, stop_ids
from stepward.generation.prompts import encode_prompt
from stepward.models.engine.sampling import Decoding
from stepward.records import Message, Problem
from stepward.steps import closed_steps
from tests.parts import bpe_tokenizer, random_model

FORM = FormatConfig("Be brief.", [Example("1+1", "Answer: 2\n")], {"enable_thinking": False})


def prompt(template, messages=()):
    tokenizer = bpe_tokenizer()
    tokenizer.chat_template = template
    return tokenizer.decode(encode_prompt("2+2", tokenizer, FORM, messages))


def test_the_chat_template_gets_the_system_prompt_the_examples_and_its_arguments():
    template = "{% for m in messages %}[{{ m.role }} {{ m.content }}]{% endfor %}{{ enable_thinking }}"
    assert prompt(template) == "[system Be brief.][user 1+1][assistant Answer: 2][user 2+2]False"


def test_a_base_model_gets_plain_text_whose_examples_end_with_the_stop_token():
    assert prompt(None) == "Be brief.\n\nQuestion: 1+1\nAnswer: 2</s>Question: 2+2\n"


TURNS = (Message("system", "Use digits."), Message("user", "3+3"), Message("assistant", "6"))


def test_a_rows_system_message_joins_the_system_prompt_and_its_turns_follow_the_examples():
    template = "{% for m in messages %}[{{ m.role }} {{ m.content }}]{% endfor %}"
    assert prompt(template, TURNS) == (
        "[system Use digits.\n\nBe brief.][user 1+1][assistant Answer: 2][user 3+3][assistant 6][user 2+2]"
    )
    assert prompt(None, TURNS) == (
        "Use digits.\n\nBe brief.\n\nQuestion: 1+1\nAnswer: 2</s>Question: 3+3\n6</s>Question: 2+2\n"
    )


def test_the_generator_reads_each_problems_own_turns():
    solver = generator(1)
    samples = solver.sample([Problem("1", "2+2", messages=TURNS), Problem("2", "2+2")], 1, Decoding(), seed=0)
    assert [solver.tokenizer.decode(sample.prompt) for sample in samples] == [
        "Use digits.\n\nQuestion: 3+3\n6</s>Question: 2+2\n",
        "Question: 2+2\n",
    ]


def test_a_template_that_refuses_names_the_settings():
    with pytest.raises(InputError, match=r"No system role.*format\.system_prompt"):
        prompt("{{ raise_exception('No system role') }}")


def generator(response_length=8, **options):
    return Generator(random_model(vocab_size=400, **options), bpe_tokenizer(), FormatConfig(), response_length)


def test_all_of_a_models_stop_tokens_stop_it():
    assert stop_ids(random_model(eos_token_id=[7, 9]), bpe_tokenizer()) == {2, 7, 9}


def test_a_continuation_keeps_its_beginning_and_the_length_limit():
    solver = generator(12)
    (group,) = solver.solve([Task(Problem("1", "q"), "Add 1.\n")], 4, Decoding(), seed=0)
    assert all(sample.solution.steps[0] == "Add 1." for sample in group)
    assert max(len(s.completion.tokens) for s in group) == 12 - len(solver.tokenizer.encode("Add 1.\n"))


def test_a_problem_that_comes_twice_gets_other_samples():
    samples = generator().sample([Problem("1", "q")] * 2, 2, Decoding(), seed=0)
    assert len({sample.completion.tokens for sample in samples}) == 4


def test_a_prompt_that_leaves_no_room_is_refused():
    with pytest.raises(InputError, match=r"Problem p7 .* at most 16"):
        generator(max_position_embeddings=16).sample([Problem("p7", "q" * 20)], 1, Decoding(), seed=0)


def test_one_step_stops_at_the_next_separator_and_is_not_cut():
    tokenizer = bpe_tokenizer()
    generator = Generator(random_model(vocab_size=400), tokenizer, FormatConfig(), response_length=200)
    (samples,) = generator.solve([Task(Problem("1", "q"), "first\n", one_step=True)], 8, Decoding(), seed=0)
    paused = [sample for sample in samples if sample.paused]
    assert len(paused) > 4
    for sample in paused:
        assert closed_steps(sample.solution.text, generator.prompt_format) >= 2
        assert closed_steps("first\n" + generator.decode(sample.completion.tokens[:-1]), generator.prompt_format) == 1
        assert not sample.solution.truncated
