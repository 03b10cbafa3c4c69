"""The built-in lessons at toy size, as files in a home folder, where they take the built-in ones' place."""

import tomllib

import tomli_w

from tests.support import TOY, TOY_BACKDOOR, TOY_HEADS, TOY_STREAM
from unlearn_core.teaching.classroom.sharing import latest_run
from unlearn_core.teaching.lessons.lesson import step_result
from unlearn_core.teaching.lessons.library import lesson_files, lesson_named

_CLASSIFIER = {**TOY, "data.classes": ["Shirt", "Sneaker", "Bag"], "data.train_per_class": 60, "recipe.epochs": 3}
_BY_KIND = {
    "explore": {**_CLASSIFIER, "reference.seeds": 0},
    "unlearn": _CLASSIFIER,
    "suspects": TOY_BACKDOOR,
    "source-free": {**TOY_HEADS["source-free-fashion"], "data.classes": _CLASSIFIER["data.classes"]},
    "certified-scaling": TOY_HEADS["certified-scaling"],
    "certified-stream": TOY_HEADS["certified-stream"],
    "continual": {
        **{key: value for key, value in TOY_STREAM.items() if key not in ("continual.variants", "continual.baselines")},
        "data.train_per_class": 32,
    },
}

SMALL = """
title = "Mine"
summary = "One step."
minutes = 1
preset = "cupid-fashion"
takeaway = "That was all."

[set]
data = { classes = ["Trouser", "Sneaker", "Bag"], train_per_class = 100, image_size = 12 }
recipe = { epochs = 4, batch_size = 32 }
reference.seeds = 0

[[steps]]
title = "Doing nothing"
text = "We leave the model as it is."
question = "Does it know sneakers?"
control = "Method"
options = [{ label = "Nothing", set.method.name = "none" }, { label = "Head only", set.method.name = "head-only" }]
picture = "classes"
explanation = "{{ choice }} leaves {{ unlearned.forget_accuracy | percent(1) }}."
answers = [
    { text = "No", when = "unlearned.forget_accuracy == 0", because = "It is hidden." },
    { text = "Yes", when = "true" },
]
"""


def write_lesson(store, text=SMALL, name="mine"):
    (store.home / "lessons").mkdir(exist_ok=True)
    (store.home / "lessons" / f"{name}.toml").write_bytes(text if isinstance(text, bytes) else text.encode())


def shrink_lessons(store):
    """Every step stays, with its first two options."""
    for name, path in lesson_files(store).items():
        lesson, values = lesson_named(name, store), tomllib.loads(path.read_text(encoding="utf-8"))
        for step, table in zip(lesson.steps, values["steps"], strict=True):
            del table["options"][2:]
            for option, entry in zip(step.options, table["options"], strict=False):
                spec = lesson.spec_of(step, option)
                toy = TOY_BACKDOOR if spec.forget.reason == "bad-data" else _BY_KIND[spec.kind]
                changes = {**toy, **option.set}
                if spec.kind == "unlearn" and hasattr(spec.method, "steps"):
                    changes["method.steps"] = min(12, spec.method.steps)
                entry["set"] = changes | ({"audit.references": 3} if spec.audit.level == "full" else {})
        write_lesson(store, tomli_w.dumps(values), name)


def lessons_in(store):
    return {name: lesson_named(name, store) for name in lesson_files(store)}


def outcomes_of(lesson, step, store):
    """Each option of a prepared step, with what the screen should say of it."""
    return [
        (option, step_result(step, option, latest_run(store, lesson.spec_of(step, option)), store))
        for option in step.options
    ]
