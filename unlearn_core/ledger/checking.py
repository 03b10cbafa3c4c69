"""Checking a ledger from its files alone."""

import math

import torch
from scipy.special import chdtri

from unlearn_core.convex.losses import loss_named, output_count, targets_of
from unlearn_core.convex.objective import Dense, EmpiricalRisk
from unlearn_core.data.dataset import digest_of
from unlearn_core.ledger.certificate import constants_digest
from unlearn_core.ledger.folder import Damaged, LedgerFolder, ReadOnlyArrays
from unlearn_core.ledger.overview import Verification
from unlearn_core.ledger.records import Book, Terms
from unlearn_core.ledger.rows import KeptRows

# The chance that honest noise is called too small or too large.
_FALSE_ALARM = 1e-12


def objective_of(terms: Terms, features: torch.Tensor, rows: KeptRows) -> EmpiricalRisk:
    outputs = output_count(len(terms.classes))
    targets = targets_of(torch.tensor(rows.labels, device=features.device), outputs)
    return EmpiricalRisk(Dense(features), targets, loss_named(terms.loss, outputs), terms.penalty)


def verify(folder: LedgerFolder, device: torch.device) -> Verification:
    with folder.locked():
        try:
            book = folder.book()
            faults, state, constants = folder.faults(book), folder.state(book), folder.constants()
        except Damaged as damage:
            return Verification(ok=False, faults=[str(damage)])
    if constants_digest(constants) != book.constants:
        faults.append("The features' constants were changed.")
    try:
        bound, more = state_faults(book, state, device)
    except (KeyError, ValueError, TypeError, RuntimeError):
        bound, more = None, ["The stored state does not fit the record."]
    found = [*faults, *more]
    return Verification(ok=not found, faults=found, requests=book.last.request, bound=bound, radius=book.terms.radius)


def state_faults(book: Book, state: ReadOnlyArrays, device: torch.device) -> tuple[float | None, list[str]]:
    """The bound as the stored rows and weights give it, and what is wrong with them."""
    terms, last, rows = book.terms, book.last, KeptRows.stored_in(state)
    features, weights = (torch.as_tensor(state[name], device=device) for name in ("features", "weights"))
    bound = float(objective_of(terms, features, rows).at(weights).bound)
    gone = book.fingerprints()
    noise = float((((state["released"] - state["weights"]) / terms.deviation) ** 2).sum())
    checks = {
        f"The stored weights' bound is {bound:.3g}, above the radius of {terms.radius:g}.": bound <= terms.radius,
        f"The stored state gives a bound of {bound:.6g}, and the record has {last.bound:.6g}.": math.isclose(
            bound, last.bound, rel_tol=1e-6, abs_tol=1e-3 * terms.radius
        ),
        "The number of stored rows is not the record's.": len(rows.ids) == len(features) == last.rows_left,
        "A deleted id is still among the stored rows.": gone.isdisjoint(map(terms.fingerprint, rows.ids)),
        "The released weights are not those that were recorded.": digest_of(state["released"]) == last.release,
        "The released weights do not carry noise of the stated size.": (
            chdtri(weights.numel(), 1 - _FALSE_ALARM) <= noise <= chdtri(weights.numel(), _FALSE_ALARM)
        ),
    }
    return bound if math.isfinite(bound) else None, [fault for fault, holds in checks.items() if not holds]
