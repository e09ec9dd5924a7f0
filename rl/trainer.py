"""PPO with step rewards, on transformers' `Trainer`.

`PPOTrainer.ppo_update` is one update, from top to bottom. One step of `Trainer` is one minibatch, so `Trainer` owns
the optimiser, the schedule, clipping, checkpoints and the wrapping for several processes.

Where this differs from the `PPOTrainer` of TRL 1.12:
- rewards fall on each step's last token, and the terminal one on the last token itself, not one past it;
- losses are means over the tokens of a minibatch, not means of each forward pass's mean;
- a minibatch is always an optimiser step, and `max_grad_norm` is applied;
- the value head shares the policy's backbone unless `separate_critic` is set.
"""

import copy
import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from peft import PeftConfig, PeftModel, get_peft_model
from torch import Tensor, nn
from torch.utils.data import DataLoader, TensorDataset
from transformers import PreTrainedModel, PreTrainedTokenizerBase, TrainerState, set_seed

from rewards.labellers.exact import BUILT_IN, ExactLabeller
from rewards.models import RewardModel
from rl.learning.actor_critic import ActorCritic, logit_chunks, prepare_policy
from rl.learning.advantages import compute_advantages, with_scale
from rl.learning.arguments import training_arguments
from rl.learning.checkpoints import load_weights, save_critic
from rl.learning.experience import Experience, Rollouts, predict
from rl.learning.frozen import FrozenModels
from rl.learning.losses import LossSums, loss_denominator, ppo_loss
from rl.learning.optimizer import ppo_optimizer
from rl.monitoring.alarms import Alarm, new_alarms
from rl.monitoring.logs import MetricsLogger, log_alarm
from rl.monitoring.monitor import TrainingMonitor
from rl.monitoring.timing import UpdateClock, is_timing
from rl.monitoring.validation import best_metric, is_at_least_as_good, start_row, validation_metrics
from rl.reward.distillation import load_teacher, log_ratios, require_fitting_teacher
from rl.reward.kl_control import next_kl_coef
from rl.reward.mix import Reward
from rl.reward.token_rewards import reward_parts, step_ends
from rl.rollouts.batch import Batch, RolloutContext
from rl.rollouts.registry import ROLLOUTS
from rl.rollouts.sampler import PolicySampler
from rl.rollouts.schedule import BatchSchedule
from stepward.config import FormatConfig, PPOConfig, SamplingConfig
from stepward.config.checks import refuse_clashes
from stepward.config.values import Precision
from stepward.errors import InputError
from stepward.generation.backends import find_backend
from stepward.models.engine.matmuls import upcast_matmuls
from stepward.models.engine.sampling import Decoding
from stepward.models.trainable import restrict_training
from stepward.records import Problem
from stepward.runtime.devices import all_reduce_max, compute_dtype, distributed_state, release_freed_memory
from stepward.runtime.seeds import derive_seed
from stepward.runtime.signals import Stopped, stops_deferred
from stepward.runtime.stopwatch import timed
from stepward.runtime.zero import held_share, uses_deepspeed
from stepward.training.checkpoints import STATE, checkpoint_at
from stepward.training.common import copy_trainable, show_progress
from stepward.training.trainer import ResumableTrainer
from stepward.utils.files import set_usual_mode
from stepward.utils.metric_names import VALIDATION_ACCURACY
from stepward.verifiers import Verifier, VerifierFunction, load_verifier, require_verdicts

logger = logging.getLogger(__name__)


