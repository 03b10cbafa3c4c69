"""A ledger and its answers, as data and in words."""

from typing import Any

from pydantic import BaseModel

from unlearn_core.ledger.records import Book
from unlearn_core.ledger.requests import NOUNS, By
from unlearn_core.wording import counted, some_of


class Receipt(BaseModel):
    """The result of a deletion. If nothing was left to delete, it repeats the figures of the latest request."""

    ledger: str
    asked: list[str]
    by: By
    deleted: int
    already_deleted: int
    request: int
    rows_left: int
    bound: float
    radius: float
    steps: int
    epsilon: float
    composed_epsilon: float

    def sentence(self) -> str:
        one, many = NOUNS[self.by]
        names = f"{counted(len(self.asked), one, many)}: {some_of(self.asked, 20)}"
        before = f" {counted(self.already_deleted, f'{one} was', f'{many} were')} deleted before."
        done = (
            f"Request {self.request:,} deleted {counted(self.deleted, 'row')}, within the certificate's scope. The "
            f"weights are within {self.bound:.2g} of retraining, for a radius of {self.radius:g}. ε is "
            f"{self.epsilon:g}, and {self.composed_epsilon:.3g} for all releases together."
        )
        outcome = done + before * bool(self.already_deleted) if self.deleted else f"Nothing changed:{before}"
        return f"The ledger '{self.ledger}' was asked for {names}. {outcome}"


class Verification(BaseModel):
    ok: bool
    faults: list[str]
    requests: int | None = None
    bound: float | None = None  # recomputed
    radius: float | None = None

    def sentence(self) -> str:
        if not self.ok:
            return " ".join(self.faults)
        return (
            f"Verified: the record of {counted(self.requests or 0, 'request')} holds, and the stored state gives a "
            f"bound of {self.bound:.2g}, within the radius of {self.radius:g}."
        )


def row_numbers_notice(book: Book, by: By = "id") -> str | None:
    if by != "id" or not book.terms.has_row_numbers:
        return None
    return (
        f"This ledger's ids are row numbers, counted from 0: 17 is the 18th row of {book.terms.source}, and not a "
        "customer's or any other number in it. To delete by a column, make a new ledger with data.id_column."
    )


def requests_of(book: Book) -> list[dict[str, Any]]:
    return [entry.model_dump(mode="json", exclude={"fingerprints"}) for entry in book.entries[1:]]


def overview(name: str, book: Book) -> dict[str, Any]:
    state = {"rows": book.last.rows_left, "composed_epsilon": book.last.composed_epsilon, "requests": requests_of(book)}
    return {"name": name, **book.terms.model_dump(exclude={"key"}), **state}


def terms_sentence(book: Book) -> str:
    terms = book.terms
    return (
        f"{counted(book.last.rows_left, 'row')} of {terms.source}, {terms.features['features']} features, {terms.loss} "
        f"loss. λ = {terms.penalty:g}, radius {terms.radius:g}, ε = {terms.epsilon:g} for a request. "
        f"Ids are {terms.ids}."
    )


def request_table(book: Book) -> list[list[str]]:
    """Return the requests as rows of text, with a header."""
    rows = [
        [
            *(f"{it.request:,}", f"{it.time.astimezone():%Y-%m-%d %H:%M}", f"{it.rows_deleted:,}"),
            *(f"{it.bound:.2g}", str(it.steps), f"{it.epsilon:g}", f"{it.composed_epsilon:.3g}"),
        ]
        for it in book.entries[1:]
    ]
    return [["Request", "Time", "Rows", "Bound", "Steps", "ε", "Composed ε"], *rows]
