import pytest

from stepward import load_config
from stepward.config.loading import with_settings
from stepward.doctor.trials import TRIALS
from stepward.doctor.workload import Workload
from stepward.run import Run


@pytest.mark.parametrize(("accumulated", "passes"), [(2, 1), (4, 2), (64, 2)])
def test_ppos_trial_accumulates_gradients_if_the_real_stage_does(accumulated, passes, tmp_path):
    flags = "--data.chains.count 200 --ppo.per_device_train_batch_size 1 --ppo.num_generations 2"
    flags += f" --ppo.num_mini_batches 2 --ppo.gradient_accumulation_steps {accumulated}"
    config = load_config("tiny", flags.split())
    tried = with_settings(config, dict(TRIALS["ppo"](Workload(Run(config, tmp_path))).settings)).ppo
    assert tried.local_batch_size(1) // tried.num_mini_batches == passes


def test_the_solutions_that_sibling_labels_add_are_counted_after_generate(tmp_path):
    def rows(stage, siblings):
        flags = f"--data.chains.count 200 --generate.num_problems 50 --label.siblings {siblings}"
        return TRIALS[stage](Workload(Run(load_config("tiny", flags.split()), tmp_path))).rows

    assert rows("generate", 4) == rows("generate", 0) == 100
    assert rows("label", 4) == pytest.approx(1.5 * rows("label", 0))
