"""Whom a request means, on Setup and on Ledger."""

import numpy as np
import torch
from playwright.sync_api import expect

from tests.browser.test_own_data import finish, own_data
from tests.customers import customers, saved
from unlearn_core import create_ledger, open_ledger
from unlearn_core.ledger.rows import kept_rows
from unlearn_core.models.architectures import mlp

NUMBERS = np.arange(1, 61)


def type_in(tab, label, text):
    box = tab.main.get_by_role("textbox", name=label)
    box.fill(text)
    box.blur()
    tab.settle()


def test_setup_asks_what_it_cannot_know_and_forgets_who_was_meant(new_tab, tmp_path, store):
    people = [f"Łoś, {name}" for name in ("Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ian", "Jo")]
    table = customers(BookingId=NUMBERS, customer=[*people * 5, *map(str.upper, people)]).assign(
        label=NUMBERS // 10 % 2
    )
    tab = own_data(new_tab, saved(table, tmp_path / "t.csv", encoding="cp1250"))
    tab.choose("Encoding?", 'cp1250 (Central European): 1,"Łoś, Ada"')
    tab.sees("10 people")
    tab.toggle("Chosen samples")
    type_in(tab, "Samples to forget", "17, 24")
    tab.sees("2 training rows will be forgotten")
    tab.toggle("People")
    type_in(tab, "People to forget", "\n".join(people[:7]))  # three of the ten were held out
    tab.sees("42 training rows of 7 people")
    (tmp_path / "list.csv").write_bytes("id;wer\n1;łoś, bo\n2;Łoś,  Jo\n".encode("cp1250"))
    tab.upload("forget-subjects", tmp_path / "list.csv")
    tab.choose("Encoding of the list?", "cp1250")
    tab.sees("12 training rows of 2 people")

    torch.save(mlp(2, 2).state_dict(), tmp_path / "m.pt")
    tab.toggle("From a checkpoint")
    tab.upload("model-checkpoint", tmp_path / "m.pt")
    tab.choose("Inputs?", "Ready")
    tab.sees("No run has measured this model yet")
    result, samples = finish(tab, store)
    assert sorted(map(int, samples["id"])) == sorted([*range(2, 61, 10), *range(10, 61, 10)])
    assert result.spec["model"]["inputs"] == "ready"


def test_the_ledger_on_the_screen_is_the_one_that_loses_the_rows_shown(new_tab, tmp_path):
    path = saved(customers(id=NUMBERS, customer_id=NUMBERS % 20, InvoiceNo=NUMBERS[::-1]), tmp_path / "t.csv")
    for name in ("first", "second"):
        create_ledger(name, path, {"data.id_column": "id"})
    tab = new_tab("ledger")
    tab.unfold("Make another ledger")
    tab.fill("Name", "third")
    tab.fill("Data", path)
    tab.press("Create the ledger")
    tab.choose("Id column?", "InvoiceNo")
    tab.sees("Made the ledger third")
    for name in ("first", "second", "third", "second"):
        tab.choose("Ledger", name)
        tab.sees(f"Ids are the column '{'InvoiceNo' if name == 'third' else 'id'}'")
        assert tab.page.evaluate("location.search") == f"?ledger={name}"
    tab.main.get_by_label("Ids or people to delete").fill("17")
    tab.press("Find the rows")
    tab.choose("Ids or people?", "People")
    expect(tab.dialog).to_contain_text("The ledger second loses 3 rows, for 1 person: 17")
    tab.press("Delete for good")
    tab.sees("The ledger 'second' was asked for 1 person: 17")
    left = {name: set(kept_rows(open_ledger(name).folder).ids) for name in ("first", "second", "third")}
    assert (left["first"] - left["second"], len(left["third"])) == ({"17", "37", "57"}, 60)
