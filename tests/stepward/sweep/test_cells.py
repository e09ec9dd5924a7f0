import csv
import re
import shutil
from pathlib import Path

import pytest

from stepward import InputError, load_config
from stepward.report.sweep.conclusion import conclusion
from stepward.report.sweep.tables import sweep_tables
from stepward.sweep.cells import find_sweep, read_cells
from stepward.sweep.graph import CellRun, plan
from stepward.sweep.pool import longest_first
from stepward.sweep.results import SweepResults
from stepward.utils.files import write_json, write_lines
from tests.stepward.sweep.runs import write_result

ROOT = Path(__file__).parents[3]
SMALL = ["--data.chains.count", "60"]
IN_THE_DOCS = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/sweeps.md").read_text(), re.DOTALL)


@pytest.fixture
def cells(tmp_path):
    def read(text, *flags):
        (tmp_path / "sweep.yaml").write_text(text)
        return read_cells(tmp_path / "sweep.yaml", flags)

    return read


def test_cells_are_crossed_with_the_grid_on_top_of_the_common_settings(cells, tmp_path):
    (tmp_path / "base.yaml").write_text("extends: tiny\nppo: {gamma: 0.5}")
    text = """
    config: base.yaml
    seeds: [3, 1]
    settings: {ppo: {kl_coef: 0.3, cliprange: 0.1}}
    cells: [{name: orm, reward.prm_weight: 0}, {ppo.cliprange: 0.4, config: tiny}]
    grid: {ppo.learning_rate: [1e-5, 1]}
    """
    first, _, _, last = read = cells(text, "--ppo.kl_coef=0.7")
    assert [cell.label for cell in read[1:3]] == [
        "orm, learning_rate=1.0",
        "cliprange=0.4, config=tiny, learning_rate=1e-05",
    ]
    assert first.settings == {"reward.prm_weight": 0, "ppo.learning_rate": 1e-5}
    assert (first.name, first.seeds) == ("orm", (3, 1))
    used = [(c.config.ppo.gamma, c.config.ppo.cliprange, c.config.ppo.kl_coef) for c in (first, last)]
    assert used == [(0.5, 0.1, 0.7), (1, 0.4, 0.7)]


def test_one_point_of_a_grid_can_be_the_baseline_of_all_others(cells):
    text = "grid: {reward.prm_weight: [0, 1], ppo.lam: [0.5, 1]}\nbaseline: {reward.prm_weight: 0%s}"
    first, baseline, *others = cells(text % ", ppo.lam: 1")
    assert (baseline.baseline, {cell.baseline for cell in (first, *others)}) == (None, {baseline.label})
    with pytest.raises(InputError, match="2 cells have"):
        cells(text % "")


def test_the_sweep_against_the_verifier_takes_any_config_and_can_be_cut_down():
    read = read_cells(find_sweep("against_verifier"), config="word_problems", quick=True)
    assert [cell.baseline for cell in read] == [None, *["verifier"] * 3]
    assert {(cell.seeds, cell.config.ppo.total_episodes) for cell in read} == {((0, 1), 128)}


def test_a_cell_has_the_baseline_at_its_own_point_of_the_grid(cells):
    text = """
    baseline: a
    cells: [{name: a}, {ppo.gamma: 0.5}, {name: b, baseline: 3}, {name: 3}, {name: c, baseline: null}]
    grid: {ppo.learning_rate: [1e-5, 1]}
    """
    assert {cell.label: cell.baseline for cell in cells(text) if cell.baseline} == {
        "gamma=0.5, learning_rate=1e-05": "a, learning_rate=1e-05",
        "gamma=0.5, learning_rate=1.0": "a, learning_rate=1.0",
        "b, learning_rate=1e-05": "3, learning_rate=1e-05",
        "b, learning_rate=1.0": "3, learning_rate=1.0",
    }


def test_cells_of_several_configs_name_their_own_baselines(cells):
    assert [cell.baseline for cell in cells(IN_THE_DOCS[2])] == ["short checker", None, "long checker", None]


