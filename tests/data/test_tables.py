import csv
import gzip
import io
import tempfile
import unicodedata
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import damaged, write_files, zipped
from unlearn_core import InputError
from unlearn_core.data import limits
from unlearn_core.data.tables import grid
from unlearn_core.errors import Ambiguous

HEADER = ["id", "height", "weight", "town", "label"]
numbers = st.integers(-(10**7), 10**7).map(lambda hundredths: hundredths / 100)


def rows_of(values):
    return [
        [f"{row:03}", height, weight, ["Zürich", "St. Gallen; Ost"][row // 2 % 2], ["NA", "café, noir"][row % 2]]
        for row, (height, weight) in enumerate(values)
    ]


ROWS = rows_of([(1.5, 1070.25), (-2.0, 3.5), (0.25, 8.0), (4.0, 12.75)] * 2)


def as_csv(rows, separator=",", ending="\n", quoting=csv.QUOTE_MINIMAL):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(rows)
    return text.getvalue()


def as_xlsx(*sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets:
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def as_npz(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def frame(rows):
    return pd.DataFrame(rows, columns=HEADER)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="table.csv"):
        path = Path(tempfile.mkdtemp(dir=tmp_path)) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def assert_holds(data, rows):
    assert data.ids.tolist() == [row[0] for row in rows]
    assert [data.classes[label] for label in data.labels] == [row[4] for row in rows]
    assert data.features == ["height", "weight", "town=St. Gallen; Ost", "town=Zürich"]
    assert data.inputs.tolist() == [[row[1], row[2], row[3] != "Zürich", row[3] == "Zürich"] for row in rows]
    assert all("split" in warning for warning in data.warnings)


@given(
    values=st.lists(st.tuples(numbers, numbers), min_size=4, max_size=9),
    separator=st.sampled_from(",;\t|"),
    marks=st.sampled_from([(".", ""), (",", ""), (".", ","), (",", "."), (",", "\u00a0"), (".", "'")]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    above=st.sampled_from(
        [[], [["Survey, 2024"], []], [["Survey", "", "", "", ""]], [["Exported", "today"], ["Rows", "9"]]]
    ),
    habits=st.sets(st.sampled_from(["spaces", "empty rows", "trailing", "capitals", "NFD", "gzip"])),
)
def test_a_table_reads_the_same_however_it_was_saved(
    load, saved, values, separator, marks, encoding, ending, quoting, above, habits
):
    rows = rows_of(values)
    spelling = str.maketrans({".": marks[0], ",": marks[1]})
    cells = [[f"{cell:,.2f}".translate(spelling) if isinstance(cell, float) else cell for cell in row] for row in rows]
    cells.insert(0, ["ID", *HEADER[1:4], "Label"] if "capitals" in habits else HEADER)
    cells = [
        [f" {cell}  " if "spaces" in habits else cell for cell in row] + [""] * ("trailing" in habits) for row in cells
    ]
    if "empty rows" in habits:
        cells = [*cells[:2], [], [""] * 5, *cells[2:], ["  "], []]
    text = as_csv([*above, *cells], separator, ending, quoting)
    content = (unicodedata.normalize("NFD", text) if "NFD" in habits and encoding != "cp1252" else text).encode(
        encoding
    )
    path = saved(gzip.compress(content), "t.csv.gz") if "gzip" in habits else saved(content)
    if encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert_holds(load(path), rows)
        return
    with pytest.raises(Ambiguous, match=f"Set data.encoding to one of: .*{encoding}"):
        load(path)
    assert_holds(load(path, encoding=encoding), rows)


@given(
    st.lists(st.tuples(numbers, numbers), min_size=4, max_size=9), st.sampled_from(["xlsx", "parquet", "npz", "zip"])
)
def test_every_format_gives_the_same_table(load, saved, values, kind):
    rows = rows_of(values)
    if kind == "zip":
        path = zipped(saved(b"", "t.zip"), {"export/t.csv": as_csv([HEADER, *rows]), "export/README.txt": "Hello"})
    elif kind == "xlsx":
        body = [[], [None, "Survey"], *([None, *row] for row in [HEADER, *rows])]
        path = saved(as_xlsx(("Notes", [["Read me"]]), ("Data", body)), "t.xlsx")
    elif kind == "parquet":
        path = saved(frame(rows).astype({"label": "category"}).to_parquet(), "t.parquet")
    else:
        path = saved(as_npz(**{name: np.array(list(column)) for name, column in frame(rows).items()}), "t.npz")
    assert_holds(load(path), rows)


def test_inspect_gives_each_columns_mean_over_the_cells_that_are_there(read, saved):
    found = read(saved("a,b,Class\n1,10,x\n2,n/a,y\n6,,x\n3,#DIV/0!,y\n"))
    assert found["features"] == {"a": 3.0, "b": 10.0}
    assert sum(found["splits"].values()) == 4
    assert "Filled 3 gaps" in found["warnings"][0]


@pytest.mark.parametrize(
    ("text", "key", "answer", "features"),
    [
        ("a;label\n1,234;x\n2,500;y\n", "decimal", "comma", {"a": 1.867}),
        ("a;label\n1.234;x\n2.500;y\n", "decimal", "comma", {"a": 1867}),
        ('a,label\n"1,234",x\n"2,500",y\n', "decimal", "point", {"a": 1867}),
        ("a\tlabel\n43.084\tx\n41.000\ty\n", "decimal", "comma", {"a": 42042}),
        ("a,kind\n1,x\n2,y\n", "label_column", "kind", {"a": 1.5}),
        ("class,target\n1,x\n2,y\n", "label_column", "target", {"class": 1.5}),
        ("1.5,3,x\n2.5,5,y\n", "label_column", "column 3", {"column 1": 2, "column 2": 4}),
    ],
)
def test_a_doubt_names_the_setting_that_settles_it(read, saved, text, key, answer, features):
    with pytest.raises(Ambiguous, match=f"Set data.{key} to one of: .*{answer}"):
        read(saved(text))
    assert read(saved(text), **{key: answer})["features"] == pytest.approx(features)


@pytest.mark.parametrize(
    ("text", "features"),
    [
        ("a;b;label\n1.234;0,5;x\n2.500;1,5;y\n", {"a": 1867, "b": 1}),
        ("a,label\n1.234,x\n2.500,y\n", {"a": 1.867}),
        ("x,y,label\n1,2,a\n3,4,b\n", {"x": 2, "y": 3}),
        (",0,1,target\n0,1,2,a\n1,3,4,b\n", {"0": 2, "1": 3}),
        ("label,400,410.5\na,1,2\nb,3,4\n", {"400": 2, "410.5": 3}),
        ("a,label\n(1.5),x\n−２,y\n3.5-,x\n1e1,y\n", {"a": 0.75}),
        ("sep=;\na;label\n1;x\n2;y\n", {"a": 1.5}),
        ("Body,Body,Result\na,b,label\ncm,kg,\n1,2,x\n3,4,y\n4,6,Total\n", {"a": 2, "b": 3}),
        ("a,label\n1,x\na,label\n3,y\nSource: us\n", {"a": 2}),
        ("a,name,label\n1,cat,0\n2,dog,1\n3,cat,0\n4,dog,1\n", {"a": 2.5}),
    ],
)
def test_tables_that_only_look_doubtful(read, saved, text, features):
    found = read(saved(text))
    assert (found["features"], found["categories"], len(found["classes"])) == (pytest.approx(features), {}, 2)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "is empty"),
        ("a,label\n", "no rows of data"),
        ("a,label\n1,x\n2,y\nabout 3,x\n", "'about 3' in column 'a', row 4 of table.csv, is not a number"),
        ("a,label\n1,x\ninf,y\n", "row 3 of table.csv, is infinite"),
        ("a,label\n1,x\n1,5,y\n2,y\n", "row 3 of table.csv has 3 cells"),
        ("label,a,b\nx,1,2\ny,3\nx,4,5\n", "row 3 of table.csv has 2 cells"),
        ('a,label\n1,x\n2,y\n3,"x\n4,y\n', "line 4 .* never closed"),
        ("a,a,label\n1,2,x\n", "more than one column called 'a'"),
        ("a,label\n1,x\n2,x\n", "takes two"),
        ("id,a,label\n7,1,x\n7,2,y\n", "'7' is in both row 2 of table.csv and row 3"),
        ("a,label,split\n1,x,0\n2,y,1\n", "is not a split"),
        ("a,label\n" + "".join(f"{n},{n / 7}\n" for n in range(30)), "does not hold classes"),
        ("a,label\n1,кошка\n2,собака\n".encode("cp1251"), "set data.encoding"),
        (b"\xd0\xcf\x11\xe0", "old .xls"),
    ],
)
def test_a_bad_table_says_what_is_wrong_and_where(read, saved, content, words):
    with pytest.raises(InputError, match=words):
        read(saved(content))


def test_settings_for_reading(read, saved):
    content = "notes on it\nzip age kind\n8001 30 кошка\n8002 50 собака\n".encode("cp1251")
    settings = {"encoding": "cp1251", "separator": "space", "header_row": 2, "label_column": "KIND"}
    found = read(saved(content, "t.txt"), **settings, category_columns="zip")
    assert (found["classes"], found["features"]) == (["кошка", "собака"], {"age": 40})
    assert found["categories"] == {"zip": ["8001", "8002"]}
    assert read(saved(content), **settings, ignore_columns=["zip"])["categories"] == {}


def test_labels_that_are_numbers_keep_their_spelling_and_sort_as_numbers(read, saved):
    assert read(saved("a,label\n1,10\n2,9\n3,007\n4,9.0\n"))["classes"] == ["007", "9", "10"]


def test_a_workbook_with_two_tables_asks_and_one_with_a_sheet_for_each_split_does_not(read, saved):
    table = [HEADER, *ROWS]
    path = saved(as_xlsx(("2023", table), ("2024", table[:5])), "t.xlsx")
    with pytest.raises(Ambiguous, match=r"data\.sheet"):
        read(path)
    assert sum(read(path, sheet=2024)["splits"].values()) == 4
    path = saved(as_xlsx(("Train", table[:7]), ("Test", [HEADER, *table[7:]])), "t.xlsx")
    assert read(path, validation_share=0)["splits"] == {"train": 6, "val": 0, "test": 2}


def test_a_file_or_arrays_for_each_split(load, saved, tmp_path):
    x, y = np.arange(12.0).reshape(6, 2), np.array([0, 1] * 3)
    table = pd.DataFrame(x).assign(label=y)
    files = {"train.csv": table[:4].to_csv().encode(), "test.csv": table[4:].to_csv().encode()}
    arrays = as_npz(X_train=x[:4], y_train=y[:4], X_test=x[4:], y_test=y[4:, None])
    for path in (write_files(tmp_path / "tables", files), saved(arrays, "t.npz")):
        data = load(path, validation_share=0)
        assert [data.inputs[data.splits[split]].tolist() for split in ("train", "test")] == [
            x[:4].tolist(),
            x[4:].tolist(),
        ]
        assert data.ids[data.splits["train"]].tolist() == ["0", "1", "2", "3"]


def test_embeddings_in_one_column_or_one_array(read, saved):
    table = pd.DataFrame({"vector": [[1.0, 2.0], [3.0, 6.0]], "label": ["a", "b"]})
    assert read(saved(table.to_parquet(), "t.parquet"))["features"] == {"vector_0": 2, "vector_1": 4}
    arrays = as_npz(X=np.array([[1, 2], [3, 6]]), y=np.array([0.0, 1.0]), feature_names=np.array(["u", "v"]))
    found = read(saved(arrays, "t.npz"))
    assert (found["features"], found["classes"]) == ({"u": 2, "v": 4}, ["0", "1"])


def test_a_pickled_array_is_refused(read, saved):
    with pytest.raises(InputError, match="could run code"):
        read(saved(as_npz(X=np.ones((2, 2)), y=np.array(["a", None])), "t.npz"))


@pytest.mark.parametrize(("limit", "words"), [("CELLS", "cells"), ("COLUMNS", "columns"), ("TABLE_BYTES", "larger")])
def test_limits(read, saved, monkeypatch, limit, words):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=f"{words}.* the limit"):
        read(saved(as_csv([HEADER, *ROWS])))


