"""The rows that a ledger still holds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.spec.data import Spellings


class People(BaseModel):
    column: str  # empty if they came from folders
    spellings: Spellings
    owners: list[str]  # empty where a row is nobody's


class Headings(BaseModel):
    """What helps to read a request."""

    id: str = ""
    all: list[str] = []
    rows_are_people: bool = False  # so that a person goes by their row's id


@dataclass(frozen=True, eq=False)
class KeptRows:
    ids: list[str]
    aliases: list[str]  # empty where a row has none of its own
    labels: NDArray[np.int64]
    people: People | None = None
    headings: Headings | None = None

    @classmethod
    def stored_in(cls, arrays: Mapping[str, NDArray[Any]]) -> "KeptRows":
        ids, aliases = json.loads(arrays["names"].tobytes())
        people = People.model_validate_json(arrays["people"].tobytes()) if "people" in arrays else None
        headings = Headings.model_validate_json(arrays["headings"].tobytes()) if "headings" in arrays else None
        return cls(ids, aliases, arrays["labels"], people, headings)

    def arrays(self) -> dict[str, NDArray[Any]]:
        texts = {"names": json.dumps([self.ids, self.aliases])}
        parts = {"people": self.people, "headings": self.headings}
        texts |= {name: part.model_dump_json() for name, part in parts.items() if part}
        return {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()} | {"labels": self.labels}

    def without(self, rows: list[int]) -> "KeptRows":
        staying = np.delete(np.arange(len(self.ids)), rows).tolist()

        def kept(names: list[str]) -> list[str]:
            return [names[row] for row in staying]

        people = self.people and self.people.model_copy(update={"owners": kept(self.people.owners)})
        return replace(self, ids=kept(self.ids), aliases=kept(self.aliases), labels=self.labels[staying], people=people)


def kept_rows(folder: LedgerFolder) -> KeptRows:
    with folder.locked():
        return KeptRows.stored_in(folder.arrays("names", "labels", "people", "headings"))
