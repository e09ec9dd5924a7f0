import pytest

from stepward import load_config
from stepward.cli import main
from stepward.config.quick import cut_down
from stepward.utils.packaged import PACKAGED


@pytest.mark.parametrize("name", sorted(path.stem for path in PACKAGED.glob("configs/*.yaml")))
def test_every_packaged_config_is_cut_to_two_updates_on_its_real_models(name):
    config = load_config(name)
    quick = cut_down(config)
    assert quick.ppo.total_episodes <= 2 * quick.ppo.local_batch_size(1) <= 128
    assert (quick.model, quick.sampling, quick.format) == (config.model, config.sampling, config.format)
    assert (quick.warmup == config.warmup) == (config.model.model_name_or_path is None)
    assert cut_down(quick) == quick


def test_nothing_is_raised_and_an_update_still_holds_whole_groups_and_minibatches():
    flags = ["--data.test_limit=3", "--ppo.num_generations=6", "--ppo.episodes_per_update=480"]
    quick = cut_down(load_config("small", flags))
    assert (quick.data.test_limit, quick.ppo.per_device_train_batch_size, quick.ppo.total_episodes) == (3, 16, 96)


def test_the_flag_spares_the_real_run_and_yields_to_dotted_flags(tmp_path, monkeypatch):
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("stepward.cli.run.run", lambda config, folder, **_: calls.append((config, folder)))
    main(["run", "--config", "small", "--quick", "--data.test_limit", "50"])
    ((config, folder),) = calls
    assert (folder.as_posix(), config.data.test_limit, config.data.validation_limit) == ("runs/small-quick", 50, 16)


def test_a_launch_of_several_processes_gets_two_updates_too(tmp_path, monkeypatch):
    configs = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WORLD_SIZE", "4")
    monkeypatch.setattr("stepward.cli.run.run", lambda config, folder, **_: configs.append(config))
    main(["run", "--config", "small", "--quick"])
    assert [config.ppo.total_episodes for config in configs] == [2 * 4 * 16]
