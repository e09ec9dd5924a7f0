"""The models that PPO does not train, and their sharding and offloading between uses."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from torch import nn

from stepward.runtime.devices import distributed_state
from stepward.runtime.zero import gathered_parameters, shard


class FrozenModels:
    """Between uses they are on the device, or `sharded` over the processes, or with `offload` in main memory, or both.

    In use their parameters are gathered. That needs about as much memory as sampling, and lets each process make a
    different number of calls.
    """

    def __init__(self, models: Iterable[nn.Module], sharded: bool, offload: bool) -> None:
        self.models, self._moves = nn.ModuleList(models), offload and not sharded
        if sharded:
            shard(self.models, offload)
        elif offload:
            self.models.cpu()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Every process must enter."""
        if self._moves:
            self.models.to(distributed_state().device)
        with gathered_parameters(self.models):
            yield
        if self._moves:
            self.models.cpu()
