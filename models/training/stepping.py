"""One step of Adam. On a card it is replayed as a CUDA graph, since launching its kernels takes longer than they do."""

from collections.abc import Callable

import torch
from torch import Tensor, nn


class Stepper:
    """Takes steps down `loss`, on batches that all have one shape."""

    def __init__(self, loss: Callable[..., Tensor], parameters: list[nn.Parameter], replay: bool) -> None:
        self.loss, self.parameters = loss, parameters
        self.replay = replay and parameters[0].is_cuda
        self.rate = torch.zeros((), device=parameters[0].device)
        self.optimiser = torch.optim.Adam(parameters, self.rate, (0.9, 0.99), fused=True, capturable=self.replay)
        self.graph: torch.cuda.CUDAGraph | None = None

    def resume(self, state: dict) -> None:
        """Take on the moments in an optimiser's `state_dict`, which may be from another device."""
        self.optimiser.load_state_dict(state | {"param_groups": self.optimiser.state_dict()["param_groups"]})
        self.optimiser.param_groups[0]["lr"] = self.rate

    def __call__(self, rate: float, batch: list[Tensor]) -> Tensor:
        """Returns the loss before the step."""
        if self.replay and self.graph is None:
            self._capture(batch)
        self.rate.fill_(rate)
        if self.graph is None:
            return self._step(batch)
        for held, given in zip(self.batch, batch, strict=True):
            held.copy_(given)
        self.graph.replay()
        return self.result.clone()

    def _step(self, batch: list[Tensor]) -> Tensor:
        self.optimiser.zero_grad()
        loss = self.loss(*batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, 1.0)
        self.optimiser.step()
        return loss.detach()

    def _capture(self, batch: list[Tensor]) -> None:
        self.batch, side = [part.clone() for part in batch], torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            for _ in range(3):  # at a rate of zero, so that every library has made its plans
                self._step(self.batch)
        torch.cuda.current_stream().wait_stream(side)
        self.optimiser.zero_grad()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.result = self._step(self.batch)
