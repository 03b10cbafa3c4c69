"""Small replicas of the ways in which datasets are released."""

import gzip
import hashlib
import os
import pickle
import struct
import threading
from contextlib import suppress
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from hypothesis import given
from torchvision import datasets

from tests.support import coloured_classes, damaged, image_bytes, people_photos, tarred, write_files, zipped
from unlearn_core import InputError
from unlearn_core.data import downloads
from unlearn_core.errors import Ambiguous
from unlearn_core.spec.data import NICO_PAIRING
from unlearn_core.spec.loading import load_spec


def pictures(names):
    return {name: image_bytes((number % 256, number // 256, 9)) for number, name in enumerate(names)}


def by_id(data, values):
    return dict(zip(data.ids.tolist(), np.asarray(values).tolist(), strict=True))


def class_names(data):
    return np.array(data.classes)[data.labels]


def test_bar(read, tmp_path):
    classes = ["climbing", "pole vaulting"]
    names = [
        f"{split}/{name}_{n + 10 * (split == 'test')}.jpg"
        for split in ("train", "test")
        for name in classes
        for n in range(10)
    ]
    files = {f"BAR-master/{name}": content for name, content in pictures([*names, "teaser.png"]).items()}
    found = read(zipped(tmp_path / "bar.zip", {**files, "BAR-master/metadata.json": b"{}"}))
    assert (found["classes"], found["splits"]) == (classes, {"train": 18, "val": 2, "test": 20})


@pytest.mark.parametrize("pattern", ["{}_{}.png", "all/{}.{}.png", "{} ({}).png", "{}/train/{}.png", "{}/x/{}.png"])
def test_other_places_for_the_class(read, tmp_path, pattern):
    files = pictures([pattern.format(name, number) for name in ("sea_lion", "2") for number in range(5)])
    found = read(write_files(tmp_path / "data", files))
    assert (found["classes"], sum(found["splits"].values())) == (["2", "sea_lion"], 10)


def test_a_class_called_test(read, tmp_path):
    assert read(write_files(tmp_path / "d", coloured_classes(["valid", "invalid"])))["classes"] == ["invalid", "valid"]


@pytest.mark.parametrize("given", ["", "waterbird_complete95/metadata.csv"])
def test_waterbirds(load, tmp_path, given):
    rows = [
        (f"00{y}.Bird/b_{y}{place}{split}.jpg", y, split, place)
        for y in (0, 1)
        for place in (0, 1)
        for split in (0, 1, 2)
    ]
    lines = [f"{n},{name},{y},{split},{place},/o/ocean/{n}.jpg" for n, (name, y, split, place) in enumerate(rows, 1)]
    files = pictures([row[0] for row in rows])
    files["metadata.csv"] = "\n".join(["img_id,img_filename,y,split,place,place_filename", *lines]).encode()
    data = load(write_files(tmp_path / "d/waterbird_complete95", files).parent / given)
    assert by_id(data, class_names(data)) == {name: ["landbird", "waterbird"][y] for name, y, _, _ in rows}
    assert by_id(data, data.split_names()) == {name: ["train", "val", "test"][split] for name, _, split, _ in rows}
    assert by_id(data, data.groups == "aligned") == {name: y == place for name, y, _, place in rows}
    assert data.warnings == []


@pytest.fixture
def nico(tmp_path):
    contexts, classes = NICO_PAIRING.values(), [*NICO_PAIRING, "hot air balloon"]
    names = [f"public_dg_0416/train/{c}/{name}/{c}_{n}.jpg" for c in contexts for name in classes for n in range(10)]
    return zipped(tmp_path / "nico.zip", pictures(names))


def test_nico(read, nico):
    found = read(nico)
    assert (len(found["classes"]), found["groups"]) == (7, sorted(NICO_PAIRING.values()))
    assert set(map(str, found["group_counts"].values())) == {str({"train": 49, "val": 7, "test": 14})}


def test_nico_with_the_papers_pairing(load, nico):
    assert load_spec({"data": {"pairing": "nico++"}}).data.aligned_share == 0.995
    data = load(nico, pairing="nico++", aligned_share=0.7)
    assert data.classes == sorted(NICO_PAIRING)
    for label, name in enumerate(data.classes):
        train, test = (data.of_classes(split, [label]) for split in ("train", "test"))
        at_home = np.strings.startswith(data.ids[train], NICO_PAIRING[name])
        assert (at_home.sum(), len(train), len(test)) == (7, 10, 12)
        assert np.array_equal(at_home, data.groups[train] == "aligned")


def test_two_levels_of_unknown_folders_are_a_doubt_that_a_setting_settles(read, tmp_path):
    folder = write_files(tmp_path / "d", pictures([f"{a}/{b}/{n}.png" for a in "PQRS" for b in "xy" for n in range(3)]))
    assert "data.layout" in read(folder)["warnings"][0]
    assert read(folder, layout="group/class")["groups"] == list("PQRS")
    found = read(folder, layout="subject/class")
    assert (found["classes"], found["subjects"]) == (["x", "y"], 4)


def test_tiny_imagenet(load, tmp_path):
    train = [f"train/{name}/images/{name}_{n}.JPEG" for name in ("n01", "n02") for n in range(10)]
    files = pictures([*train, "val/images/val_0.JPEG", "val/images/val_1.JPEG", "test/images/test_0.JPEG"])
    files["val/val_annotations.txt"] = b"val_0.JPEG\tn02\t0\t32\t44\t62\nval_1.JPEG\tn01\t52\t55\t57\t59\n"
    files |= {"wnids.txt": b"n01\nn02\n", "train/n01/n01_boxes.txt": b""}
    data = load(zipped(tmp_path / "t.zip", {f"tiny-imagenet-200/{name}": file for name, file in files.items()}))
    assert (data.classes, class_names(data)[data.splits["test"]].tolist()) == (["n01", "n02"], ["n02", "n01"])
    assert "test/images/test_0.JPEG" in data.warnings[1]


@pytest.mark.parametrize("written", ["{}", ".\\{}", "C:\\Users\\me\\photos\\{}", "{root}/{}"])
@pytest.mark.parametrize("given", ["", "photos.csv"])
def test_a_table_of_images_however_its_paths_are_written(load, tmp_path, written, given):
    files = people_photos()
    clean = load(write_files(tmp_path / "clean", files))
    header, *lines = files["photos.csv"].decode().splitlines()
    lines = [
        written.format(line.replace("/", "\\") if "\\" in written else line, root=tmp_path / "d") for line in lines
    ]
    data = load(write_files(tmp_path / "d", {**files, "photos.csv": "\n".join([header, *lines]).encode()}) / given)
    assert (data.digest, data.subjects.tolist(), data.warnings) == (
        clean.digest,
        clean.subjects.tolist(),
        clean.warnings,
    )


def test_bare_names_are_found_in_their_folder_and_a_missing_one_is_named(read, tmp_path):
    files = pictures([f"images/{number}.jpg" for number in range(6)])
    table = "id,image,class\n" + "".join(f"s{number},{number},{'ab'[number % 2]}\n" for number in range(1, 8))
    found = read(zipped(tmp_path / "d.zip", {**files, "labels.csv": table.encode()}))
    assert sum(found["splits"].values()) == 5
    assert "does not list: images/0.jpg" in found["warnings"][0]
    assert "could not be found: 6, 7" in found["warnings"][1]


def test_a_table_in_an_archive_reaches_no_file_outside_it(read, tmp_path):
    write_files(tmp_path, pictures(["a.png", "b.png"]))
    with pytest.raises(InputError, match="none of the images"):
        read(zipped(tmp_path / "d.zip", {"t.csv": f"path,label\n{tmp_path}/a.png,x\n../b.png,y\n".encode()}))


def test_images_elsewhere(read, tmp_path):
    files = people_photos()
    table = write_files(tmp_path / "tables", {"t.csv": files.pop("photos.csv")}) / "t.csv"
    with pytest.raises(InputError, match=r"Set data\.image_folder"):
        read(table)
    assert read(table, image_folder=str(write_files(tmp_path / "images", files)))["subjects"] == 12


def test_a_list_of_requests_beside_class_folders_is_not_taken_for_the_data(read, tmp_path):
    files = {**coloured_classes("ab"), "forget.csv": b"path,label\na/0.png,a\nb/0.png,b\n"}
    found = read(write_files(tmp_path / "d", files))
    assert sum(found["splits"].values()) == 24
    assert "Did not use forget.csv" in found["warnings"][0]


def test_two_tables_ask(read, tmp_path):
    folder = write_files(tmp_path / "d", {"old.csv": b"a,y\n1,p\n2,q\n", "new.csv": b"b,y\n1,p\n2,q\n"})
    with pytest.raises(Ambiguous, match=r"data\.table"):
        read(folder)
    assert list(read(folder, table="new.csv")["features"]) == ["b"]


def idx_files():
    rng, files = np.random.default_rng(0), {}
    for part, count in (("train", 40), ("t10k", 10)):
        files[f"{part}-images-idx3-ubyte"] = struct.pack(">4I", 0x803, count, 28, 28) + rng.bytes(count * 784)
        labels = rng.permutation(count) % 10
        files[f"{part}-labels-idx1-ubyte"] = struct.pack(">2I", 0x801, count) + bytes(labels.tolist())
    return files


def cifar_files(hundred=False, protocol=2):
    rng, names = np.random.default_rng(0), ["plane", "cat", "ant"]

    def batch():
        return {"data": rng.integers(256, size=(6, 3072), dtype=np.uint8), "fine_" * hundred + "labels": [2, 0, 1] * 2}

    if hundred:
        files = {"train": batch(), "test": batch(), "meta": {"fine_label_names": names}}
    else:
        files = {name: batch() for name in (*(f"data_batch_{n}" for n in range(1, 6)), "test_batch")}
        files["batches.meta"] = {"label_names": names}
    folder = "cifar-100-python" if hundred else "cifar-10-batches-py"
    return {f"{folder}/{name}": pickle.dumps(value, protocol) for name, value in files.items()}


@pytest.mark.parametrize(
    ("name", "files"),
    [
        ("MNIST", {f"MNIST/raw/{name}": file for name, file in idx_files().items()}),
        ("FashionMNIST", {f"FashionMNIST/raw/{name}": file for name, file in idx_files().items()}),
        ("CIFAR10", cifar_files()),
        ("CIFAR10", cifar_files(protocol=5)),
        ("CIFAR100", cifar_files(hundred=True, protocol=4)),
    ],
)
def test_an_id_is_the_index_that_torchvision_gives(load, tmp_path, monkeypatch, name, files):
    monkeypatch.setattr(datasets.cifar, "check_integrity", lambda *_: True)  # a replica has other checksums
    root = write_files(tmp_path / "data", files)
    data = load(root, image_size=32 if "CIFAR" in name else 28)
    images, labels = by_id(data, data.inputs), by_id(data, data.labels)
    for prefix, train in (("", True), ("test/", False)):
        theirs = getattr(datasets, name)(root, train=train)
        for index, (image, label) in enumerate(theirs):
            assert (images[f"{prefix}{index}"], labels[f"{prefix}{index}"]) == (
                np.array(image.convert("RGB")).tolist(),
                label,
            )
    assert data.classes == [title.split(" - ")[0] for title in theirs.classes]


def test_a_cifar_file_runs_no_code(load, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    with pytest.raises(InputError, match="not allowed to run code"):
        load(write_files(tmp_path / "d", {**cifar_files(), "cifar-10-batches-py/test_batch": pickle.dumps(Trap())}))
    assert not (tmp_path / "sprung").exists()


@given(damaged(pickle.dumps({"data": np.zeros((0, 3072), np.uint8), "labels": []}, 2)))
def test_any_cifar_batch_gives_data_or_our_own_error(load, tmp_path, content):
    with suppress(InputError):
        data = load(write_files(tmp_path / "d", {**cifar_files(), "cifar-10-batches-py/data_batch_2": content}))
        assert len(data.ids) == 30


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """Serves replicas on loopback in place of the real addresses."""
    folder = write_files(tmp_path / "mirror", {f"{name}.gz": gzip.compress(file) for name, file in idx_files().items()})
    tarred(folder / "cifar-10-python.tar.gz", cifar_files())
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        for name, download in downloads.DOWNLOADS.items():
            checksums = {
                file: hashlib.md5((folder / file).read_bytes()).hexdigest() if (folder / file).exists() else ""
                for file in download.checksums
            }
            address = f"http://127.0.0.1:{server.server_port}/"
            monkeypatch.setitem(downloads.DOWNLOADS, name, download._replace(address=address, checksums=checksums))
        yield folder
        server.shutdown()


@pytest.mark.parametrize(("name", "first"), [("mnist", "0"), ("fashion-mnist", "T-shirt/top"), ("cifar10", "plane")])
def test_a_download_happens_only_on_request_and_only_once(read, mirror, name, first):
    with pytest.raises(InputError, match=r"Set data\.download = true"):
        read(name)
    assert read(name, download=True)["classes"][0] == first
    for file in mirror.iterdir():
        file.unlink()
    assert read(name)["classes"][0] == first


def test_a_failed_download_leaves_nothing(read, mirror, store):
    (mirror / "cifar-10-python.tar.gz").write_bytes(b"something else")
    for name, words in (("cifar10", "wrong checksum"), ("cifar100", "404")):
        with pytest.raises(InputError, match=words):
            read(name, download=True)
    assert not [path for path in store.downloads.rglob("*") if path.is_file() and path.stat().st_size]


def test_the_addresses_and_checksums_are_torchvisions():
    for name, theirs in (("mnist", datasets.MNIST), ("fashion-mnist", datasets.FashionMNIST)):
        assert downloads.DOWNLOADS[name][2:] == (theirs.mirrors[0], dict(theirs.resources))
    for name, theirs in (("cifar10", datasets.CIFAR10), ("cifar100", datasets.CIFAR100)):
        assert downloads.DOWNLOADS[name][2:] == (
            theirs.url.removesuffix(theirs.filename),
            {theirs.filename: theirs.tgz_md5},
        )


@pytest.mark.parametrize("pattern", ["seg_{0}/seg_{0}/{1}", "{0}/{0}/{1}", "{0}ing_set/{1}", "{0}/images/{1}"])
@pytest.mark.parametrize("with_table", [False, True])
def test_other_names_for_the_splits_folders(read, tmp_path, pattern, with_table):
    names = {
        f"{pattern.format(s, name)}/{n}.png": name
        for s in ("train", "test")
        for name in ("bus", "train")
        for n in range(3)
    }
    table = {"t.csv": "\n".join(["path,label", *map(",".join, names.items())]).encode()} if with_table else {}
    found = read(write_files(tmp_path / "d", pictures(names) | table), validation_share=0)
    assert (found["classes"], found["splits"]) == (["bus", "train"], {"train": 6, "val": 0, "test": 6})


@pytest.mark.parametrize("classes", [["bus", "train"], ["freight_train", "test_tube", "zebra"]])
def test_classes_that_sound_like_splits(read, tmp_path, classes):
    files = pictures([f"{name}/{n}.png" for name in classes for n in range(9 if name == "zebra" else 3)])
    assert read(write_files(tmp_path / "d", files))["classes"] == classes


@pytest.mark.parametrize(("heading", "given"), [("id_code", ""), ("image_id", ""), ("image_id", "metadata.csv")])
def test_images_that_a_table_names_without_their_suffix(read, tmp_path, heading, given):
    files = pictures([f"part_{n % 2}/isic_{n}.jpg" for n in range(8)])
    table = f"{heading},label,age\n" + "".join(f"isic_{n},{'ab'[n // 4]},{n}\n" for n in range(8))
    found = read(write_files(tmp_path / "d", {**files, "metadata.csv": table.encode()}) / given)
    assert (found["layout"], found["classes"]) == ("a table of images", ["a", "b"])


def test_nicos_own_lists_give_the_splits(load, tmp_path):
    names = [
        f"{place}/{kind}/{n}.jpg" for place in ("grass", "dim") for kind in ("cow", "hot air balloon") for n in range(4)
    ]
    files = {f"NICO_DG_Benchmark/{name}": image_bytes((number, 0, 0)) for number, name in enumerate(names)}
    for place in ("grass", "dim"):
        for split in ("train", "test"):
            own = [name for name in names if name.startswith(place) and name.endswith("1.jpg") == (split == "test")]
            files[f"annotation/{place}_{split}.txt"] = "".join(f"NICO_DG/{name} 7\n" for name in own).encode()
    data = load(write_files(tmp_path / "d", files), validation_share=0)
    assert sorted(data.ids[data.splits["test"]]) == sorted(name for name in names if name.endswith("1.jpg"))
    assert len(data.splits["train"]) == 12
