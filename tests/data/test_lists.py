"""Lists of ids and of people, for requests and for splits."""

import io
import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.data.test_tables import as_csv, as_xlsx
from tests.support import coloured_classes, damaged, people_photos, write_files
from unlearn_core import InputError
from unlearn_core.data.id_lists import ID_HEADINGS, ListOptions, match_list, typed_names
from unlearn_core.data.names import NameIndex
from unlearn_core.data.request import resolve_request
from unlearn_core.spec.data import DataSpec
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.sections import ForgetSpec
from unlearn_core.store.datasets import open_dataset

KNOWN = ["007", "7", "NA", "cat/é 1.png", "dog/2.png", "Doe, Jo", "0", "1", "test/50"]


@pytest.fixture
def match(tmp_path):
    def matched(content, name="ids.txt", encoding=None):
        path = Path(tempfile.mkdtemp(dir=tmp_path)) / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        found = match_list(str(path), NameIndex(KNOWN), ID_HEADINGS, "forget.ids", ListOptions(encoding))
        return [KNOWN[row] for rows in found.found.values() for row in rows], found.unknown

    return matched


def as_npy(values):
    content = io.BytesIO()
    np.save(content, values)
    return content.getvalue()


@given(
    names=st.lists(st.sampled_from(KNOWN), min_size=1, unique=True),
    above=st.sampled_from([[], [["id"]], [["To be erased"], [], ["File Name"]]]),
    beside=st.booleans(),
    separator=st.sampled_from(",;\t"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252", "xlsx"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    habits=st.sets(st.sampled_from(["spaces", "empty rows", "backslashes"])),
)
def test_a_list_reads_the_same_however_it_was_saved(match, names, above, beside, separator, encoding, ending, habits):
    cells = [name.replace("/", "\\") if "backslashes" in habits else name for name in names]
    rows = [*above, *([f" {cell} " if "spaces" in habits else cell] for cell in cells)]
    if beside and above:
        rows = [*above[:-1], ["label", *above[-1]], *(["1", *row] for row in rows[len(above) :])]
    rows = [each for row in rows for each in ([row, []] if "empty rows" in habits else [row])]
    content = as_xlsx(("Ids", rows)) if encoding == "xlsx" else as_csv(rows, separator, ending).encode(encoding)
    assert match(content, encoding="cp1252" if encoding == "cp1252" else None) == (names, [])


@pytest.mark.parametrize(
    ("content", "found", "unknown"),
    [
        ("7, 1,0\n", ["7", "1", "0"], []),
        ("7,99\n", ["7"], ["99"]),
        ("Doe, Jo\nNA\nRoe, Al\n", ["Doe, Jo", "NA"], ["Roe, Al"]),
        (json.dumps([7, "007"]), ["7", "007"], []),
        (str(["7", "NA"]), ["7", "NA"], []),
        (as_npy(np.array([7, 1])), ["7", "1"], []),
        ("7.000000000000000000e+00\n1.0\n", ["7", "1"], []),
        (pd.Series(["7", "NA"]).to_csv(), ["7", "NA"], []),
        (pd.DataFrame({"id": ["007"], "age": [1]}).to_parquet(), ["007"], []),
        ("2.PNG\né 1\nD:\\photos\\dog\\2.png\n", ["dog/2.png", "cat/é 1.png", "dog/2.png"], []),
        ("07\ncat/2.png\ntest/7\n", [], ["07", "cat/2.png", "test/7"]),
        ("ids\n7,1\n0\n", ["7", "1", "0"], []),
        ("7, Zed\nNA\n", ["7", "NA"], ["Zed"]),
        ('"id"\n"1"\t7\n"2"\t99\n', ["7"], ["99"]),
        ('"","x"\n"1",7\n"2",99\n', ["7"], ["99"]),
        ("index,id\n0,98\n1,99\n", [], ["98", "99"]),
        (",age,label\n7,1,0\n1,0,1\n", ["7", "1"], []),
        ("stranger\n7\n", ["7"], ["stranger"]),
        ("dog/2.png,dog\nfox/9.png,fox\n", ["dog/2.png"], ["fox/9.png"]),
    ],
)
def test_other_ways_to_write_a_list(match, content, found, unknown):
    assert match(content) == (found, unknown)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "lists nothing"),
        ("id\n", "lists nothing"),
        ("7,1\n007,0\n", "columns 1 and 2"),
        (as_npy([1, 0, 0]), "mask"),
        ("0,100\n1,200\n", "columns 1 and 2"),
        (as_xlsx(("Jan", [[7]]), ("Feb", [["Zed"]])), "2 sheets"),
    ],
)
def test_a_bad_list_says_why(match, content, words):
    with pytest.raises(InputError, match=words):
        match(content)


