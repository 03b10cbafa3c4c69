"""Whom a request means, in runs and in ledgers."""

import json
import re
import tempfile
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import event, given, settings
from hypothesis import strategies as st

from tests.customers import customers, saved
from unlearn_core import InputError, create_ledger, open_ledger
from unlearn_core.data.forget_set import read_forget_set
from unlearn_core.data.id_lists import typed_names
from unlearn_core.data.listed import people_index
from unlearn_core.data.request import resolve_request
from unlearn_core.errors import Ambiguous
from unlearn_core.ledger.requests import named_rows
from unlearn_core.ledger.rows import kept_rows
from unlearn_core.problems.classification.validation import outline
from unlearn_core.spec.data import ReadOptions
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.datasets import read_corpus
from unlearn_core.store.workspace import StoreWorkspace

NUMBERS = np.arange(1, 61)
NAMES = [f"{first} {last}" for first in ("Ada", "Zoë", "Bo", "José") for last in ("Li", "Müller", "Diaz", "Roe", "Fox")]


@pytest.fixture
def folder(tmp_path):
    return lambda: Path(tempfile.mkdtemp(dir=tmp_path))


@pytest.fixture
def forgotten(store, folder):
    """The table's rows that a run would forget."""

    def rows(table, request, **options):
        spec = load_spec({"data": {"source": str(saved(table, folder() / "t.csv", **options))}}, request)
        found = resolve_request(spec.forget, outline(spec, StoreWorkspace(store)).data, 0)
        assert not found.classes
        return found.forget.tolist()

    return rows


@pytest.mark.parametrize(
    "key", ["BookingId", "customer_id", "Order No", "bookingid", "Kundennummer", "ID_CLIENTE", "nr", "x"]
)
@pytest.mark.parametrize("index", [False, True])
def test_a_key_is_the_id_and_no_feature(forgotten, load, tmp_path, key, index):
    table = customers(**{key: NUMBERS})
    if key == "x" and index:  # two counters, and no heading that speaks for either
        with pytest.raises(Ambiguous, match=r"data\.id_column to one of: x, \(index\)"):
            forgotten(table, {"forget.ids": [17, 24]}, index=True)
    else:
        assert forgotten(table, {"forget.ids": "17, 24"}, index=index) == [16, 23]
    assert load(saved(table, tmp_path / "t.csv", index=index)).features == ["spend", "visits"]


def test_row_numbers_serve_where_no_column_could_be_meant(forgotten, load, tmp_path):
    table = customers(paid=NUMBERS % 7, store_id=NUMBERS % 3).assign(note=[f"note {it}" for it in NUMBERS])
    assert forgotten(table, {"forget.ids": [17, 24]}) == [17, 24]
    assert load(saved(table, tmp_path / "t.csv")).features == ["paid", "store_id", "spend", "visits"]


