"""A run: a config, the folder that its stages read and write, and what they load from the two.

torch is imported only with a model, so that a command can tell at once what a run folder holds.
"""

from collections.abc import Iterable
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from stepward.config import Config
from stepward.data.run_files import read_records
from stepward.data.splits import Splits, load_splits
from stepward.records import Solution
from stepward.runtime.process import is_first_process
from stepward.runtime.seeds import derive_seed
from stepward.utils.files import write_lines
from stepward.verifiers import Verifier, require_verdicts, verifier_for

if TYPE_CHECKING:
    import torch
    from transformers import PreTrainedModel, PreTrainedTokenizerBase

    from stepward.generation.generator import SamplingBackend
    from stepward.models.engine.sampling import Decoding

Record = TypeVar("Record", bound=Solution)


@dataclass(frozen=True)
class Run:
    config: Config
    folder: Path
    staging: Path | None = None  # where a stage writes while its earlier output has to stay in the folder
    unread: frozenset[str] = frozenset()  # the stages whose output `evaluate` does without

    def with_fields(self, **fields: Any) -> Self:
        """A copy that keeps the problems and the verifier, if they are loaded."""
        vars(changed := copy(self)).update(fields)
        return changed

    @cached_property
    def problems(self) -> Splits:
        return load_splits(self.config.data)

    @cached_property
    def verifier(self) -> Verifier:
        return verifier_for(self.config.data)

    @property
    def dtype(self) -> "torch.dtype":
        from stepward.runtime.devices import compute_dtype

        return compute_dtype(self.config.precision)

    @property
    def decoding(self) -> "Decoding":
        from stepward.models.engine.sampling import Decoding

        sampling = self.config.sampling
        return Decoding(sampling.temperature, sampling.top_p, sampling.top_k)

    @property
    def generator_source(self) -> tuple[str, str | None]:
        """Name and revision of the generator that PPO starts from: the SFT model, if the run has one."""
        if self.config.warmup.source != "none":
            return str(self.folder.resolve() / "warmup"), None
        return str(self.config.model.model_name_or_path), self.config.model.model_revision

    def require_verdicts(self, needed_by: str, remedy: str = "") -> None:
        require_verdicts(self.verifier, self.problems.train, needed_by, remedy)

    def seed(self, purpose: str) -> int:
        return derive_seed(self.config.seed, purpose) % 2**32

    def load_generator(self, name: str | None = None) -> "SamplingBackend":
        """The run's own, or the named model or adapter. That never runs on `server.base_url`, which holds another."""
        from stepward.generation.backends import find_backend

        is_served = name is None and self.config.server.base_url is not None
        backend = find_backend("server" if is_served else self.config.sampling.backend)
        source = self.generator_source if name is None else (name, None)
        return self._resumable(backend.load(self.config, *source, self.verifier))

    def as_generator(self, model: "PreTrainedModel", tokenizer: "PreTrainedTokenizerBase") -> "SamplingBackend":
        """For the model that `model.model_name_or_path` names, once it is loaded."""
        from stepward.generation.backends import find_backend
        from stepward.runtime.devices import distributed_state

        config, model = self.config, model.to(distributed_state().device)
        settings = config.format, config.sampling, self.dtype, self.verifier, config.model.model_revision
        return self._resumable(find_backend(config.sampling.backend).wrap(model, tokenizer, *settings))

    def unfinished(self, stage: str) -> Path:
        """Where a stage keeps what it needs to resume, until it is finished."""
        return self.folder / "unfinished" / stage

    def output(self, name: str) -> Path:
        return (self.staging or self.folder) / name

    def write(self, name: str, records: Iterable[Any]) -> None:
        if is_first_process():
            write_lines(self.output(name), records)

    def read(self, name: str, kind: type[Record]) -> list[Record]:
        """The records of one of the run's files, which a user may have edited."""
        return read_records(self.folder / name, kind)

    def _resumable(self, backend: "SamplingBackend") -> "SamplingBackend":
        from stepward.generation.resumable import ResumableBackend

        return ResumableBackend(backend, self.config.sampling.batch_size * self.config.sampling.save_batches)


def find_model(config: Config, folder: Path, kind: str) -> str | None:
    """The name of a run's PRM or ORM, or None if its config names none and none has been trained."""
    saved = str((folder / kind).resolve()) if any((folder / kind).glob("[!.]*")) else None
    return getattr(config, kind).trained or saved