_LISTS = [b"id;x\r\n007;1\r\n7;2\r\n", b'["7", 1]', as_npy([7, 1]), as_xlsx(("Ids", [["id"], [7]]))]


@given(st.sampled_from(_LISTS).flatmap(damaged) | st.binary(max_size=40) | st.text('7,;\n"[] id', max_size=20))
def test_any_file_gives_a_list_or_our_own_error(match, content):
    with suppress(InputError):
        assert any(match(content))


def test_typed_names():
    assert typed_names(" Doe, Jo\n\n7, '007';x\n7", NameIndex(KNOWN)) == ["Doe, Jo", "7", "007", "x"]


def test_a_string_is_a_file_if_it_looks_like_one(tmp_path):
    (tmp_path / "spec.toml").write_text('[forget]\nids = "ids.csv"\nsubjects = "Dr. No"\n', encoding="utf-8")
    request = load_spec(tmp_path / "spec.toml").forget
    assert (request.ids, request.subjects) == (str(tmp_path.resolve() / "ids.csv"), ["Dr. No"])


@pytest.fixture
def asked(store, tmp_path):
    written = {}

    def resolved(files, seed=0, data=None, **forget):
        # A file that is written again is decoded again.
        root = write_files(tmp_path / "data", dict(files.items() - written.items()))
        written.update(files)
        spec = DataSpec(source=str(root), image_size=8, **(data or {}))
        samples = open_dataset(spec, seed, store, request=ForgetSpec(**forget))
        return samples, resolve_request(ForgetSpec(**forget), samples, seed)

    return resolved


def test_unknown_ids_stop_the_run_or_are_named(asked):
    with pytest.raises(InputError, match=r"lacks 1 id of the list: a/99.png.*skip_unknown"):
        asked(coloured_classes("ab"), ids=["a/1.png", "a/99.png"])
    data, request = asked(coloured_classes("ab"), ids=["a/1.png", "a/99.png"], skip_unknown=True)
    assert data.ids[request.forget].tolist() == ["a/1.png"]
    assert "a/99.png" in request.warnings[0]


def test_a_file_name_means_the_training_image_unless_several_fit(asked):
    files = {f"{split}/{name}": file for split in ("train", "test") for name, file in coloured_classes("ab").items()}
    data, request = asked(files, ids=["a/1.png", "test/b/2.png"])
    assert data.ids[request.forget].tolist() == ["train/a/1.png"]
    assert "never trained on: test/b/2.png" in request.warnings[0]
    with pytest.raises(InputError, match=r"could be train/a/1\.png or train/b/1\.png"):
        asked(files, ids=["1.png"])


@given(st.integers(0, 999), st.sets(st.integers(0, 11), min_size=1, max_size=5))
def test_people_stay_whole_and_the_listed_ones_stay_in_training(asked, seed, numbers):
    names = [f"Person {number:02}" for number in numbers]
    data, request = asked(people_photos(), seed, subjects=[name.upper() for name in names])
    people = {split: set(data.subjects[rows]) for split, rows in data.splits.items()}
    assert [len(each) for each in people.values()] == [9, 1, 2]
    assert len(set.union(*people.values())) == 12
    assert np.array_equal(request.forget, np.flatnonzero(np.isin(data.subjects, names)))
    assert (request.classes, set(data.subjects[request.unseen_test])) == ([], people["test"])


@given(st.integers(0, 999), st.booleans())
def test_listing_what_is_in_training_anyway_leaves_the_splits_alone(asked, seed, of_people):
    files, settings = people_photos(), {"train_per_class": 12, "subject_column": None if of_people else ""}
    data, request = asked(files, seed, settings, fraction=0.4)
    assert asked(files, seed, settings, ids=data.ids[request.forget].tolist())[0].digest == data.digest