_SAMPLES = {
    "t.csv": as_csv([HEADER, *ROWS]).encode(),
    "t.tsv": as_csv([HEADER, *ROWS], "\t").encode("utf-16"),
    "t.xlsx": as_xlsx(("Data", [HEADER, *ROWS])),
    "t.parquet": frame(ROWS).to_parquet(compression=None),
    "t.npz": as_npz(X=np.ones((4, 2)), y=np.array(["a", "b"] * 2)),
}
_CELLS = st.sampled_from(
    ["", " ", "label", "id", "split", "subject", "group", "path", "a.png", "1", "0", "1,5", "2.500"]
)
_CELLS |= st.sampled_from(["train", "test", "x", "Total", "NA", "1e999", "-", "٣", "y", "index"]) | st.text(max_size=3)
_GRIDS = st.integers(1, 4).flatmap(lambda width: st.lists(st.lists(_CELLS, min_size=width, max_size=width), max_size=7))


@given(
    st.sampled_from(list(_SAMPLES)).flatmap(lambda name: st.tuples(damaged(_SAMPLES[name]), st.just(name)))
    | st.tuples(
        _GRIDS.map(lambda grid: as_csv([["label", "x", "id", "split"][: len(grid and grid[0])], *grid])),
        st.just("t.csv"),
    )
    | st.tuples(_GRIDS.map(as_csv) | st.binary(max_size=60), st.just("t.csv"))
)
def test_any_file_gives_a_table_or_our_own_error(read, saved, file):
    with suppress(InputError):
        found = read(saved(*file))
        assert len(found["classes"]) >= 2
        assert np.isfinite(list(found["features"].values())).all()


