import hashlib
import html
import re

import numpy as np
import pytest

from tests.support import TOY, coloured_classes, people_photos, write_files
from unlearn_core import run
from unlearn_core.cli.main import main
from unlearn_core.report.page import report_html
from unlearn_core.store.files import arrays_content
from unlearn_core.store.home import Store

BRIEF = {"method.name": "none", "audit.level": "full", "audit.references": 3, "data.image_size": 8}


def body(store, run_id, **options):
    return report_html(store, run_id, **options).partition("<body>")[2]


def test_the_hashes_are_of_what_the_commands_write(shared_home, tmp_path, capfdbinary):
    result = run("cupid-fashion", TOY)
    assert main(["report", result.id, "--out", str(tmp_path / "r.html")]) == 0
    contents = []
    for role in ("original", "unlearned"):
        main(["weights", result.id, "--of", role, "--out", str(tmp_path / "w.safetensors")])
        contents.append((tmp_path / "w.safetensors").read_bytes())
    capfdbinary.readouterr()
    main(["ids", result.id])
    contents.append(capfdbinary.readouterr().out)
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert re.findall(r"<code>(\w{64})</code>", page) == [hashlib.sha256(each).hexdigest() for each in contents]
    assert all(words in page for words in ("No verdict", "Sneaker: 100 training images", "torchvision", "[recipe]"))

    main(["weights", result.id, "--of", "original", "--out", str(tmp_path / "w.safetensors")])
    again = run("cupid-fashion", {**TOY, "model.checkpoint": str(tmp_path / "w.safetensors"), "method.name": "none"})
    assert body(Store(), again.id).count(hashlib.sha256(contents[0]).hexdigest()) == 3


def test_the_same_weights_give_the_same_bytes():
    notes = {f"note {number}": "é" for number in range(9)}
    assert len({arrays_content({"a": np.ones(3), "b": np.zeros(2, np.int8)}, notes) for _ in range(5)}) == 1


def test_people_and_their_images_are_left_out_unless_asked_for(tmp_path, store):
    root = write_files(tmp_path / "photos", people_photos())
    write_files(tmp_path, {"from Zoltan.txt": b"Person 03\nPerson 07\nZoltan\n"})
    request = {"subjects": str(tmp_path / "from Zoltan.txt"), "skip_unknown": True}
    result = run({"data": {"source": str(root)}, "forget": request}, BRIEF)
    private = ("Zoltan", "Person 03", ".png", "data:image/png")
    usual, with_samples = body(store, result.id), body(store, result.id, with_samples=True)
    assert [word for word in private if word in usual] == []
    assert f"leaves out {len(result.warnings)} warnings" in usual
    assert all(word in with_samples for word in private)


@pytest.mark.parametrize("form", ["classes", "subjects"])
def test_classes_that_are_people_are_numbered(tmp_path, store, form):
    files = coloured_classes(["Amara", "Bertil", "Chiyo"])
    if form == "classes":  # then only a table can say so
        rows = (f"{name},{name.split('/')[0]},{name.split('/')[0]}" for name in files)
        files["faces.csv"] = "\n".join(["path,label,subject", *rows]).encode()
    spec = {"data": {"source": str(write_files(tmp_path / "faces", files))}, "forget": {form: ["Bertil"]}}
    page = body(store, run(spec, {**BRIEF, "audit.level": "full" if form == "classes" else "quick"}).id)
    assert not re.search("Amara|Bertil|Chiyo", page)
    assert "Person 2: " in page


def test_no_seed_of_a_comparison_names_a_file(tmp_path, store):
    files = coloured_classes(["a", "b", "c"])
    files |= {f"a/secret {number}.png": files[f"a/{number}.png"] for number in range(8)}
    spec = {"kind": "compare", "data": {"source": str(write_files(tmp_path / "twins", files)), "image_size": 8}}
    result = run(spec, {"forget.classes": "c", "compare.methods": "none", "compare.seeds": 3, "reference.seeds": 0})
    assert sum("secret" in warning for warning in result.warnings) > 1
    assert "secret" not in body(store, result.id)


def test_users_text_stays_text(tmp_path, store):
    names = ["</script><img src=x onerror=alert(1)>", "<b>{{ 7 * 7 }}</b>", "=1+1"]
    rows = "".join(f"{row % 3 + row / 100},{names[row % 3]}\n" for row in range(60))
    table = write_files(tmp_path, {"t.csv": f"size,label\n{rows}".encode()}) / "t.csv"
    result = run({"data": {"source": str(table)}, "forget": {"classes": names[0]}, "note": names[1]}, BRIEF)
    page = body(store, result.id, with_samples=True)
    assert "<img" not in page
    assert all(html.escape(name) in page and name not in page for name in names[:2])


def test_a_comparison_has_its_tables_and_a_look_inside_has_its_figures(shared_home, tmp_path, capsys):
    table = {"compare.methods": ["none", "head-only"], "compare.terms": "own", "compare.seeds": 1}
    page = body(Store(), run("compare-fashion", {**TOY, **table}).id)
    assert (page.count("The exported weights"), "Retrained (the target)" in page) == (2, True)
    look = run("cupid-fashion", {**TOY, "kind": "explore"})
    page = body(Store(), look.id)
    assert ("The pathway mask" in page, "No verdict" in page) == (True, False)
    assert main(["report", look.id, "--out", str(tmp_path / "r.pdf")]) == 2
    assert "end the name r.pdf with .html" in capsys.readouterr().err


def test_files_that_were_renamed_since_the_run_give_no_pictures(tmp_path, store):
    root = write_files(tmp_path / "photos", coloured_classes("abc"))
    spec = {"data": {"source": str(root)}, "forget": {"classes": "a"}, "reference": {"seeds": 0}}
    result = run(spec, {**BRIEF, "audit.level": "quick"})
    assert "<figure>" in body(store, result.id, with_samples=True)
    for path in list(root.glob("a/*.png")):
        path.rename(path.with_name(f"new {path.name}"))
    assert "<figure>" not in body(store, result.id, with_samples=True)
