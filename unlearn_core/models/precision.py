"""The precision that a network is trained in. Its weights, its losses and all measurements stay in float32."""

import torch
from torch import Tensor, nn


class _InBfloat16(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network, self.training = network, network.training

    def forward(self, inputs: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, torch.bfloat16):
            logits: Tensor = self.network(inputs)
        return logits.float()


def in_precision(network: nn.Module, precision: str) -> nn.Module:
    """The same weights, computed with as `recipe.precision` asks."""
    if precision == "auto":
        device = next(network.parameters()).device
        # Cards before Ampere only imitate bfloat16, slowly.
        precision = "bf16" if device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8 else "float32"
    return _InBfloat16(network) if precision == "bf16" else network