@pytest.mark.parametrize("with_table", [False, True])
def test_people_who_are_the_classes_are_in_every_split_and_are_forgotten_as_classes(asked, with_table):
    files = coloured_classes(["Ann", "Bo", "Cy"])
    table = "path,label,subject\n" + "".join(f"{name},{name[0]},{name.split('/')[0]}\n" for name in files)
    data, request = asked({**files, **({"t.csv": table.encode()} if with_table else {})}, subjects=["Bo"])
    assert all(set(data.labels[rows]) == {0, 1, 2} for rows in data.splits.values())
    assert (request.classes, set(data.labels[request.forget_test])) == ([1], {1})


def test_with_given_splits_that_share_people_the_attack_takes_the_unseen_ones(asked):
    test_ids = ["calm/0.png", "calm/1.png", "calm/2.png", "calm/14.png", "cross/2.png", "cross/14.png"]
    data, request = asked(people_photos(), data={"test_ids": test_ids, "validation_share": 0}, subjects=["Person 00"])
    assert set(data.subjects[request.unseen_test]) == {"Person 02"}
    assert "Person 00" not in data.subjects[request.retain_test]
    assert any("2 people in both training and test" in warning for warning in data.warnings)


def test_splits_from_files(load, read, tmp_path):
    files = coloured_classes("ab", count=10)
    folder, names = write_files(tmp_path / "data", files), list(files)
    lists = {"train": names[:6] + names[10:16], "test": names[6:9]}
    paths = {f"{split}_ids": str(tmp_path / f"{split}.txt") for split in lists}
    write_files(tmp_path, {f"{split}.txt": "\n".join(ids).encode() for split, ids in lists.items()})
    data = load(folder, **paths)
    assert {split: data.ids[data.splits[split]].tolist() for split in lists} == lists
    assert data.warnings[0] == "The 5 images that no list names serve as the validation split."
    assert read(folder, test_ids=paths["test_ids"])["splits"] == {"train": 15, "val": 2, "test": 3}
    assert read(folder, **paths, validation_ids=names[9:10])["splits"]["unused"] == 4
    with pytest.raises(InputError, match=r"also in data\.train_ids: a/0\.png"):
        load(folder, train_ids=paths["train_ids"], test_ids=["a/0.png"])
    with pytest.raises(InputError, match=r"data\.test_ids: the data lacks 1 id"):
        load(folder, test_ids=["a/0.png", "c/0.png"])


@pytest.mark.parametrize("heading", ["subject_id", "Member No"])
def test_a_ticket_number_is_not_taken_for_the_person(asked, tmp_path, heading):
    rows = "".join(f"{row},{'ab'[row % 2]},{row // 2}.0\n" for row in range(40))
    write_files(tmp_path, {"list.csv": f"id,{heading}\n1,11\n2,12\n".encode()})
    files, settings = {"t.csv": f"x,label,member_no\n{rows}".encode()}, {"subject_column": "member_no"}
    data, request = asked(files, data=settings, subjects=str(tmp_path / "list.csv"))
    assert set(data.subjects[request.forget]) == {"11", "12"}


def test_a_files_name_counts_for_more_than_pandas_row_number(asked):
    files = {f"{number}.png": file for number, file in enumerate(coloured_classes("ab").values())}
    table = pd.DataFrame({"path": list(files)[::-1], "label": ["a", "b"] * 12})
    data, request = asked({**files, "t.csv": table.to_csv().encode()}, ids=["3"])
    assert data.ids[request.forget].tolist() == ["3.png"]


def test_a_lists_encoding_is_its_own_setting(asked, tmp_path):
    files = {"t.csv": ("x,label,subject\n" + "".join(f"{n / 7},{n % 2},Łoś {n // 4}\n" for n in range(40))).encode()}
    path = str(write_files(tmp_path, {"list.txt": "Łoś 3".encode("cp1250")}) / "list.txt")
    with pytest.raises(InputError, match=r"list\.txt is not text.*Set forget\.encoding"):
        asked(files, subjects=path)
    assert asked(files, subjects=path, encoding="cp1250")[1].forget.tolist() == [12, 13, 14, 15]