@pytest.mark.parametrize("how", ["parquet", "named parquet", "splits", "twice", "R"])
def test_row_names_are_the_ids(load, tmp_path, how):
    table = pd.DataFrame({"x": np.arange(8) + 0.5, "label": ["a", "b"] * 4}, range(10, 18))
    files = {
        "parquet": {"t.parquet": table.to_parquet()},
        "named parquet": {"t.parquet": table.rename_axis("id").to_parquet()},
        "splits": {"test.csv": table[:2].to_csv().encode(), "train.csv": table[2:].to_csv().encode()},
        "twice": {"t.csv": table.reset_index().to_csv().encode()},
        "R": {"t.tsv": table.to_csv(sep="\t", index_label=False).encode()},
    }
    data = load(write_files(tmp_path / "d", files[how]))
    assert (data.ids.tolist(), data.features) == (list(map(str, range(10, 18))), ["x"])


def test_shards_a_test_table_without_answers_and_arrays_of_positions(read, saved, tmp_path):
    shards = {f"data/train-{number:05}-of-00025.csv": b"x,label\n1,a\n2,b\n" for number in range(25)}
    assert sum(read(write_files(tmp_path / "shards", shards))["splits"].values()) == 50
    titanic = {"train.csv": b"Age,Survived\n1,0\n2,1\n", "test.csv": b"Age\n3\n"}
    assert read(write_files(tmp_path / "titanic", titanic), label_column="Survived")["features"] == {"Age": 1.5}
    arrays = as_npz(X=np.ones((5, 2)), y=[0, 1, 0, 1, 0], train_idx=[0, 1], test_idx=[2, 3, 4])
    assert read(saved(arrays, "t.npz"))["splits"] == {"train": 2, "val": 0, "test": 3}