@pytest.mark.parametrize(
    ("columns", "listed", "answer", "rows"),
    [
        ({"id": NUMBERS, "BookingId": NUMBERS[::-1]}, [17], "BookingId", [43]),
        ({"id": NUMBERS, "BookingId": NUMBERS[::-1]}, [17], "id", [16]),
        ({"customer_id": NUMBERS // 2}, [17], "", [17]),
        ({"customer_id": NUMBERS // 2}, [55], "", [55]),
        ({"kunde": NUMBERS * 977}, [977], "kunde", [0]),
        ({"ticket": [f"T-{it}" for it in NUMBERS]}, ["T-3"], "ticket", [2]),
        ({"BookingId": [1, *NUMBERS[:-1]]}, [17], "", [17]),
        ({"booking_no": [1, *NUMBERS[:-1]]}, [17], "", [17]),
        ({"order_no": NUMBERS // 2}, [17], "", [17]),
        ({"account_id": NUMBERS % 20}, [17], "", [17]),
    ],
)
def test_two_readings_of_ids_are_asked_about(forgotten, columns, listed, answer, rows):
    with pytest.raises(Ambiguous, match=r"Set data\.id_column") as question:
        forgotten(customers(**columns), {"forget.ids": listed})
    assert answer in question.value.choices
    assert forgotten(customers(**columns), {"forget.ids": listed, "data.id_column": answer}) == rows


def test_a_second_key_is_no_feature_unless_asked_for(load, tmp_path):
    path = saved(customers(id=NUMBERS, InvoiceNo=NUMBERS * 31), tmp_path / "t.csv")
    assert load(path).features == ["spend", "visits"]
    assert "look like keys: InvoiceNo" in load(path).warnings[0]
    assert load(path, number_columns="InvoiceNo").features == ["InvoiceNo", "spend", "visits"]


def test_people_of_one_row_each_are_never_taken_for_classes(forgotten):
    table = customers(id=NUMBERS, name=[f"Name {it}" for it in NUMBERS])
    assert forgotten(table, {"forget.subjects": "1, 57, 23"}) == [0, 22, 56]
    assert forgotten(table, {"forget.subjects": ["NAME  2"]}) == [1]
    for unclear, people in ((table, [1]), (table, [0, 1]), (table.drop(columns="id"), [1])):
        with pytest.raises(Ambiguous, match=r"data\.subject_column"):
            forgotten(unclear, {"forget.subjects": people})
    assert forgotten(table, {"forget.subjects": [1], "data.subject_column": "id"}) == [0]


def test_people_with_several_rows_under_an_unusual_heading_are_asked_about(forgotten):
    table, request = customers(holder=NAMES * 3), {"forget.subjects": ["Ada Li"]}
    with pytest.raises(Ambiguous, match="to one of: holder"):
        forgotten(table, request)
    assert forgotten(table, {**request, "data.subject_column": "holder"}) == [0, 20, 40]


def test_a_lists_own_numbers_are_not_the_customers(forgotten, tmp_path):
    table, path = customers(customer_id=NUMBERS % 20), tmp_path / "list.csv"
    path.write_text("id,customer number,received\n1,7,May\n2,9,June\n", encoding="utf-8")
    assert forgotten(table, {"forget.subjects": path}) == [6, 8, 26, 28, 46, 48]
    for text in (
        "id,account\n1,7\n2,9\n3,7\n",
        "id,account\n1,7\n2,900\n",
        "id,member\n5,7\n",
        "7,3\n9,\n10,2\n",
        "id\n7\n",
    ):
        path.write_text(text, encoding="utf-8")
        with pytest.raises(Ambiguous, match=r"Set forget\.column"):
            forgotten(table.assign(id=NUMBERS + 100), {"forget.subjects": path})
    path.write_text("id,Kunde,received\n1,7,May\n2,9,June\n", encoding="utf-8")
    with pytest.raises(Ambiguous, match=r"forget\.column to one of: id, Kunde"):
        forgotten(table, {"forget.subjects": path})
    assert forgotten(table, {"forget.subjects": path, "forget.column": "Kunde"}) == [6, 8, 26, 28, 46, 48]


def test_a_name_with_a_comma_stays_whole_in_any_split(load, tmp_path):
    names = [", ".join(name.split()[::-1]) for name in NAMES]
    index = people_index(load(saved(customers(customer=names * 3), tmp_path / "t.csv")))
    for text in ("\n".join(names), ", ".join(names), "; ".join(f'"{name}"' for name in names)):
        assert typed_names(text, index) == names


@pytest.mark.parametrize("pair", [("aB3x", "Ab3X"), ("Anna Lee", "Ann Alee"), ("Strauß", "Strauss"), ("A", "a")])
def test_spellings_that_may_be_two_people_are_asked_about(forgotten, pair):
    table = customers(user=[*pair, "Cy Roe", "CY ROE", *NAMES[:16]] * 3)
    with pytest.raises(Ambiguous, match=r"data\.spellings to one of: merge, separate"):
        forgotten(table, {"forget.subjects": [pair[0]]})
    for answer, rows in (("merge", [0, 1, 2, 3]), ("separate", [0, 2, 3]), ("exact", [0, 2])):
        assert forgotten(table, {"forget.subjects": [pair[0], "Cy Roe"], "data.spellings": answer})[
            : len(rows) + 1
        ] == [*rows, 20]


def test_a_similar_code_is_someone_else(forgotten):
    with pytest.raises(InputError, match="lacks 1 person"):
        forgotten(customers(user=["aB3x", *NAMES[1:]] * 3), {"forget.subjects": ["Ab3X"]})


def test_ids_stay_exact(forgotten):
    assert forgotten(customers(id=["ab", "AB", *map(str, NUMBERS[2:])]), {"forget.ids": ["AB"]}) == [1]


def test_labels_in_several_spellings_are_one_class(store, tmp_path):
    table = customers().assign(label=["stay", "leave", "STAY", "Leave", "stay", "leave."] * 10)
    spec = load_spec({"data": {"source": str(saved(table, tmp_path / "t.csv"))}, "forget": {"classes": "STAY"}})
    data = outline(spec, StoreWorkspace(store)).data
    assert (data.classes, data.labels.tolist()) == (["leave", "stay"], [1, 0] * 30)
    assert resolve_request(spec.forget, data, 0).classes == [1]


def test_text_is_forgotten_by_its_own_keys_and_in_every_spelling(store, tmp_path):
    people = [name.upper() if row % 3 else name for row, name in enumerate(NAMES * 2)]
    records = [{"doc_id": row + 101, "customer": who, "text": f"Text {row}"} for row, who in enumerate(people)]
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, records)), encoding="utf-8")
    spec = {"data": {"source": str(tmp_path / "t.jsonl")}, "language": {"model": "small-transformer"}}
    for request, rows in (({"forget.ids": [103]}, [2]), ({"forget.subjects": ["ada li"]}, [0, 20])):
        found = read_corpus(load_spec(spec, request), store).parts["forget"]
        assert [text.answer for text in found] == [f"Text {row}" for row in rows]


RESPELLINGS = [
    str,
    str.upper,
    str.lower,
    lambda name: name.replace(" ", "  "),
    lambda name: name.replace(" ", "\u00a0"),
    lambda name: unicodedata.normalize("NFD", name),
    lambda name: f" {name}\u200b",
]


@settings(max_examples=3 * settings().max_examples)
@given(
    seed=st.integers(0, 10**6),
    heading=st.sampled_from(["customer_id", "CustomerNo", "Member Number", "user", "email", "holder", "name", "id"]),
    kind=st.sampled_from(["numbers", "names", "last, first"]),
    rows_each=st.sampled_from([1, 3]),
    row_key=st.sampled_from([None, "id", "BookingId"]),
    title=st.sampled_from(["own", "customer number", "name", "who"]),
    form=st.sampled_from(["values", "lines", "column", "beside a counter"]),
)
def test_however_it_is_written_a_request_gives_the_same_people_or_a_question(
    forgotten, folder, store, seed, heading, kind, rows_each, row_key, title, form
):
    rng, place = np.random.default_rng(seed), folder()
    names = {"numbers": list(map(str, rng.permutation(20) + 1)), "names": NAMES}.get(kind)
    names = names or [", ".join(name.split()[::-1]) for name in NAMES]
    names = [f"{name}@example.com" for name in names] if heading == "email" else names
    heading = "user" if heading == "id" and (rows_each > 1 or row_key == "id") else heading
    title = heading if title == "own" else title

    def respelt(person):
        return RESPELLINGS[rng.integers(len(RESPELLINGS))](names[person])

    owners, asked = rng.permutation(np.repeat(np.arange(20), rows_each)), rng.choice(20, 3, replace=False)
    keys = {row_key: rng.permutation(len(owners)) + 1} if row_key else {}
    table, listed = customers(len(owners), **keys, **{heading: list(map(respelt, owners))}), list(map(respelt, asked))
    expected, path = np.flatnonzero(np.isin(owners, asked)).tolist(), place / "list.csv"
    if form == "lines":
        path.write_text("\n".join(listed), encoding="utf-8")
    elif form != "values":
        counter = {"id" if title != "id" else "no": [1, 2, 3]} if form == "beside a counter" else {}
        saved(pd.DataFrame({**counter, title: listed, "received": "2026-01-02"}), path)
    request = listed if form == "values" else path

    def of_the_ledger():
        ledger = create_ledger(place.name.replace("_", "-"), saved(table, place / "t.csv"))
        kept, book = kept_rows(ledger.folder), ledger.folder.book()
        return named_rows(request, kept, book, by="person", allow_empty_class=True).rows

    for resolve in (lambda: forgotten(table, {"forget.subjects": request}), of_the_ledger):
        try:
            assert resolve() == expected
            event("the same people")
        except Ambiguous as question:
            assert question.choices
            event("a question")
        except InputError as refusal:  # only where no heading that we know says who the people are
            assert re.search(r"data\.subject_column|is a heading, set (forget\.)?column", str(refusal))
            assert {heading, title} & {"holder", "who", "name", "id"}, refusal
            event("an error that names the setting")


def test_a_ledger_deletes_the_customers_that_were_named(tmp_path):
    ledger = create_ledger("shop", saved(customers(BookingId=NUMBERS), tmp_path / "t.csv"))
    receipt = ledger.delete(["17,", "24"])  # as a shell cuts 17, 24
    assert set(map(str, NUMBERS)) - set(kept_rows(ledger.folder).ids) == {"17", "24"}
    assert receipt.sentence().startswith("The ledger 'shop' was asked for 2 ids: 17, 24. Request 1 deleted 2 rows")
    assert "BookingId" not in ledger.folder.book().terms.features["columns"]


def test_a_ledger_deletes_a_person_in_every_spelling_and_keeps_no_name(tmp_path, home):
    people = [*NAMES, *map(str.upper, NAMES), *NAMES]
    ledger = create_ledger("shop", saved(customers(customer=people), tmp_path / "t.csv"))
    receipt = ledger.delete(["ada  li", "Bo Roe"])
    assert (receipt.by, receipt.deleted) == ("person", 6)
    assert set(map(str, range(60))) - set(kept_rows(ledger.folder).ids) == {"0", "20", "40", "13", "33", "53"}
    again = open_ledger("shop").delete("ADA LI")
    assert (again.deleted, again.already_deleted, ledger.verify().ok) == (0, 1, True)
    assert not any(b"ada li" in path.read_bytes().lower() for path in home.rglob("*") if path.is_file())


@pytest.mark.parametrize("ids", [{}, {"id": NUMBERS}])
def test_a_ledger_asks_whether_a_number_is_an_id_or_a_person(tmp_path, ids):
    ledger = create_ledger("shop", saved(customers(**ids, customer_id=NUMBERS % 20), tmp_path / "t.csv"))
    for number in [17] if ids else [17, 55]:
        with pytest.raises(InputError, match="Set by to one of: id, person"):
            ledger.delete(number)
    assert [ledger.delete(17, by=by).deleted for by in ("person", "person")] == [3, 0]
    assert ledger.delete(5, by="id").deleted == 1
    (tmp_path / "list.csv").write_text("id,customer number\n1,7\n2,9\n", encoding="utf-8")
    assert ledger.delete(tmp_path / "list.csv").deleted == 6


def test_a_ledger_is_not_made_with_doubtful_ids(tmp_path):
    for columns in ({"id": NUMBERS, "BookingId": NUMBERS[::-1]}, {"ticket": [f"T-{it}" for it in NUMBERS]}):
        with pytest.raises(Ambiguous, match=r"data\.id_column"):
            create_ledger("shop", saved(customers(**columns), tmp_path / "t.csv"))


def test_a_ledger_of_row_numbers_says_so_before_each_deletion(tmp_path, capsys):
    ledger = create_ledger("shop", saved(customers(), tmp_path / "t.csv"))
    for number in (3, 4):
        capsys.readouterr()
        ledger.delete(number)
        assert "ids are row numbers, counted from 0" in capsys.readouterr().err
    with pytest.raises(InputError, match="does not know whose"):
        ledger.delete(5, by="person")


def test_a_key_is_no_feature_of_a_users_own_head(tmp_path):
    found = read_forget_set(ReadOptions(source=str(saved(customers(BookingId=NUMBERS), tmp_path / "t.csv"))), [])
    assert found.features[:, 0].tolist() == (NUMBERS - 0.5).tolist()


def test_numbers_under_another_columns_heading_are_not_ids(forgotten, tmp_path):
    table, path = customers(id=NUMBERS, customer_id=NUMBERS % 20), tmp_path / "list.csv"
    path.write_text("customer_id\n7\n9\n", encoding="utf-8")
    with pytest.raises(InputError, match="another column of the data"):
        forgotten(table, {"forget.ids": path, "forget.column": "customer_id"})
    with pytest.raises(InputError, match="another column of the data"):
        create_ledger("shop", saved(table, tmp_path / "t.csv")).delete(path, by="id", column="customer_id")


def test_people_may_be_named_by_a_second_column(forgotten):
    table, request = customers(customer_id=NUMBERS % 20, customer_name=NAMES * 3), {"forget.subjects": ["Ada Li"]}
    with pytest.raises(Ambiguous, match=r"data\.subject_column to one of: customer_name"):
        forgotten(table, request)
    assert forgotten(table, {**request, "data.subject_column": "customer_name"}) == [0, 20, 40]


@pytest.mark.parametrize("pair", [("Işık Kaya", "IŞIK KAYA"), ("İpek Ak", "ipek ak"), ("Bo O'Neil", "bo o’neil")])
def test_turkish_capitals_and_curly_apostrophes(forgotten, pair):
    assert forgotten(customers(user=[*pair, *NAMES[2:]] * 3), {"forget.subjects": [pair[1]]}) == [0, 1, 20, 21, 40, 41]


@pytest.mark.parametrize("fields", [lambda n: {"doc_id": n // 2}, lambda n: {"idx": n}, lambda n: {"ticket": 40 - n}])
def test_entry_numbers_serve_only_where_no_field_could_be_meant(store, tmp_path, fields):
    records = [json.dumps({**fields(row), "text": f"Text {row}"}) for row in range(40)]
    (tmp_path / "t.jsonl").write_text("\n".join(records), encoding="utf-8")
    spec = {"data": {"source": tmp_path / "t.jsonl"}, "language": {"model": "small-transformer"}, "forget": {"ids": 7}}
    with pytest.raises(Ambiguous, match=r"Set data\.id_column"):
        read_corpus(load_spec(spec), store)
    assert read_corpus(load_spec(spec, {"data.id_column": ""}), store).parts["forget"][0].answer == "Text 6"


def test_a_ledger_of_one_row_each_knows_people_by_id_and_by_name(tmp_path):
    table = customers(id=NUMBERS, name=["Name 2", *(f"Name {it}" for it in NUMBERS[1:])])
    ledger = create_ledger("shop", saved(table, tmp_path / "t.csv"))
    assert [ledger.delete(who, by="person").deleted for who in ([1, 57, 23], "NAME 9")] == [3, 1]
    assert set(map(str, NUMBERS)) - set(kept_rows(ledger.folder).ids) == {"1", "57", "23", "9"}
    with pytest.raises(InputError, match="never had"):
        ledger.delete("Name 2")
    (tmp_path / "list.csv").write_text("id,email\n1,a@example.com\n2,b@example.com\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"Nothing was deleted|Set column"):
        ledger.delete(tmp_path / "list.csv")
