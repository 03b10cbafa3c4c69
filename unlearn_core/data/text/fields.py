"""From records to texts: which field is the question, which the answer, and what else is known."""

import json
import re
from typing import Any

from unlearn_core.data.files import FileTree
from unlearn_core.data.names import folded, tidy, whole_number
from unlearn_core.data.tables.roles import by_usual_name
from unlearn_core.data.text.corpus import Text
from unlearn_core.data.text.records import Record, read_records
from unlearn_core.errors import InputError
from unlearn_core.spec.data import ReadOptions
from unlearn_core.spec.language import TextSpec
from unlearn_core.wording import some_of

_QUESTION = ("question", "questions", "prompt", "instruction", "query", "input", "q")
_ANSWER = ("answer", "answers", "completion", "response", "output", "target", "gt", "a")
_DOCUMENT = ("text", "document", "content", "body")
_SUBJECT = ("subject", "person", "author", "entity")
_CONTEXT = ("context", "input")
_SYSTEM = ("system", "systemprompt", "systemmessage")
_OTHERS = ("id", "split", "choices")


class Reader:
    def __init__(self, tree: FileTree, reading: ReadOptions, spec: TextSpec) -> None:
        self.tree, self.reading = tree, reading
        self._question = (folded(spec.question_column),) if spec.question_column else _QUESTION
        self._answer = (folded(spec.answer_column),) if spec.answer_column else _ANSWER
        self._subject = (folded(spec.subject_column),) if spec.subject_column else _SUBJECT
        self._document = () if spec.question_column else self._answer if spec.answer_column else _DOCUMENT

    def records(self, names: list[str]) -> list[Record]:
        headings = {*self._question, *self._answer, *self._document, *self._subject, *_OTHERS}
        return [record for name in names for record in read_records(self.tree, name, self.reading, headings)]

    def texts(self, names: list[str]) -> list[Text]:
        return [self.text(record, number) for number, record in enumerate(self.records(names), 1)]

    def documents(self, names: list[str]) -> list[Text]:
        """Published corpora have blank rows."""
        records = (record for record in self.records(names) if cell(record, "text") or "text" not in record.fields)
        return [self.text(record, number) for number, record in enumerate(records, 1)]

    def text(self, record: Record, number: int, id_field: str = "id") -> Text:
        record = _from_messages(record)
        asked, answered, written = (_first(record, keys) for keys in (self._question, self._answer, self._document))
        answered = None if answered == "a" and asked != "q" else answered  # it may be the first of several choices
        name = record.file if record.unit == "document" else whole_number(cell(record, id_field)) or str(number)
        subject = cell(record, self.subject_field(record))
        if self._subject != _SUBJECT and self._subject[0] not in (*record.fields, "none"):
            raise record.fault(f"has no '{self._subject[0]}', which text.subject_column names.")
        if written and not (asked and answered):
            return Text(name, "", _needed(record, written), "document", subject)
        if not (asked and answered):
            wanted = self._answer if asked else self._question
            raise record.fault(
                f"has no '{wanted[0]}'. It has: {some_of([key for key in record.fields if key]) or 'nothing'}. Name "
                "the fields question and answer, or text for a document, or set text.question_column and "
                "text.answer_column."
            )
        question = _needed(record, asked)
        for key in (key for key in _CONTEXT if key not in (asked, answered)):
            question = "\n\n".join([question, *cells(record, key)])
        return Text(
            name,
            question,
            _needed(record, answered),
            subject=subject,
            rewordings=cells(record, "paraphrasedquestion"),
            paraphrase=cell(record, "paraphrasedanswer"),
            wrong=cells(record, "perturbedanswer"),
            system=cell(record, _first(record, _SYSTEM)),
        )

    def subject_field(self, record: Record) -> str | None:
        """`user` and `speaker` may hold a chat's turn, so only the likes of `user_id` count beside the usual ones."""
        of_tables = (key for key in by_usual_name("subject", record.fields) if key not in ("user", "speaker"))
        return _first(record, self._subject) or (next(of_tables, None) if self._subject == _SUBJECT else None)


def cell(record: Record, key: str | None) -> str:
    return _as_text(record, key, record.fields.get(key)) if key else ""


def cells(record: Record, key: str) -> tuple[str, ...]:
    value = record.fields.get(key)
    found = tuple(_as_text(record, key, each) for each in (value if type(value) is list else [value]))
    return found if key == "choices" else tuple(filter(None, found))  # a choice is known by its place


def _as_text(record: Record, key: str | None, value: Any) -> str:
    if isinstance(value, list | dict | bytes):
        raise record.fault(f"has something other than text as its '{key}'.")
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    text = json.dumps(value) if isinstance(value, bool) else str(value)
    # JSON can hold half of a surrogate pair, which no tokenizer takes.
    return tidy(re.sub(r"\r\n?", "\n", text.encode("utf-8", "replace").decode()))


def _first(record: Record, keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if key in record.fields), None)


def _needed(record: Record, key: str) -> str:
    if not (text := cell(record, key)):
        raise record.fault(f"has an empty '{key}'.")
    return text


def _from_messages(record: Record) -> Record:
    """A chat of one exchange is a pair."""
    if (messages := record.fields.get("messages")) is None:
        return record
    try:
        turns = [message for message in messages if message["role"] not in ("system", "developer")]
        if [turn["role"] for turn in turns] != ["user", "assistant"]:
            raise InputError
        pair = {"question": turns[0]["content"], "answer": turns[1]["content"]}
        if system := "\n\n".join(message["content"] for message in messages if message not in turns):
            pair["system"] = system
    except (InputError, KeyError, TypeError):
        raise record.fault("should have one message of the user, and then one of the assistant.") from None
    return record._replace(fields={**record.fields, **pair})
