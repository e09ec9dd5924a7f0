"""Answering one question with the models of a run."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from rewards.loading import load_orm, load_prm
from rewards.scorers import OutcomeScorer, StepScorer, threshold_of
from rewards.search.sampler import ScoringSampler
from rewards.search.scored import ScoredSolution
from selection.calibrated_vote import fit_trust
from selection.loading import load_generator
from selection.needs import check_request
from selection.pool import Pool
from selection.searches import SEARCHES, search
from selection.strategies import Candidate, pick
from stepward.config.loading import load_config
from stepward.config.selection import Strategy
from stepward.errors import InputError
from stepward.generation.generator import SamplingBackend
from stepward.pipeline.manifest import Manifest
from stepward.records import Problem
from stepward.run import Run, find_model
from stepward.verifiers import verifier_name_without_rows


class Answerer:
    """A run's generator and reward models. Each is loaded when it is first needed, and then kept.

    A `prm` or an `orm` of your own takes the place of the run's.
    """

    def __init__(self, run: Run, *, prm: StepScorer | None = None, orm: OutcomeScorer | None = None) -> None:
        self._run, self._given_prm, self._given_orm = run, prm, orm

    @classmethod
    def load(
        cls,
        run_dir: str | Path,
        overrides: Sequence[str] = (),
        *,
        prm: StepScorer | None = None,
        orm: OutcomeScorer | None = None,
    ) -> Self:
        """From a run folder, with flags such as `["--select.num_samples", "4"]` on top of its config."""
        folder = Path(run_dir).expanduser()
        if not (folder / "config.yaml").is_file():
            raise InputError(f"{folder} holds no run. Name the folder that `stepward run` made.")
        return cls(Run(load_config(folder / "config.yaml", overrides), folder), prm=prm, orm=orm)

    @property
    def threshold(self) -> float | None:
        """The PRM doubts a step that scores below this. None if the run has no PRM."""
        return None if self._prm is None else threshold_of(self._prm)

    def solve(self, question: str, strategy: Strategy = "prm") -> ScoredSolution:
        """The solution that the strategy gives at its largest budget. Its steps are scored if the run has a PRM."""
        config = self._run.config.select.only(strategy)
        config = replace(config, beam=replace(config.beam, curve=False))
        given = [kind for kind, model in {"prm": self._given_prm, "orm": self._given_orm}.items() if model is not None]
        check_request(self._run, question, strategy, given)
        orm = self._orm if "orm" in config.reward_models() else None
        sampler = ScoringSampler(self._generator, self._run.decoding, self._run.seed("solve"), self._prm, orm)
        problems = [Problem("question", question.strip())]
        if strategy in SEARCHES:
            found = search(strategy, sampler, problems, config)
            return found[max(found)][0]
        (pool,) = sampler.pools(problems, 1 if strategy == "cot" else config.num_samples)
        candidates = [Candidate.of(sample, config.aggregate) for sample in pool]
        trust = self.trust if strategy == "calibrated" else 0
        return pool[pick(strategy, candidates, config.weighted_by, self._generator.verifier, trust)].with_cost_of(pool)

    @cached_property
    def trust(self) -> float:
        """The calibrated vote's, as the select stage fitted it. If that is out of date, it is fitted now."""
        run, config, manifest = self._run, self._run.config.select, Manifest(self._run)
        stage = manifest.stages["select"]
        fits = manifest.results(stage).get("selection_trust")
        if fits and self._given_prm is None and not manifest.why_outdated(stage):
            return float(fits[-1]["trust"])
        problems = list(filter(run.verifier.can_judge, run.problems.validation[: config.num_problems]))
        if not problems:
            raise InputError("The calibrated vote needs validation problems with gold answers. Set data.validation.")
        sampler = ScoringSampler(self._generator, run.decoding, run.seed("select"), self._prm, desc="calibrating")
        pools = [Pool(tuple(pool), run.verifier) for pool in sampler.pools(problems, config.num_samples)]
        return fit_trust(pools, config.num_samples, config.aggregate)

    @cached_property
    def _generator(self) -> SamplingBackend:
        config = self._run.config
        config = replace(config, data=replace(config.data, verifier=verifier_name_without_rows(config.data)))
        return load_generator(replace(self._run, config=config), config.select.generator)

    @cached_property
    def _prm(self) -> StepScorer | None:
        is_found = find_model(self._run.config, self._run.folder, "prm") is not None
        return load_prm(self._run) if self._given_prm is None and is_found else self._given_prm

    @cached_property
    def _orm(self) -> OutcomeScorer:
        return load_orm(self._run) if self._given_orm is None else self._given_orm
