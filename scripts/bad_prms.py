"""Two PRMs for the sweep `verdict`: a run's own with its classes exchanged, and one that learned shuffled labels.

python scripts/bad_prms.py RUN FOLDER
"""

import random
import sys
from dataclasses import replace
from itertools import islice
from pathlib import Path

from rewards.models import PRM
from rewards.training.stage import train_prm
from stepward import load_config
from stepward.records import LabelledSolution
from stepward.run import Run


def invert(source: Path, folder: Path) -> None:
    prm = PRM.load(source / "prm", "float32")
    for weight in prm.model.score.parameters():
        weight.data = weight.data.flip(0)
    calibration = prm.scoring.calibration
    prm.scoring = replace(prm.scoring, calibration=replace(calibration, shift=-calibration.shift))
    prm.save(folder / "inverted")


def shuffle(source: Path, folder: Path) -> None:
    flags = ["--prm.max_steps", "200", "--prm.model_name_or_path", str(source / "warmup")]
    run = Run(load_config(source / "config.yaml", flags), folder)
    real = [s for s in replace(run, folder=source).read("labels.jsonl", LabelledSolution) if s.made is None]
    labels = [label for solution in real for label in solution.labels]
    shuffled = iter(random.Random(0).sample(labels, len(labels)))
    run.write("labels.jsonl", [replace(s, labels=tuple(islice(shuffled, len(s.steps)))) for s in real])
    train_prm(run)
    (folder / "prm").rename(folder / "shuffled")


if __name__ == "__main__":
    for make in (invert, shuffle):
        make(Path(sys.argv[1]), Path(sys.argv[2]))
