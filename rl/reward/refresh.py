"""Online reward models, which go on learning during PPO. A frozen one is open to reward hacking as the policy moves."""

import random
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from safetensors.torch import load_model, save_file

from rewards.label_splits import read_split_labels
from rewards.labellers.registry import label_solutions
from rewards.models import RewardModel
from rewards.negatives.synthetic import synthetic_negatives
from rewards.negatives.verified import without_passing
from rewards.training.online import refresh
from stepward.generation.generator import PolicyBackend
from stepward.models.engine.sampling import Decoding
from stepward.models.loading import peft_config
from stepward.records import LabelledSolution
from stepward.run import Run


@dataclass(frozen=True)
class Refresher:
    run: Run
    models: Mapping[str, RewardModel]  # by kind; they are tuned in place

    def __call__(self, generator: PolicyBackend, decoding: Decoding, update: int) -> None:
        """Label fresh solutions of the policy, and tune on them and on as many of the first labels."""
        run, config = self.run, self.run.config.ppo
        seed = run.seed(f"refresh {update}" + ("" if config.seed is None else f" of {config.seed}"))
        rng, train = random.Random(seed), run.problems.train
        problems = rng.sample(train, min(len(train), config.refresh_episodes))
        groups = generator.solve(problems, max(1, config.refresh_episodes // len(problems)), decoding, seed)
        labelled, _ = label_solutions(run, [sample.solution for group in groups for sample in group], seed, generator)
        labelled += rng.sample(self._first_labels, min(len(self._first_labels), len(labelled)))
        steps = {kind: -(-len(labelled) // self._batch_size(kind)) for kind in self.models}
        labelled += without_passing(run, synthetic_negatives(labelled, run.config.label, seed))
        for kind, model in self.models.items():
            own = getattr(run.config, kind)
            rate = config.refresh_learning_rate or own.learning_rate / 10
            adapter = peft_config(own, "TOKEN_CLS")
            refresh(model, labelled, steps[kind], self._batch_size(kind), rate, seed, own.made_weight, adapter)

    def save(self, checkpoint: Path) -> None:
        for kind, model in self.models.items():
            (checkpoint / kind).mkdir(exist_ok=True)
            weights = {name: weight.to("cpu", copy=True) for name, weight in model.model.state_dict().items()}
            save_file(weights, checkpoint / kind / "refreshed.safetensors")

    def load(self, checkpoint: Path) -> None:
        for kind, model in self.models.items():
            if not (path := checkpoint / kind / "refreshed.safetensors").is_file():
                raise OSError(f"{kind}/{path.name} is missing")
            load_model(model.model, path)

    def _batch_size(self, kind: str) -> int:
        return int(getattr(self.run.config, kind).per_device_train_batch_size)

    @cached_property
    def _first_labels(self) -> list[LabelledSolution]:
        learned, _held_out = read_split_labels(self.run)
        return [solution for solution in learned if not solution.made]
