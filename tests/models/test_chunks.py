import pytest
import torch

from tests.networks import Wired, make
from unlearn_core import hessian_diagonal, sharpness
from unlearn_core.geometry.landscape import Landscape
from unlearn_core.models.adapter.data import as_examples
from unlearn_core.models.examples import in_chunks
from unlearn_core.models.task import Classification, predict, score


def cramped(model, most):
    """Runs out of memory in the backward pass too, when part of a batch's work is already done."""

    def check(tensor):
        if len(tensor) > most:
            raise torch.OutOfMemoryError

    def wiring(self, x):
        logits = self.inner(x)
        logits.register_hook(check) if logits.requires_grad else check(logits)
        return logits

    return Wired(wiring, inner=model)


def examples(x, y):
    return as_examples((x, y), x, "data")


WORK = {
    "sharpness": sharpness,
    "curvature": hessian_diagonal,
    "scores": lambda model, x, y: score(Classification(), model, examples(x, y)).losses,
    "logits": lambda model, x, y: predict(model, examples(x, y)),
    "landscape": lambda model, x, y: Landscape(model, Classification(), {"set": examples(x, y)}).losses([], []),
}


@pytest.mark.parametrize("name", WORK)
def test_work_goes_on_in_smaller_batches_after_running_out_of_memory(name):
    model, inputs, labels = make("small-cnn", samples=23)
    found, expected = (WORK[name](cramped(model, most), inputs, labels) for most in (4, 99))
    torch.testing.assert_close(found, expected, rtol=2e-3, atol=1e-9)


def test_a_sample_that_does_not_fit_alone_is_an_error():
    model, inputs, labels = make("dense")
    with pytest.raises(torch.OutOfMemoryError):
        predict(cramped(model, 0), examples(inputs, labels))


@pytest.mark.parametrize("rows", [[2, 3, 4], [4, 0, 1], [5]])
def test_held_examples_are_the_same_whatever_is_done_to_a_batch(rows):
    _, inputs, labels = make("dense")
    held = examples(inputs, labels).subset(torch.arange(1, 9)).held()
    held.at(torch.tensor(rows)).inputs.zero_()
    torch.testing.assert_close(held.at(torch.tensor(rows))[:2], (inputs[1:][rows], labels[1:][rows]))


def test_the_cpus_own_error_counts_too():
    _, inputs, labels = make("dense")
    sizes = in_chunks(
        examples(inputs, labels), 9, lambda b: len(torch.empty(2**58 if len(b.labels) > 2 else len(b.labels)))
    )
    assert list(sizes) == [2, 2, 2, 2, 1]