def test_a_baseline_with_other_problems_is_warned_of_and_one_with_other_seeds_refused(cells, tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr("stepward.sweep.cells.logger.warning", lambda _, *labels: warnings.append(labels))
    cells("baseline: a\ncells: [{name: a}, {name: b, data.seed: 5}]")
    assert warnings == [("b", "a")]
    (tmp_path / "other.yaml").write_text("extends: tiny\nseed: 9")
    with pytest.raises(InputError, match="different seeds"):
        cells("baseline: a\ncells: [{name: a}, {name: b, config: other.yaml}]")


def test_a_seed_on_the_command_line_stands_in_for_the_files(cells):
    assert cells("seeds: [0, 1]", "--seed", "7")[0].seeds == (7,)


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("gird: {}", [], "Did you mean grid?"),
        ("grid: {ppo.lamb: [1]}", [], "unknown key ppo.lamb. Did you mean ppo.lam?"),
        ("grid: {ppo.lam: 1}", [], "needs a list of values"),
        ("grid: {ppo.lam: [2]}", [], "cell lam=2: ppo.lam is 2"),
        ("grid: {ppo.lam: [1, 1.0]}", [], "the cell lam=1.0 twice"),
        ("grid: {ppo.lam: [1]}", ["--ppo.lam", "0"], "would set all cells alike"),
        ("grid: {ppo.lam: [1]}\ncells: [{ppo.lam: 0}]", [], "both cells and grid"),
        ("grid: {seed: [1]}", [], "List the seeds under `seeds`"),
        ("seed_key: ppo.seed\nsettings: {ppo.seed: 1}", [], "sets ppo.seed. List the seeds"),
        ("seed_key: data.seed", [], "`seed_key: ppo.seed`"),
        ("cells: [orm]", [], "cells has the wrong form"),
        ("seeds: 5", [], "`seeds: [0, 1, 2]`"),
        ("seeds: [1, 1]", [], "the seed 1 twice"),
        ("seeds: [-1]", [], "whole numbers"),
        ("config: nowhere", [], "no config file nowhere"),
        (f"grid: {{ppo.save_steps: {[*range(101)]}}}\nseeds: {[*range(100)]}", [], "10,100 runs"),
        (
            "baseline: chekker\ncells: [{name: checker}]",
            [],
            "baseline chekker is no cell's name. Choose from: checker.",
        ),
        ("cells: [{baseline: a}]", [], "Give one of `cells` that `name`"),
        ("baseline: [a]", [], "`baseline: orm`"),
        ("parameters: {}", [], "wandb sweep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_sweep_file_is_refused_with_the_fix(cells, text, flags, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cells(text, *flags)


def test_every_row_of_the_csv_has_every_varied_setting(cells, tmp_path):
    text = "cells: [{name: a}, {name: b, ppo.lam: 0.5, sampling.top_k: 3}, {name: c, config: tiny_long}]"
    work = plan(cells(text, *SMALL), tmp_path, overwrite=False)
    SweepResults(work.runs, work.pending, tmp_path).write_tables()
    rows = list(csv.DictReader((tmp_path / "sweep.csv").read_text().splitlines()))
    assert [[row[key] for key in ("config", "ppo.lam", "sampling.top_k")] for row in rows] == [
        ["tiny", "0.8", "null"],
        ["tiny", "0.5", "3"],
        ["tiny_long", str(work.runs[2].config.ppo.lam), "null"],
    ]


def test_a_sweep_of_an_earlier_release_keeps_its_defaults(tmp_path):
    (stored := tmp_path / "store/ppo-1").mkdir(parents=True)
    shutil.copy(ROOT / "tests/promises/released/stopped/config.yaml", stored)
    old, new = (read_cells(None, folder=folder)[0].config for folder in (tmp_path, tmp_path / "new"))
    assert (old.format.keep_blocks, new.format.keep_blocks) == (False, True)


def test_a_damaged_stage_in_the_store_is_named_and_redone_on_request(cells, tmp_path):
    own = cells("cells: [{name: a}]", *SMALL)
    node = plan(own, tmp_path, overwrite=False).pending[0]
    node.manifest.begin(node.stage, afresh=True)
    (node.folder / "warmup").mkdir()
    node.manifest.finish(node.stage, {}, 0)
    with pytest.raises(InputError, match=r"warmup/config\.json is missing\. Pass --overwrite"):
        plan(own, tmp_path, overwrite=False)
    assert [stale.folder for stale in plan(own, tmp_path, overwrite=True).stale] == [node.folder]


def test_a_packaged_sweep_is_found_by_its_name():
    assert find_sweep("wandb") == ROOT / "configs/sweeps/wandb.yaml"
    with pytest.raises(InputError, match="no sweep file nowhere"):
        find_sweep("nowhere")


def made(nodes):
    return [node.stage.name for node in nodes]


def test_the_docs_sweep_shares_its_stages_and_starts_with_the_longest_chains(cells, tmp_path):
    work = plan(cells(IN_THE_DOCS[0], *SMALL), tmp_path / "out", overwrite=False)
    readers = {node: sum(node in run.nodes for run in work.runs) for node in work.pending}
    shared = ("warmup", "generate", "label", "train-prm", "train-orm", "evaluate")
    assert sorted(made(work.pending)) == sorted([*shared * 3, *["ppo"] * 12])
    order = made(longest_first(work.pending, readers))
    assert order[:9] == ["warmup"] * 3 + ["generate"] * 3 + ["label"] * 3
    assert order[-15:] == ["evaluate"] * 3 + ["ppo"] * 12
    assert not (tmp_path / "out").exists()


def test_seeds_of_ppo_alone_share_all_other_stages(cells, tmp_path):
    work = plan(cells("seed_key: ppo.seed\nseeds: [0, 4]\nsettings: {seed: 7}", *SMALL), tmp_path, overwrite=False)
    assert [(run.seed, run.config.ppo.seed, run.config.seed) for run in work.runs] == [(0, 0, 7), (4, 4, 7)]
    assert made(node for node in work.runs[1].nodes if node not in work.runs[0].nodes) == ["ppo"]


def test_a_stage_is_made_again_only_for_what_it_reads(cells, tmp_path):
    text = """
    cells:
      - {}
      - {prm.learning_rate: 0.5}
      - {ppo.save_total_limit: 7, select.num_samples: 2}
    """
    base, other_prm, same = plan(cells(text, *SMALL), tmp_path, overwrite=False).runs
    assert made(node for node in other_prm.nodes if node not in base.nodes) == ["train-prm", "evaluate", "ppo"]
    assert (same.nodes, same.folder) == (base.nodes, base.folder)
    (other_data,) = plan(cells("", "--data.chains.count", "70"), tmp_path, overwrite=False).runs
    assert {node.folder for node in other_data.nodes}.isdisjoint(node.folder for node in base.nodes)


def test_unfinished_work_outlives_a_restart_and_is_only_dropped_if_stale_and_on_request(cells, tmp_path):
    def restart(overwrite):
        work = plan(read, tmp_path / "out", overwrite)
        work.clear_stale()
        return work.pending

    def stopped_in(node):
        node.manifest.begin(node.stage, afresh=True)
        (part := node.folder / "unfinished" / node.stage.name / "part").touch()
        return part

    read = cells("", *SMALL)
    warmup, generate, *_ = restart(overwrite=False)
    sound = stopped_in(warmup)
    assert restart(overwrite=False)[0].folder == warmup.folder and sound.exists()
    stale = stopped_in(generate)  # it cannot have read from a warm-up that is not finished
    with pytest.raises(InputError, match="holds work of the generate stage"):
        restart(overwrite=False)
    restart(overwrite=True)
    assert (sound.exists(), stale.exists()) == (True, False)


def test_a_sweep_of_the_checker_alone_trains_no_reward_model(cells, tmp_path):
    text = "settings: {reward: {prm_weight: 0, orm_weight: 0, checker_weight: 1}}"
    assert made(plan(cells(text, *SMALL), tmp_path, overwrite=False).pending) == ["warmup", "ppo"]


def test_a_model_that_only_the_last_cell_names_is_checked_first(cells, tmp_path):
    with pytest.raises(InputError, match=r"Cell big: The model \./nowhere cannot be loaded"):
        plan(cells("cells: [{}, {name: big, orm.model_name_or_path: ./nowhere}]", *SMALL), tmp_path, overwrite=False)


def test_a_cell_that_is_put_together_from_others_is_as_if_parsed_and_is_checked(cells):
    grid = "grid: {ppo.lam: [0, 1], format.step_separator: [';', '\\n']}\nsettings: {ppo.gamma: 0.1}"
    flags = ["--ppo.gamma=0.2", "--ppo.lam=1", "--format.step_separator=\\n"]
    assert cells(grid, flags[0])[-1].config == load_config("tiny", flags)
    with pytest.raises(InputError, match=r"prm_weight=0, orm_weight=0: .* nothing to learn"):
        cells("grid: {reward: {prm_weight: [1, 0], orm_weight: [1, 0]}}")


@pytest.mark.parametrize("name", sorted({path.stem for path in (ROOT / "configs/sweeps").glob("*.yaml")} - {"wandb"}))
def test_every_packaged_sweep_has_cells_that_differ(name):
    found = read_cells(find_sweep(name))
    assert len({repr(cell.config) for cell in found}) == len(found)


def test_excluded_combinations_are_left_out_before_they_are_checked(cells):
    text = """
    grid: {reward.prm_weight: [0, 1], reward.orm_weight: [0, 1], ppo.learning_rate: [1e-5]}
    exclude: [{reward: {prm_weight: 0.0, orm_weight: 0}}, {reward.orm_weight: 1, ppo.learning_rate: 0.00001}]
    """
    assert [cell.label for cell in cells(text)] == ["prm_weight=1.0, orm_weight=0.0, learning_rate=1e-05"]
    assert len(cells(IN_THE_DOCS[1])) == 5


@pytest.mark.parametrize(
    ("exclude", "message"),
    [
        ("[{ppo.lam: 0.5}]", "no combination has"),
        ("[{ppo.lamb: 1}]", "no combination has"),
        ("[{}]", "every combination"),
        ("[{name: a, ppo.lam: 1}]", "the baseline of b, lam=1"),
        ("[ppo.lam]", "wrong form"),
    ],
)
def test_an_exclusion_that_cannot_be_meant_is_refused(cells, exclude, message):
    with pytest.raises(InputError, match=message):
        cells(f"baseline: a\ncells: [{{name: a}}, {{name: b}}]\ngrid: {{ppo.lam: [0.9, 1]}}\nexclude: {exclude}")


@pytest.mark.parametrize(
    ("metrics", "validations", "best"),
    [(("valid_proofs", "valid_proofs"), [0.3, 0.1], "a"), (("valid_proofs", "accuracy"), [0.5, 0.6], "b")],
)
def test_cells_are_compared_by_valid_proofs_if_those_chose_every_checkpoint(
    cells, tmp_path, monkeypatch, metrics, validations, best
):
    work = plan(cells("baseline: b\ncells: [{name: a}, {name: b, ppo.lam: 0.5}]", *SMALL), tmp_path, overwrite=False)
    for run, metric, right, proofs in zip(work.runs, metrics, (100, 120), (0.3, 0.1), strict=True):
        summary = write_result(run.folder, right, proofs=round(200 * proofs)).summary
        summary["ppo"]["best_metric"] = f"validation/{metric}"
        write_json(run.folder / "summary.json", summary | {"seconds": {node.stage.name: 1 for node in run.nodes}})
        row = {"update": 2, "episode": 20, "validation/accuracy": right / 200, "validation/valid_proofs": proofs}
        write_lines(run.folder / "ppo/metrics.jsonl", [row])
    monkeypatch.setattr(CellRun, "assemble", lambda _: None)
    results = SweepResults(work.runs, [run.ppo for run in work.runs], tmp_path)
    for run in work.runs:
        results.record(run.ppo, None)
    results.write_curves()
    assert [row["validation"] for row in results.rows] == validations
    assert [row["validation_accuracy"] for row in results.rows] == [0.5, 0.6]
    assert [row["label"] for row in results.rows if row["from_best"] is None] == [best]
    assert ("valid proofs on validation" in (tmp_path / "sweep.svg").read_text()) == (best == "a")
    distance, headline = {
        "a": (-0.2, "With one seed, “a” beats “b” by 20.0 points in valid proofs."),
        "b": (-0.1, "With one seed, every cell does worse than “b”."),
    }[best]
    assert [row["from_best"]["difference"] for row in results.rows if row["from_best"]] == [pytest.approx(distance)]
    assert conclusion(results.rows)[0] == headline
    assert ("Difference in proofs" in sweep_tables(results.rows)[0].header) == (best == "a")
