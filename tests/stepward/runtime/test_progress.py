import itertools
import re

from stepward.runtime.progress import progress_bar
from tests.rl.test_trainer import curves
from tests.rl.test_tree import tree_trainer


def test_the_time_left_counts_work_that_did_not_move_the_bar(monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr("tqdm.std.time", lambda: clock[0])
    with progress_bar("ppo", 12, "update", initial=1) as bar:
        for seconds, done in (560, 0), (40, 1):
            clock[0] += seconds
            bar.update(done)
        assert "2/12 [10:00<1:40:00" in str(bar)


def test_in_a_log_file_each_update_is_shown_with_its_own_figures(tmp_path, monkeypatch, capsys):
    clock = itertools.count(0, 100)
    monkeypatch.setattr("tqdm.std.time", lambda: next(clock))
    tree_trainer(tmp_path, total_episodes=48, learning_rate=0.03).train()
    first_lines = {}
    for done, reward in re.findall(r"ppo: .*?(\d)/3 [^\r]*?reward/total=(-?[\d.]+)", capsys.readouterr().err):
        first_lines.setdefault(int(done), reward)
    assert first_lines == {row["update"]: f"{row['reward/total']:.3f}" for row in curves(tmp_path)}
    assert len(set(first_lines.values())) == 3
