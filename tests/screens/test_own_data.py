import numpy as np
import pytest
import torch
from torchvision.models import resnet18

from tests.customers import customers, saved
from tests.support import coloured_classes, people_photos, write_files, zipped
from unlearn_core.models.architectures import mlp


@pytest.fixture
def setup(new_screen):
    screen = new_screen("setup")
    screen.choose("Data", "My own data")
    return screen


def test_a_folder_is_typed_and_trained_on_and_chosen_images_are_forgotten(setup, tmp_path):
    folder = write_files(tmp_path / "my images", coloured_classes(["ant", "bee"], count=20))
    setup.fill("Folder, archive or table", tmp_path / "nowhere")
    setup.sees("does not exist")
    setup.fill("Folder, archive or table", f'"{folder}"')
    setup.sees("2 classes; 28 training")
    setup.launch("Train the original")
    setup.finish()
    setup.sees("of the test data, in run")

    setup.pick("Chosen samples")
    for place in (0, 3):
        setup.all("checkbox", within=setup.box("picker"))[place].check()
        setup.redraw()
    setup.sees("2 training images will be forgotten")
    typed = setup.field("Samples to forget").value.split()
    assert setup.forget()[1]["id"].tolist() == typed


def test_the_default_method_follows_the_network_that_a_checkpoint_turns_out_to_be(setup, tmp_path):
    setup.fill("Folder, archive or table", write_files(tmp_path / "images", coloured_classes(["ant", "bee", "cat"])))
    torch.save(resnet18(num_classes=3).state_dict(), tmp_path / "m.pt")
    setup.pick("From a checkpoint")
    setup.upload("model-checkpoint", tmp_path / "m.pt")
    setup.choose("Inputs?", "Ready")
    setup.visit("Forget")
    assert setup.field("Method").value == "saul"
    setup.launch()
    spec = setup.store.runs.get(setup.run_id).spec
    assert (spec["model"]["architecture"], spec["method"]["name"]) == ("resnet18", "saul")


def test_a_list_of_people_is_forgotten(setup, tmp_path):
    setup.upload("data-source", zipped(tmp_path / "photos.zip", people_photos()))
    setup.sees("12 people")
    setup.pick("People")
    write_files(
        tmp_path, {"requests.csv": "Requests\r\nName;Date\r\nperson 03;1.2.\r\nPerson 07;\r\nZoë;\r\n".encode("utf-16")}
    )
    setup.upload("forget-subjects", tmp_path / "requests.csv")
    setup.sees("The data lacks 1 person of the list: Zoë")
    assert setup.find("Train the original", "button").disabled
    setup.toggle("Go on without unknown names")
    setup.sees("8 training images of 2 people will be forgotten")
    assert sum(len(images.value) for images in setup.all("image")) == 8
    _, samples = setup.forget()
    assert sorted(samples["subject"]) == ["Person 03"] * 4 + ["Person 07"] * 4
    setup.visit("Compare")
    setup.sees("Zoë")
    setup.visit("Audit")
    setup.sees("resampling people")
    setup.pick("Each person")
    setup.sees("Person 07")


def test_a_table_asks_for_its_label_and_gets_a_model_that_fits(setup, tmp_path):
    rows = "".join(f"{row % 3 + row / 100:.2f};{row % 7};{'abc'[row % 3]}\n" for row in range(60)).replace(".", ",")
    setup.upload("data-source", write_files(tmp_path, {"t.csv": f"size;day;sort\n{rows}".encode()}) / "t.csv")
    setup.choose("Label column?", "sort")
    setup.sees("Read as a table of features: 3 classes")
    result, _ = setup.forget()
    assert (result.spec["model"]["architecture"], result.summary["forgotten"]) == ("mlp", True)
    for title in ("Home", "Sharpness", "Pathways", "Compare", "Audit", "Attribution"):
        setup.visit(title)
    setup.sees("Mean attribution")


def test_setup_asks_what_it_cannot_know_and_forgets_who_was_meant(setup, tmp_path):
    numbers = np.arange(1, 61)
    people = [f"Łoś, {name}" for name in ("Ada", "Bo", "Cy", "Di", "Ed", "Flo", "Gus", "Hal", "Ian", "Jo")]
    table = customers(BookingId=numbers, customer=[*people * 5, *map(str.upper, people)]).assign(
        label=numbers // 10 % 2
    )
    setup.upload("data-source", saved(table, tmp_path / "t.csv", encoding="cp1250"))
    setup.choose("Encoding?", 'cp1250 (Central European): 1,"Łoś, Ada"')
    setup.sees("10 people")
    setup.pick("Chosen samples")
    setup.fill("Samples to forget", "17, 24")
    setup.sees("2 training rows will be forgotten")
    setup.pick("People")
    setup.fill("People to forget", "\n".join(people[:7]))  # three of the ten were held out
    setup.sees("42 training rows of 7 people")
    (tmp_path / "list.csv").write_bytes("id;wer\n1;łoś, bo\n2;Łoś,  Jo\n".encode("cp1250"))
    setup.upload("forget-subjects", tmp_path / "list.csv")
    setup.choose("Encoding of the list?", "cp1250")
    setup.sees("12 training rows of 2 people")

    torch.save(mlp(2, 2).state_dict(), tmp_path / "m.pt")
    setup.pick("From a checkpoint")
    setup.upload("model-checkpoint", tmp_path / "m.pt")
    setup.choose("Inputs?", "Ready")
    setup.sees("No run has measured this model yet")
    result, samples = setup.forget()
    assert sorted(map(int, samples["id"])) == sorted([*range(2, 61, 10), *range(10, 61, 10)])
    assert result.spec["model"]["inputs"] == "ready"
