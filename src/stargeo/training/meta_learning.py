"""MAML's two loops, for any torch module.

inner:  w' = w - rate * grad L_support(w), some steps
outer:  minimise L_query(w') over w
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.func import functional_call

Weights = dict[str, Tensor]
Batch = tuple[Tensor, Tensor]  # features and target


@dataclass(frozen=True)
class MetaLearner:
    """A network, and how its weights adapt to a task."""

    network: nn.Module
    criterion: Callable[[Tensor, Tensor], Tensor]
    steps: int
    rate: float

    def weights(self) -> Weights:
        """Return the network's own trainable weights."""
        return {name: w for name, w in self.network.named_parameters() if w.requires_grad}

    def loss(self, weights: Weights, batch: Batch) -> Tensor:
        """Return the batch's mean loss under the given weights."""
        # cuDNN's LSTM has no second derivative.
        with torch.backends.cudnn.flags(enabled=False):
            return self.criterion(functional_call(self.network, weights, batch[0]), batch[1])

    def adapted(self, support: Batch, second_order: bool = False) -> Weights:
        """Run the inner loop. The result is a differentiable function of the network's weights."""
        weights = self.weights()
        for _ in range(self.steps):
            gradients = torch.autograd.grad(
                self.loss(weights, support),
                list(weights.values()),
                create_graph=second_order,
                materialize_grads=True,
            )
            weights = {
                name: torch.add(weight, gradient, alpha=-self.rate)
                for (name, weight), gradient in zip(weights.items(), gradients, strict=True)
            }
        return weights

    def meta_loss(self, support: Batch, query: Batch, second_order: bool = False) -> Tensor:
        """Return the loss on `query` after adapting to `support`."""
        return self.loss(self.adapted(support, second_order), query)
