import numpy as np

from tests.customers import customers, saved
from unlearn_core import create_ledger, open_ledger
from unlearn_core.ledger.rows import kept_rows


def test_the_ledger_on_the_screen_is_the_one_that_loses_the_rows_shown(new_screen, tmp_path):
    numbers = np.arange(1, 61)
    path = saved(customers(id=numbers, customer_id=numbers % 20, InvoiceNo=numbers[::-1]), tmp_path / "t.csv")
    for name in ("first", "second"):
        create_ledger(name, path, {"data.id_column": "id"})
    screen = new_screen("ledger")
    screen.unfold("Make another ledger")
    screen.fill("Name", "third")
    screen.fill("Data", path)
    screen.press("Create the ledger")
    screen.choose("Id column?", "InvoiceNo")
    screen.sees("Made the ledger third")
    for name in ("first", "second", "third", "second"):
        screen.choose("Ledger", name)
        screen.sees(f"Ids are the column '{'InvoiceNo' if name == 'third' else 'id'}'")
        assert screen.app.query_params == {"ledger": name}
    screen.fill("Ids or people to delete", "17")
    screen.press("Find the rows")
    screen.choose("Ids or people?", "People")
    screen.sees("The ledger second loses 3 rows, for 1 person: 17", screen.app.get("dialog")[0])
    screen.press("Delete for good")
    screen.sees("The ledger 'second' was asked for 1 person: 17")
    left = {name: set(kept_rows(open_ledger(name).folder).ids) for name in ("first", "second", "third")}
    assert (left["first"] - left["second"], len(left["third"])) == ({"17", "37", "57"}, 60)
