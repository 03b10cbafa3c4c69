import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, prune

from unlearn_core.models.fresh import reinitialised


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.token, self.attention = nn.Parameter(torch.zeros(1, 1, 8)), nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, x):
        x = x[:, None] + self.token
        return self.attention(x, x, x)[0][:, 0]


LAYERS = {
    "pruned": lambda: prune.random_unstructured(nn.Linear(8, 8), "weight", 0.3),
    "weight norm": lambda: parametrizations.weight_norm(nn.Linear(8, 8)),
    "old weight norm": lambda: nn.utils.weight_norm(nn.Linear(8, 8)),
    "spectral norm": lambda: parametrizations.spectral_norm(nn.Linear(8, 8)),
    "old spectral norm": lambda: nn.utils.spectral_norm(nn.Linear(8, 8)),
    "attention and a bare token": Attending,
}


@pytest.mark.filterwarnings("ignore:.*is deprecated")
@pytest.mark.parametrize("name", LAYERS)
def test_a_fresh_copy_owes_nothing_to_the_trained_weights(name):
    fresh = []
    for learnt in (1.0, -3.0):
        torch.manual_seed(0)
        model = LAYERS[name]()
        with torch.no_grad():
            for weight in model.parameters():
                weight.add_(learnt * torch.rand_like(weight))
        fresh.append(reinitialised(model, 7))
        assert fresh[-1].state_dict().keys() == model.state_dict().keys()
    torch.testing.assert_close(*(dict(each.named_parameters()) for each in fresh))
    assert 0 < fresh[0](torch.ones(2, 8)).abs().max() < 10
