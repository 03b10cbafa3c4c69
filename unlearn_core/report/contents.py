"""What the report of each kind of run holds."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

from unlearn_core.audit.attacks import ATTACKS
from unlearn_core.audit.measures import UNLEARNED
from unlearn_core.experiments.datasets import source_of_run
from unlearn_core.plots import accuracy, audit, language, membership, separate, tables, traces
from unlearn_core.plots.audit import Panel, Tables
from unlearn_core.plots.comparison import against_retraining
from unlearn_core.plots.images import as_source, enlarged
from unlearn_core.plots.multiplier import multiplier_chart
from unlearn_core.plots.tables import Table
from unlearn_core.plots.tuning.tables import count_words, goal_words
from unlearn_core.plots.tuning.view import Study
from unlearn_core.report import privacy
from unlearn_core.spec.compare import TERMS
from unlearn_core.spec.inspections import AUDIT_VIEWS, AuditViewName
from unlearn_core.store.exports import exported_ids, exported_weights
from unlearn_core.store.files import Folder
from unlearn_core.store.home import Store
from unlearn_core.store.result import Result
from unlearn_core.wording import counted, some_of

_PICTURES = 20


@dataclass(frozen=True)
class Contents:
    request: dict[str, str]
    panels: list[Panel]
    tables: list[Table]
    # By run, those of the original weights, the exported weights and the request.
    hashes: dict[str, list[str]] = field(default_factory=dict)
    ids: str = ""
    pictures: list[tuple[str, str]] = field(default_factory=list)


def contents_of(store: Store, run: Result, with_samples: bool) -> Contents:
    """Without `with_samples`, `run` comes from `privacy.anonymous`."""
    if run.is_separate:
        return _separate(store, run, with_samples)
    if run.kind == "compare":
        return _comparison(store, run, with_samples)
    return (_on_text if run.is_on_text else _single)(store, run, with_samples)


def _single(store: Store, run: Result, with_samples: bool) -> Contents:
    files = store.runs.files(run.id)
    shown_as = dict(zip(store.runs.get(run.id).provenance["classes"], run.provenance["classes"], strict=True))

    def read(name: str) -> pd.DataFrame:
        return privacy.table_of(store.runs.holding(run.id, name), name, shown_as)

    scores = read("scores")
    shown = [Table("Every measure", tables.measures_table(run), "")]
    for attack in membership.attacks_in(scores):
        shown.append(Table(f"Membership attack: {ATTACKS[attack]}", *membership.attack_table(scores, attack)))
    if with_samples and "person" in scores and len(people := membership.people_table(scores)):
        shown.append(Table("Person by person", people, "Each one's forgotten samples, against unseen people's."))
    return Contents(
        _unlearning(run),
        [*_panels(run, read, scores), *_view_panels(store, run, read)],
        shown,
        hashes={run.id: _hashes(files)},
        ids=exported_ids(files, "forget") if with_samples else "",
        pictures=_pictures(store, run, scores) if with_samples else [],
    )


def _on_text(store: Store, run: Result, with_samples: bool) -> Contents:
    files = store.runs.files(run.id)
    panels = [
        _beside_retraining(run),
        Panel("The forgetting", "The forget loss against its target, step by step.", multiplier_chart(run, [])),
        *language.panels_of(run, files, named=with_samples),
    ]
    shown = [Table("Every measure", tables.measures_table(run), "")]
    if with_samples:
        shown.append(Table("Answers to the forget set", *language.answers_table(files.read_table("answers"))))
    return Contents(_unlearning(run), panels, shown, ids=exported_ids(files, "forget") if with_samples else "")


def _comparison(store: Store, run: Result, with_samples: bool) -> Contents:
    shown = [
        Table(f"{TERMS[terms]}: {title}", tables.standings_table(run, terms, columns), tables.legend(run, columns))
        for terms in tables.terms_of(run)
        for columns, title in tables.column_sets(run).items()
    ]
    children = [store.runs.get(run_id) for run_id in run.summary["runs"]]
    hashed = [] if run.is_on_text else children
    first = children[0] if with_samples else privacy.anonymous(children[0])
    hashes = {f"{c.id}: {c.summary['method']['method']}": _hashes(store.runs.files(c.id)) for c in hashed}
    return Contents({"Forgotten, in the first run": _request(first), **_setting(run)}, [], shown, hashes)


def _separate(store: Store, run: Result, with_samples: bool) -> Contents:
    files, request = store.runs.files(run.id), _setting(run)
    if run.kind == "continual":
        settings = run.spec["continual"]
        request["Stream"] = f"{settings['tasks']} tasks, with a memory of {counted(settings['memory'], 'image')}"
    elif run.kind == "tune":
        request |= {"Goal": goal_words(Study(run, [])), "Trials before the choice": count_words(run.summary)}
    has_ids = run.is_on_a_head and files.has("splits")
    return Contents(
        request,
        list(separate.panels_of(run, files)),
        separate.tables_of(run),
        hashes={run.id: _hashes(files)} if has_ids else {},
        ids=exported_ids(files, "forget") if with_samples and has_ids else "",
    )


def _unlearning(run: Result) -> dict[str, str]:
    return {"Forgotten": _request(run), **_setting(run), "Method": run.summary["method"]["method"]}


def _request(run: Result) -> str:
    if run.is_on_text:
        return counted(run.summary["parts"]["forget"], "example")
    samples = counted(run.summary["forget_samples"], f"training {run.provenance['noun']}")
    forget, classes = run.spec["forget"], run.summary["forget_classes"]
    if classes:
        return f"{some_of(classes, 50)}: {samples}"
    if forget.get("fraction"):
        return f"A random {100 * forget['fraction']:g}%: {samples}"
    if forget["groups"]:
        return f"The group {some_of(forget['groups'])}: {samples}"
    return f"Listed {'people' if forget['subjects'] else 'samples'}: {samples}"


def _setting(run: Result) -> dict[str, str]:
    if run.is_on_text:
        tuned = ", fine-tuned here" * run.spec["language"]["fine_tune"]
        return {"Data": Path(run.spec["data"]["source"]).name, "Model": run.spec["language"]["model"] + tuned}
    if "head" in run.spec:
        return {
            "Data": Path(run.spec["data"]["source"]).name,
            "Model": f"A linear head, {run.spec['head']['loss']} loss",
        }
    model = run.spec["model"]
    origin = f", as run {model['run']} left it" if model.get("run") else ", from a checkpoint" * ("checkpoint" in model)
    rows = {"Data": Path(run.spec["data"]["source"]).name, "Model": model["architecture"] + origin}
    if memory := run.summary.get("memory"):
        rows["Replay memory"] = f"{counted(memory['purged'], 'image')} purged, and {memory['kept']:,} kept"
    digest = run.provenance.get("checkpoint_sha256")
    return {**rows, "The checkpoint file's SHA-256": digest} if digest else rows


def _hashes(files: Folder) -> list[str]:
    contents = (exported_weights(files, "original"), exported_weights(files), exported_ids(files, "forget").encode())
    return [hashlib.sha256(content).hexdigest() for content in contents]


def _beside_retraining(run: Result) -> Panel:
    measured = [key for key in run.measures if run.metrics["unlearned"].get(key) is not None]
    return Panel("Beside retraining", "The target is the green band.", against_retraining(run, measured))


def _panels(run: Result, read: Tables, scores: pd.DataFrame) -> Iterator[Panel]:
    if tests := run.summary.get("tests"):
        text = "The tests in bold tell the unlearned model from retraining."
        yield Panel("The verdict's tests", text, audit.tests_against_retraining(tests))
    yield _beside_retraining(run)
    yield Panel(
        "Test accuracy by class", "Whiskers span the retrained models.", accuracy.by_class(read("predictions"), None)
    )
    yield Panel(
        "The forgetting", "On fixed samples of training and validation data.", traces.curves(run.traces, "accuracy")
    )
    if attacks := membership.attacks_in(scores):
        strongest = next(name for name in ("ulira", "calibrated", "loss") if name in attacks)
        text = "Forgotten training samples against test samples of the same class and group."
        yield Panel(f"Membership attack: {ATTACKS[strongest]}", text, membership.roc_curves(scores, strongest))
    else:
        yield Panel("Membership attacks", membership.NO_UNSEEN, None)


def _view_panels(store: Store, run: Result, read: Tables) -> Iterator[Panel]:
    panels: dict[AuditViewName, Callable[[], list[Panel]]] = {
        "relearning": partial(audit.relearning_panels, read),
        "representations": partial(audit.representation_panels, read),
        "robustness": lambda: audit.robustness_panels(read, run.provenance["noun"] == "image"),
    }
    for view in panels if "verdict" in run.summary else ():
        if store.runs.has_tables(run.id, AUDIT_VIEWS[view]):
            yield from panels[view]()
        else:
            remedy = "Open it on the Audit screen first, or write the report with unlearn-lab report."
            yield Panel(view.capitalize(), f"This view has not been worked out. {remedy}", None)


def _pictures(store: Store, run: Result, scores: pd.DataFrame) -> list[tuple[str, str]]:
    """None for a table, or if the files have moved or been renamed."""
    source = source_of_run(run, store) if run.provenance["noun"] == "image" else None
    if source is None:
        return []
    ranked = membership.scored(scores, "loss", UNLEARNED)
    ids = ranked["id"][ranked["member"]].head(_PICTURES).tolist()
    if (rows := source.data.rows_of(ids)) is None:
        return []
    pictures = source.pictures(rows)
    return [(name, as_source(enlarged(picture, 96))) for name, picture in zip(ids, pictures, strict=True)]
