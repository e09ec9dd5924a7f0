import re

import pytest

from stepward.report.terminal import print_results
from tests.stepward.report.html.folders import summary


@pytest.mark.parametrize("kind", ["prm", "orm"])
def test_a_reward_model_that_was_measured_alone_has_its_tables(tmp_path, capsys, kind):
    figures = summary()["prm"] if kind == "prm" else {"accuracy": 0.9, "roc_auc": 0.97}
    print_results({kind: figures | {"files": {"mine.jsonl": figures}}}, tmp_path)
    output = capsys.readouterr().out
    assert re.findall(r"Reward models on (.*)", output) == ["held-out problems", "mine.jsonl"]
    assert len(re.findall(r"ROC-AUC +0\.970", output)) == 2
    assert not re.search(r" - *$", output, re.MULTILINE)  # no column for the other model
