"""How much memory each stage needs, computed from the models' configs, and what to change if it is too much."""

import logging

from stepward.config import Config
from stepward.memory.advice import after_running_out
from stepward.memory.launches import current_launch
from stepward.memory.setup import Setup, planned_device
from stepward.memory.usage import QUESTION_LENGTH

__all__ = ["out_of_memory_advice"]

logger = logging.getLogger(__name__)

_GENERAL = (
    "Lower sampling.batch_size, ppo.max_tokens_per_pass or the stage's per_device_train_batch_size, or set its "
    "gradient_checkpointing or use_peft. `stepward plan` computes what fits."
)


def out_of_memory_advice(config: Config, stage: str, question_length: int = QUESTION_LENGTH) -> str:
    """What to change after `stage` ran out of memory in this process's launch. It never raises."""
    try:
        launch = current_launch()
        return after_running_out(Setup(config, launch, planned_device(launch), question_length), stage)
    except Exception:  # memory is short, and the error that the user must see is the first one
        logger.debug("The memory plan failed.", exc_info=True)
        return _GENERAL