@pytest.mark.parametrize(
    ("names", "encoding"),
    [(["Łódź", "Kraków"], "cp1250"), (["女", "男"], "gbk"), (["café", "thé"], "latin_1"), (["a", "b"], "utf_16_le")],
)
def test_an_encoding_is_asked_for_with_a_preview_and_never_guessed(read, saved, names, encoding):
    path = saved(f"a,label\n1,{names[0]}\n2,{names[1]}\n".encode(encoding))
    with pytest.raises(Ambiguous, match=r"data\.encoding") as question:
        read(path)
    assert any(
        label.endswith((f"1,{names[0]}", f"2,{names[1]}", "a,label")) for label in question.value.labels.values()
    )
    assert set(read(path, encoding=encoding)["classes"]) == set(names)


def test_one_of_a_folders_tables_is_not_dropped_for_its_encoding(read, tmp_path):
    files = {"train.csv": b"a,label\n1,x\n2,y\n", "test.csv": "a,label\n1,x\n2,é\n".encode("cp1252")}
    with pytest.raises(Ambiguous, match=r"test\.csv is not text"):
        read(write_files(tmp_path / "d", files))
    with pytest.raises(InputError, match="'base64' is not known"):
        read(tmp_path / "d/train.csv", encoding="base64")


@pytest.mark.parametrize("row", ["{n},job{a},town{b},kind{b},{c}", "job{a},town{b},y,{c}"])
def test_a_table_of_words_without_a_header_keeps_its_first_row(read, saved, row):
    text = "".join(row.format(n=20 + n % 9, a=n % 5, b=n % 3, c=("low", "high")[n % 2]) + "\n" for n in range(60))
    found = read(saved(text), label_column=f"column {row.count(',') + 1}")
    assert (sum(found["splits"].values()), found["classes"]) == (60, ["high", "low"])


