"""The figures of a continual run."""

from collections.abc import Iterator
from dataclasses import replace

from unlearn_core.plots.continual import accuracy, attacks, modules, tables
from unlearn_core.plots.continual.tables import attack_words, interval_words
from unlearn_core.plots.figures.classifier import network_setting
from unlearn_core.plots.figures.scene import FigureList, Scene
from unlearn_core.plots.panel import Panel, ResultTable
from unlearn_core.spec.continual import Attack, Norm
from unlearn_core.spec.variants import Variant
from unlearn_core.store.result import Result
from unlearn_core.wording import counted

MATRIX = "The diagonal is what was just learnt. Down each column, that task is forgotten."


def with_module(run: Result, slot: str) -> list[str]:
    """The run's variants that have a "calibration" or a "selection" module."""
    return [name for name in run.summary["variants"] if getattr(Variant.named(name), slot)]


def side_by_side(scene: Scene) -> Iterator[Panel]:
    """Each variant's final accuracy, clean and attacked."""
    run = scene.run
    grey = " Grey ones are baselines." * (len(run.summary["measures"]) > len(run.summary["variants"]))
    text = f"Accuracy at the end of the stream, under {attack_words(run)}. {interval_words(run)}{grey}"
    yield Panel("Side by side", text, accuracy.side_by_side(run))


def variants(scene: Scene, measure: str = "class_clean", variants: str = "") -> Iterator[Panel]:
    """One measure of the `variants` that are listed, or of all."""
    names = variants.replace(",", " ").split() or scene.run.summary["variants"]
    values = {name: scene.run.summary["measures"][name][measure] for name in names}
    yield Panel("The variants", interval_words(scene.run), accuracy.variant_bars(scene.run, measure, names), values)


def module_shares(scene: Scene) -> Iterator[Panel]:
    """What AFLC and RAER each add to the accuracy."""
    run, title = scene.run, "What each module adds"
    if run.summary["modules"]:
        text = f"In points, seed by seed. {interval_words(run)} One that crosses 0 shows no effect."
        yield Panel(title, text, accuracy.shares(run))
    else:
        yield Panel(title, "List a variant with and without aflc or raer to see its share.", None)


def tasks(scene: Scene, variant: str = "", measure: str = "class_clean") -> Iterator[Panel]:
    """The accuracy on every task after every task, for one `variant` or for each."""
    table = scene.read("accuracy")
    for name in [variant] if variant else scene.run.summary["variants"]:
        cells = table[table["variant"] == name]
        first = cells[cells["task"] == 0].groupby("after")[measure].mean()
        values = {"first_learnt": first.iloc[0], "first_at_the_end": first.iloc[-1]}
        yield Panel(f"{name}, task by task", MATRIX, accuracy.matrix(scene.run, cells, measure), values)


def offsets(scene: Scene, variant: str = "") -> Iterator[Panel]:
    """AFLC's offsets in one `variant`, or in the last that has them."""
    for name in [variant] if variant else with_module(scene.run, "calibration")[-1:]:
        text = (
            "In training, v is taken from each class's logit. A larger v shields a past class from the current task's "
            f"images. Testing uses none. This is {name}, on its first seed."
        )
        found = scene.files.read_arrays(f"offsets-{name}")["offsets"]
        yield Panel("AFLC's offsets", text, modules.offsets(scene.run, found))


def selection(scene: Scene, variant: str = "") -> Iterator[Panel]:
    """What RAER admits to the memory in one `variant`, or in the last that has it."""
    run = scene.run
    for name in [variant] if variant else with_module(run, "selection")[-1:]:
        text = f"Only images that are hard to attack may enter the memory. This is {name}, on its first seed."
        yield Panel("RAER's k", text, modules.difficulty(run, scene.read(f"judged-{name}")))
        plain = replace(Variant.named(name), selection=None).name
        compared = [each for each in (plain, name) if each in run.summary["measures"]]
        text = "At the end, as a mean over seeds. A class that is easy to attack gets fewer places."
        yield Panel("The memory, by class", text, modules.memory_by_class(run, scene.read("classes"), compared))


def strengths(scene: Scene, attack: Attack = "pgd", norm: Norm | None = None) -> Iterator[Panel]:
    """The accuracy against the attack's radius, in the run's own `norm` unless one is given."""
    own, text = scene.run.summary["attack"]["norm"], "Whiskers are one standard deviation over seeds."
    if norm in (None, own):
        text += " The squares are an attack without gradients: one below its PGD curve means that gradients are masked."
    figure = attacks.by_strength(scene.run, scene.read("strengths"), attack, norm or own)
    yield Panel("Accuracy against strength", text, figure)


def cosines(scene: Scene) -> Iterator[Panel]:
    """How far the input gradients agree with joint training's, against the memory's size."""
    title = "Gradients against memory size"
    if not scene.files.has("cosines"):
        yield Panel(title, "This takes a learner with a memory. Run again with “Add the baselines” on.", None)
        return
    table = scene.read("cosines")
    text = "How far the input gradients agree with those of a model trained jointly, with the same defence."
    if table["memory"].nunique() == 1:
        text += " Other sizes come last." if scene.run.active else " For a curve, run again with other memory sizes."
    yield Panel(title, text, attacks.cosines(scene.run, table))


class ContinualFigures(FigureList):
    """Variants of a learner on one stream of tasks."""

    reported, others = (side_by_side, module_shares, tasks, offsets, selection, strengths, cosines), (variants,)

    def setting(self, run: Result) -> dict[str, str]:
        return network_setting(run)

    def facts(self, scene: Scene) -> dict[str, str]:
        stream = scene.run.spec["continual"]
        words = f"{stream['tasks']} tasks, with a memory of {counted(stream['memory'], 'image')}"
        return {**self.setting(scene.run), "Stream": words}

    def summary_tables(self, run: Result) -> list[ResultTable]:
        if "measures" not in run.summary:
            return []
        shares = [tables.shares_table(run)] if run.summary["modules"] else []
        return [tables.accuracy_table(run), tables.costs_table(run), *shares]
