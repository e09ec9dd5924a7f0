from stepward.config import FormatConfig, ScratchConfig
from stepward.generation.generator import Generator
from stepward.models.engine.sampling import Decoding
from stepward.models.scratch import scratch_model, scratch_tokenizer
from stepward.records import Problem


def test_both_ways_give_what_each_gives_alone_and_read_a_prompt_once():
    tokenizer = scratch_tokenizer()
    model = scratch_model(ScratchConfig(24, 24, 1, 2), tokenizer)
    generator = Generator(model, tokenizer, FormatConfig(), 6)
    problems = [Problem("a", "11+1-5", "7"), Problem("b", "22+2-3", "21")]
    apart = [[sample.solution for (sample,) in generator.solve(problems, 1, Decoding(t), 3)] for t in (1, 0)]
    assert apart[0] != apart[1]

    read = []
    model.get_input_embeddings().register_forward_hook(lambda _, ids, __: read.append(ids[0].numel()))
    sampled, greedy = generator.sample_and_greedy(problems, Decoding(1), 3)
    assert [[sample.solution for sample in samples] for samples in (sampled, greedy)] == apart
    fed_back = sum(sample.cost - 1 for sample in sampled + greedy)
    assert sum(read) - fed_back <= sum(len(sample.prompt) for sample in sampled)
