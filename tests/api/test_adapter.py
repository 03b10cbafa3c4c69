"""Each way to hold a model or data gives what the plain way gives."""

import copy
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset, SubsetRandomSampler, TensorDataset

from tests.networks import Wired, blobs, snapshot
from unlearn_core import InputError, audit, hessian_diagonal, sharpness, unlearn

FEW_STEPS = {"settings": {"steps": 3, "stop": "budget", "learning_rate": 0.01}}


class Stream(IterableDataset):
    def __init__(self, *columns):
        self.columns = columns

    def __iter__(self):
        return zip(*self.columns, strict=True)


class TwoInputs(nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, left, right):
        return self.inner(torch.cat([left, right], 1))


class Reader(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embedding, self.output = nn.Embedding(20, 8, sparse=kind == "sparse"), nn.Linear(8, 3)
        layer = nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)
        self.body = {"attention": nn.TransformerEncoder(layer, 1), "recurrent": nn.GRU(8, 8, batch_first=True)}.get(
            kind
        )

    def forward(self, input_ids, attention_mask):
        states = self.embedding(input_ids)
        if isinstance(self.body, nn.GRU):
            states = self.body(states)[0]
        elif self.body:
            states = self.body(states, src_key_padding_mask=attention_mask == 0)
        return self.output((states * attention_mask[..., None]).sum(1))


def as_it_is(model):
    return model


def pair(x, y):
    return x, y


def ending_in(last):
    return lambda model: Wired(lambda self, x: last(self.inner(x)), inner=model)


def dicts(x, y):
    return [{"features": a, "label": int(b), "name": "text"} for a, b in zip(x, y, strict=True)]


def part_of_a_loader(x, y):
    return DataLoader(
        TensorDataset(torch.cat([x, -x]), torch.cat([y, y])), 5, sampler=SubsetRandomSampler(range(len(y)))
    )


WAYS = {
    "loader": (as_it_is, lambda x, y: DataLoader(TensorDataset(x, y), 7, shuffle=True, drop_last=True)),
    "sampler": (as_it_is, part_of_a_loader),
    "stream": (as_it_is, lambda x, y: DataLoader(Stream(x, y), 7)),
    "dicts": (as_it_is, dicts),
    "indexed": (as_it_is, lambda x, y: TensorDataset(x, y, torch.arange(len(y)))),
    "numpy": (as_it_is, lambda x, y: (x.double().numpy(), y.tolist())),
    "two inputs": (TwoInputs, lambda x, y: TensorDataset(x[:, :2], x[:, 2:], y)),
    "named inputs": (TwoInputs, lambda x, y: {"right": x[:, 2:], "left": x[:, :2], "labels": y}),
    "attribute": (ending_in(lambda logits: SimpleNamespace(logits=logits)), pair),
    "tuple": (ending_in(lambda logits: (logits, logits.sum())), pair),
    "probabilities": (ending_in(lambda logits: logits.softmax(1)), pair),
    "compiled": (lambda model: torch.compile(model, backend="eager"), pair),
}


def flat(tensors):
    return torch.cat([each.detach().flatten() for each in tensors])


@pytest.fixture(scope="module")
def plain():
    model, x, y = blobs()
    x, y = x[y == 0][:20], y[y == 0][:20]
    weights = flat(unlearn(model, (x, y), **FEW_STEPS).model.parameters())
    return model, x, y, sharpness(model, x, y), flat(hessian_diagonal(model, x, y).values()), weights


@pytest.mark.parametrize("way", WAYS)
def test_it_gives_the_plain_result_and_the_users_own_kind_of_model(way, plain):
    inner, x, y, omega, diagonal, weights = plain
    model, data = WAYS[way][0](copy.deepcopy(inner)), WAYS[way][1](x, y)
    before, done = snapshot(model), unlearn(model, data, **FEW_STEPS)
    assert torch.allclose(sharpness(model, data), omega, rtol=1e-3)
    found = hessian_diagonal(model, data)
    assert torch.allclose(flat(found.values()), diagonal, rtol=1e-3, atol=1e-9)
    assert torch.allclose(flat(done.model.parameters()), weights, atol=1e-4)
    assert type(done.model) is type(model) and list(found) == list(dict(done.model.named_parameters()))
    assert snapshot(model) == before and snapshot(done.model)[2] == before[2]


@pytest.mark.parametrize("last", [as_it_is, torch.sigmoid, torch.squeeze])
def test_one_logit_has_the_curvature_of_logistic_regression(last):
    torch.manual_seed(0)
    layer, x = nn.Linear(3, 1), torch.randn(200, 3)
    p = layer(x).detach().sigmoid()
    model, y = ending_in(last)(layer), (p > 0.5).float()
    assert torch.allclose(hessian_diagonal(model, x, y)["inner.weight"], (p * (1 - p) * x**2).mean(0), rtol=1e-4)
    assert unlearn(model, (x[:9], y[:9]), **FEW_STEPS).model(x).shape == model(x).shape


@pytest.mark.parametrize("kind", ["attention", "recurrent", "sparse"])
def test_padding_changes_nothing(kind):
    torch.manual_seed(0)
    model, texts = Reader(kind).eval(), [torch.randint(1, 20, (2 + n % 5,)).tolist() for n in range(90)]
    items = [{"input_ids": ids, "attention_mask": [1] * len(ids), "label": n % 3} for n, ids in enumerate(texts)]
    alone = torch.cat([sharpness(model, [item]) for item in items[:6]])
    assert torch.allclose(sharpness(model, items[:6]), alone, rtol=1e-2)
    done = unlearn(model, items[:9:3], **FEW_STEPS)
    assert done.traces["forget_loss"][-1] > done.traces["forget_loss"][0]
    assert done.model.embedding.sparse == (kind == "sparse")
    assert len(audit(model, done, forget=items[:9], retain=items[9:40], test=items[40:]).table(by="person")) == 9


def test_batch_norm_forgets_one_sample():
    model, x, y = blobs()
    done = unlearn(model.train(), (x[:1], y[:1]), **FEW_STEPS)
    assert done.traces["forget_loss"][-1] > done.traces["forget_loss"][0]


@pytest.mark.parametrize(
    ("model", "data", "cause"),
    [
        (nn.LazyLinear(3), pair, "Load its trained weights"),
        (nn.Linear(5, 3), pair, "cannot take the inputs"),
        (nn.Linear(4, 3), lambda x, y: [{"x": row} for row in x], "Call that one 'label'"),
        (nn.Linear(4, 3), lambda x, y: (["some text"] * 6, y), "tokenizer"),
        (nn.Linear(4, 3), lambda x, y: [(x[0], 0), (x[1, :2], 1)], "collate_fn"),
        (nn.Linear(4, 3), lambda x, y: DataLoader(TensorDataset(x, y), collate_fn=lambda _: 1 / 0), "ZeroDivision"),
        (nn.Linear(4, 3), lambda x, y: (x, y + 0.5), "whole class number"),
        (ending_in(lambda logits: logits.argmax(1))(nn.Linear(4, 3)), pair, "should return logits"),
    ],
)
def test_what_cannot_work_gives_the_remedy(model, data, cause):
    for call in (unlearn, sharpness, hessian_diagonal):
        with pytest.raises(InputError, match=cause):
            call(model, data(torch.randn(6, 4), torch.arange(6) % 3))