class PPOTrainer(ResumableTrainer):
    """Improves `model` on `train_dataset`. `eval_dataset`, if the `verifier` can judge it, chooses the best checkpoint.

    With a `peft_config` the reference is the adapter switched off; without one, a frozen copy of the model.
    `teacher_model` names the model that `reward.config.teacher_weight` distils.
    vLLM, if `sampling` asks for it, first reads the model from its `name_or_path` at `model_revision`.
    """

    name, remedy = "ppo", "Lower ppo.learning_rate"
    optimizer: torch.optim.Optimizer | None

    def __init__(
        self,
        model: PreTrainedModel,
        processing_class: PreTrainedTokenizerBase,
        reward: Reward,
        train_dataset: Sequence[Problem],
        eval_dataset: Sequence[Problem] = (),
        *,
        config: PPOConfig,
        output_dir: str | Path,
        peft_config: PeftConfig | None = None,
        prompt_format: FormatConfig | None = None,
        sampling: SamplingConfig | None = None,
        precision: Precision = "auto",
        seed: int = 0,
        verifier: str | Verifier | VerifierFunction = "math",
        exact: ExactLabeller = BUILT_IN,
        model_revision: str | None = None,
        teacher_model: str | None = None,
        teacher_revision: str | None = None,
    ) -> None:
        if isinstance(model, PeftModel):
            raise InputError("The model already has an adapter. Pass `model.merge_and_unload()` instead.")
        refuse_clashes(config.reward_clashes(reward.config, reward.step_function is not None))
        verifier = load_verifier(verifier)
        if config.filter_groups:
            require_verdicts(verifier, train_dataset, "ppo.filter_groups")
        sampling, dtype = sampling or SamplingConfig(), compute_dtype(precision)
        config = with_scale(config, reward.has_step_rewards)
        self.config, self.reward, self.exact = config, reward, exact
        eval_seed = derive_seed(seed, "accuracy")
        seed = seed if config.seed is None else derive_seed(seed, "ppo.seed", config.seed) % 2**32
        self.schedule = BatchSchedule(config, train_dataset, distributed_state().num_processes, seed)
        decoding = Decoding(config.temperature or sampling.temperature)
        self.response_length = config.response_length or sampling.response_length
        prompt_format = prompt_format or FormatConfig()
        self.teacher = None
        if reward.config.teacher_weight:
            if teacher_model is None:
                raise InputError("reward.teacher_weight is above 0. Pass a teacher_model, or set the weight to 0.")
            episodes = train_dataset, prompt_format, self.response_length
            require_fitting_teacher(teacher_model, teacher_revision, processing_class, model.config, *episodes)
            self.teacher = load_teacher(teacher_model, teacher_revision, dtype)
        set_seed(seed)
        model = model.to(distributed_state().device)
        if uses_deepspeed():  # which would cast the policy later, and so make it differ from the reference
            for weight in model.parameters():
                weight.data = weight.data.to(dtype)
        self.reference = None
        if config.kl_coef and peft_config is None:
            self.reference = prepare_policy(copy.deepcopy(model).requires_grad_(False).eval())
        peft_config = restrict_training(model, peft_config)
        policy = model if peft_config is None else get_peft_model(model, peft_config)
        sampling = replace(sampling, response_length=self.response_length)
        self.generator = find_backend(sampling.backend).wrap(
            policy, processing_class, prompt_format, sampling, dtype, verifier, model_revision
        )
        super().__init__(
            ActorCritic(policy, decoding.temperature, dtype, config),
            training_arguments(self.schedule, Path(output_dir), dtype),
            eval_dataset=eval_dataset,
            processing_class=processing_class,
            callbacks=[MetricsLogger(Path(output_dir))],
        )
        # For `load_best`. Without an adapter, a reference holds the same weights already.
        self._start_weights = copy_trainable(policy) if eval_dataset and self.reference is None else {}
        self._place_models()
        show_progress(
            self, "ppo", "reward/total", "accuracy", "policy/kl", steps_per_update=self.schedule.steps_per_update
        )
        self.held_share = 1.0  # the share of the policy's weights that this process holds when training starts
        self.sampler = PolicySampler(self.generator, decoding, self.gathered_parameters, eval_seed)
        self.monitor = TrainingMonitor(
            self.sampler, self.schedule, eval_dataset, exact, self._all_reduce, Path(output_dir)
        )
        self._running_update: Iterator[Tensor] = iter(())
        self._clock = UpdateClock()
        self._row: dict[str, Any] = {}  # the metrics of the last update, until `Trainer` logs them

    @property
    def updates(self) -> list[dict[str, Any]]:
        """The metrics so far, with one row for each update."""
        rows = (row for row in self.state.log_history if "update" in row)
        return [{name: value for name, value in row.items() if not is_timing(name)} for row in rows]

    @property
    def alarms(self) -> list[Alarm]:
        """The alarms so far, each at the update that first raised it."""
        return [Alarm(**raised) for row in self.updates for raised in row.get("alarms", ())]

    @property
    def best_metric(self) -> str:
        """The metric that chooses the best checkpoint."""
        if self.state.best_metric is not None:  # an earlier release stored it, and so far has chosen by accuracy
            return VALIDATION_ACCURACY
        return best_metric(self.eval_dataset, next(iter(self.updates), {}))

    def ppo_update(self, model: nn.Module, update: int) -> Iterator[Tensor]:
        """Sample, score, estimate advantages, learn and measure. `Trainer` takes an optimiser step for each `yield`."""
        with self._stoppable():
            start = self.monitor.measure_start() if update == 0 else {}
            self._clock.begin("sampling")
            batch = self.roll_out(update)
        self._clock.begin("scoring")
        rollouts = self.score(batch, update)
        experience = compute_advantages(rollouts, self.config, self._all_reduce)

        self._clock.begin("learning")
        critic_only, loss_sums = self.schedule.trains_critic_alone(update), []
        for episodes in self.schedule.minibatches(update):
            minibatch = experience.select(batch.rows_of(episodes, self.config.num_generations))
            loss, sums = self.learn(model, minibatch, rollouts.kl_coef, critic_only)
            loss_sums += sums
            yield loss

        self._row = start | self.monitor.measure_update(update, rollouts, experience, loss_sums)

    def training_step(self, model: nn.Module, inputs: Any, num_items_in_batch: Any = None) -> Tensor:
        update, step = divmod(self.state.global_step, self.schedule.steps_per_update)
        if step == 0:
            self._running_update = self.ppo_update(model, update)
        if step + 1 < self.schedule.steps_per_update:
            return next(self._running_update)
        (loss,) = self._running_update  # the last minibatch, after which the update runs to its end
        return loss

    def roll_out(self, update: int) -> Batch:
        value_head = self.model.critic if self.model.critic.backbone is None else None
        context = RolloutContext(
            self.sampler,
            self.schedule,
            update,
            self.args.process_index,
            value_head,
            self.reward,
            self.reward_models.in_use,
        )
        self.model.eval()
        with self.sampler.synced():
            return ROLLOUTS[self.config.rollout_method](context)

    def score(self, batch: Batch, update: int) -> Rollouts:
        """Score the samples, and put the rewards on their tokens."""
        config, samples, progress = self.config, batch.samples, self.schedule.progress(update)
        with self.reward_models.in_use():
            components = self.reward([s.solution for s in samples], progress, self._all_reduce, batch.step_scores)
        with (
            timed("predicting", config.local_batch_size(self.args.world_size)),
            self.gathered_parameters(),
            self._reference.in_use(),
        ):
            is_off_policy = self.generator.has_own_weights
            predictions = predict(batch.rows, self.model, self.reference, config, is_off_policy, self.teacher)
        kl_coef, ends = next_kl_coef(self.updates, config), step_ends(samples, self.generator)
        parts = reward_parts(samples, components, ends, config, self.reward.config.length_penalty)
        parts["kl"] = torch.zeros_like(parts["length"]) if config.has_kl_in_loss else -kl_coef * predictions.kl
        ratios = log_ratios(predictions.teacher_logprobs, predictions.logprobs, predictions.is_response)
        return Rollouts(
            batch, predictions, components, ends, parts, kl_coef, self.reward.config.teacher_weight * ratios
        )

    def learn(
        self, model: nn.Module, minibatch: Experience, kl_coef: float, critic_only: bool = False
    ) -> tuple[Tensor, list[LossSums]]:
        """Accumulate the gradient of the minibatch's mean loss, over all processes."""
        config = self.config
        count = loss_denominator(minibatch.is_response, config.loss_type, self.response_length)
        # Gradients are averaged over the processes, so each divides by its fair share.
        denominator = self._all_reduce(count) / self.args.world_size
        passes, loss, loss_sums = list(minibatch.passes(config, self.model)), denominator.new_zeros(()), []
        # Under ZeRO all processes meet in every pass, so one with fewer adds passes that count for nothing.
        padding_passes = all_reduce_max(len(passes)) - len(passes) if self.is_deepspeed_enabled else 0
        model.train()
        for number, part in enumerate([minibatch.select([0])] * padding_passes + passes, start=-padding_passes):
            self.accelerator.sync_gradients = is_last = number == len(passes) - 1
            with nullcontext() if is_last else self.accelerator.no_sync(model):
                release_freed_memory()
                logprobs, values = model(part.episodes, critic_only)
                if logprobs is not None:
                    # One copy: with two, a GPU's backward pass would reach ZeRO-3's hooks in an order set by timing.
                    logprobs, values = torch.stack([logprobs, values]).cpu()
                summed, sums = ppo_loss(logprobs, values, part, config, kl_coef)
                release_freed_memory()
                with upcast_matmuls(self.model.compute_dtype):
                    self.accelerator.backward(summed / denominator * (number >= 0))
            if number >= 0:
                loss += summed.detach() / denominator
                loss_sums.append(sums)
        self.require_finite(self._all_reduce(loss).item())
        return loss.to(self.args.device), loss_sums

    def evaluate(self, eval_dataset: Sequence[Problem] | None = None, *_: Any, **__: Any) -> dict[str, float]:
        return validation_metrics(*self.sampler.solve_judged(eval_dataset or self.eval_dataset))

    def log(self, logs: dict[str, Any], start_time: float | None = None) -> None:
        """`Trainer` calls this after an update's last step, and before its checkpoint if it has one."""
        row, self._row = self._row, {}
        super().log(self._finish_row(row | logs) if row else logs, start_time)

    def load_best(self) -> int:
        """Go back to the policy that did best on `eval_dataset`, and return its update. That of the start is 0."""
        step, per_update = self.state.best_global_step or self.state.global_step, self.schedule.steps_per_update
        rows = self.updates
        if rows and not is_at_least_as_good(self._row_at(step), start_row(rows[0]), self.best_metric):
            with self.gathered_parameters(modify=True), self._reference.in_use():
                start = self._start_weights if self.reference is None else self.reference.state_dict()
                self.model.policy.load_state_dict(start, strict=False)
            return 0
        if step != self.state.global_step:
            folder = checkpoint_at(Path(self.args.output_dir), step)
            with self._readable(folder), self.gathered_parameters(modify=True):
                load_weights(self.model, folder)
        return int(step // per_update)

    def save_model(self, output_dir: str | Path | None = None, _internal_call: bool = False) -> None:
        """Save the policy as a plain transformers or PEFT folder. A checkpoint also gets the critic."""
        folder = Path(output_dir or self.args.output_dir)
        with self.gathered_parameters():
            if self.args.should_save:
                self.model.policy.save_pretrained(folder)
                self.processing_class.save_pretrained(folder)
                set_usual_mode(folder)
                if _internal_call:
                    save_critic(self.model, folder)
        self.accelerator.wait_for_everyone()

    def save_progress(self, folder: Path) -> None:
        self.save_model(folder, _internal_call=True)

    def load_progress(self, folder: Path) -> None:
        saved = TrainerState.load_from_json(folder / STATE).log_history[0]["episode"]
        if saved != self.schedule.batch_size:
            raise InputError(
                f"The checkpoint {folder} was made with {saved} episodes an update, and this launch has "
                f"{self.schedule.batch_size}. Launch with as many processes as then, or delete {folder.parent}."
            )
        load_weights(self.model, folder)

    def on_prepared(self) -> None:
        self.held_share = held_share(self.model.policy)
        message = "ppo: world size %d, ZeRO stage %d; a process holds %.0f%% of the policy's weights."
        logger.info(message, self.args.world_size, self.zero_stage, 100 * self.held_share)

    def can_pause(self) -> bool:
        return bool(self.state.global_step % self.schedule.steps_per_update == 0)

    def is_done(self) -> bool:
        """A run that an alarm has ended is restored, and not continued."""
        return super().is_done() or any(self.config.stops_on(alarm.name) for alarm in self.alarms)

    def create_optimizer(self, model: nn.Module | None = None) -> torch.optim.Optimizer:
        def is_policy_frozen() -> bool:
            return self.schedule.trains_critic_alone(self.state.global_step // self.schedule.steps_per_update)

        if self.optimizer is None:  # under DeepSpeed, `Trainer` asks twice
            self.optimizer = ppo_optimizer(self.model, self.config, is_policy_frozen)
        return self.optimizer

    def get_train_dataloader(self) -> DataLoader[Any]:
        """It only counts steps: `BatchSchedule` chooses the problems."""
        return DataLoader(TensorDataset(torch.arange(self.args.max_steps)), collate_fn=lambda _: {"step": 0})

    def floating_point_ops(self, inputs: Any) -> int:
        return 0

    def _finish_row(self, row: dict[str, Any]) -> dict[str, Any]:
        """The row with its totals, validation and alarms. One in `ppo.stop_on` ends the run on a checkpoint."""
        last: dict[str, Any] = next(
            (earlier for earlier in reversed(self.state.log_history) if "update" in earlier), {}
        )
        row["tokens/total"] = last.get("tokens/total", 0) + row["tokens/generated"]
        row |= self._clock.stop(row["tokens/generated"], last.get("time/total", 0))
        if is_validated := self.control.should_save:
            row |= self._validate_checkpoint()
        alarms = new_alarms([*self.updates, row], self.config)
        for alarm in alarms:
            log_alarm(alarm)
        if any(self.config.stops_on(alarm.name) for alarm in alarms):
            self.control.should_save = self.control.should_training_stop = True
            row |= {} if is_validated else self._validate_checkpoint()
        return row | ({"alarms": list(map(asdict, alarms))} if alarms else {})

    def _validate_checkpoint(self) -> dict[str, float]:
        metrics, state = self.monitor.validate(), self.state
        best = self._row_at(state.best_global_step) if state.best_global_step else {}
        if metrics and is_at_least_as_good(metrics, best, self.best_metric):  # a tie goes to the later one
            state.best_global_step = state.global_step
        return metrics

    def _row_at(self, step: int) -> dict[str, Any]:
        return self.updates[step // self.schedule.steps_per_update - 1]

    def _place_models(self) -> None:
        plugin, sharded = self.accelerator.state.deepspeed_plugin, self.zero_stage == 3
        offload = self.config.offload_frozen or (sharded and plugin.offload_param_device not in (None, "none"))
        scorers: list[object] = [self.reward.prm, self.reward.orm]  # a user's own may be anything
        self.reward_models = FrozenModels([s.model for s in scorers if isinstance(s, RewardModel)], sharded, offload)
        self._reference = FrozenModels(filter(None, [self.reference, self.teacher]), sharded, offload)
        if sharded:
            self.model.chunks = logit_chunks(self.model.policy, self.config.max_tokens_per_pass)

    @contextmanager
    def _stoppable(self) -> Iterator[None]:
        """Sampling takes most of an update and changes nothing, so a lone process need not finish it to save."""
        if self.args.world_size > 1 or self.is_deepspeed_enabled:
            yield
            return
        try:
            with stops_deferred(False):
                yield
        except Stopped:
            self.pause()
            raise

    def _all_reduce(self, value: Tensor) -> Tensor:
        if self.args.world_size == 1:
            return value
        return self.accelerator.reduce(value.to(self.args.device), "sum").to(value.device)