def test_a_first_row_that_may_be_either_is_asked_about(read, saved):
    path = saved("town,2020,kind\nUlm,3,a\nGraz,4,b\nUlm,5,a\nGraz,6,b\n")
    with pytest.raises(Ambiguous, match=r"data\.header_row to one of: 0, 1"):
        read(path)
    assert read(path, header_row=1, label_column="kind")["features"] == {"2020": 4.5}


def test_a_data_file_beside_a_test_file_with_dotted_labels(read, tmp_path):
    files = {"census.data": b"a,target\n1, low\n2, high\n3, low\n", "census.test": b"a,target\n4, low.\n5, high.\n"}
    found = read(write_files(tmp_path / "d", {**files, "census.names": b"About it"}), validation_share=0)
    assert (found["classes"], found["splits"]) == (["high", "low"], {"train": 3, "val": 0, "test": 2})


def test_a_repeated_column_can_be_ignored(read, saved):
    assert read(saved("note,a,note,label\n1,2,3,x\n4,6,6,y\n"), ignore_columns="note")["features"] == {"a": 4}


def test_percentages_beside_shares(read, saved):
    assert read(saved("a,b,label\n50%,50%,x\n0.25,20 %,y\n"))["features"] == {"a": 0.375, "b": 35}
    with pytest.raises(InputError, match=r"'45' in column 'a', row 3 .* may or may not be a percentage"):
        read(saved("a,label\n50%,x\n45,y\n"))


def test_too_many_cells_are_refused_by_counting_and_not_by_reading(read, saved, monkeypatch):
    text = "a,label\n" + "1,x\n2,y\n" * 100
    monkeypatch.setattr(limits, "CELLS", 400)
    assert sum(read(saved(text))["splits"].values()) == 200
    monkeypatch.setattr(grid, "tidied", None)
    with pytest.raises(InputError, match="more than 400 cells"):
        read(saved(text + "3,x\n"))


def test_true_and_false_as_one_number(read, saved):
    path = saved("a,vip,label\n1,True,x\n2,False,x\n3,TRUE,y\n4,true,y\n")
    assert read(path, number_columns="vip")["features"] == {"a": 2.5, "vip": 0.75}
