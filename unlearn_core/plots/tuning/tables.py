"""A study's figures as tables of text, for the screen, the terminal and the report."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from unlearn_core.plots.panel import ResultTable
from unlearn_core.plots.tuning.view import Study, value_text
from unlearn_core.spec.kinds import trial_measures, trial_role
from unlearn_core.wording import counted

_SAME = "same samples"
_ALSO_SHOWN = ("forget_accuracy", "retain_accuracy", "distance_to_retrained", "seconds")


def goal_words(study: Study) -> str:
    return study.tune.goal_words(trial_measures(study.run.spec))


def count_words(summary: Mapping[str, Any]) -> str:
    ended = [f"{summary[state]:,} {state}" for state in ("pruned", "failed") if summary[state]]
    return counted(summary["trials"], "trial") + f" ({', '.join(ended)})" * bool(ended)


def choice_table(study: Study) -> ResultTable:
    summary, measures = study.run.summary, trial_measures(study.run.spec)
    chosen, confirmed = summary["chosen"], summary.get("confirmed") or {}
    columns = {
        "Chosen, on validation": chosen["metrics"],
        "Retrained, on validation": chosen["retrained"],
        "Confirmed, on test": confirmed.get(trial_role(study.tune.of)),
        "Retrained, on test": confirmed.get("retrained"),
    }
    is_repeated = (summary.get("confirmation") or {}).get("same_forget_set")

    def cell(title: str, key: str, value: float | None) -> str:
        is_of_forget_set = key.startswith(("forget_", "distance_")) or "group" in key
        return _SAME if is_repeated and is_of_forget_set and title.endswith("on test") else measures[key].format(value)

    rows = [
        {
            "Measure": measures[key].label,
            **{title: cell(title, key, each.get(key)) for title, each in columns.items() if each},
        }
        for key in _shown(study)
    ]
    legend = (
        f"{study.settings_text(chosen['settings'])}. Chosen after {count_words(summary)}. {_confirmation_words(study)}"
    )
    if is_repeated:
        legend += f" “{_SAME}”: the original and the forgotten samples are the trials' own, so nothing new confirms it."
    return ResultTable(f"The choice: trial {chosen['number']}", pd.DataFrame(rows), legend)


def trials_table(study: Study) -> pd.DataFrame:
    """Return the trials as a table. Numbers stay numbers, so that it can be sorted."""
    return pd.DataFrame(
        {
            "Trial": trial.number,
            "State": study.standing(trial).replace("Trial", "Complete"),
            **{
                title: trial.settings.get(name) if study.is_number(name) else value_text(trial.settings.get(name))
                for name, title in study.titles.items()
            },
            **{measure.label: trial.metrics.get(key) for key, measure in study.measures.items()},
            "Reason": trial.reason,
        }
        for trial in study.trials
    )


def _shown(study: Study) -> list[str]:
    figures = study.run.summary["chosen"]["metrics"]
    return list(dict.fromkeys([*study.tune.measured(), *(key for key in _ALSO_SHOWN if figures.get(key) is not None)]))


def _confirmation_words(study: Study) -> str:
    if not (found := study.run.summary.get("confirmation")):
        when = (
            "It is confirmed on test data once the trials end"
            if study.run.active
            else "It was not confirmed on test data"
        )
        return f"{when}. The best of many trials flatters its validation figures."
    count = len(found["runs"])
    words = f"The test figures are the mean of {counted(count, 'run')} on fresh seeds"
    words += " of the method" * bool(found.get("same_forget_set"))
    words += ", for the study's own request" * bool(study.tune.classes)
    return f"{words}, and {found['runs_that_meet_it']} of {count} met the goal." if study.tune.require else f"{words}."


def front_table(study: Study) -> ResultTable:
    measures = trial_measures(study.run.spec)
    rows = [
        {
            "Trial": str(trial["number"]),
            **{title: study.value_text(name, trial["settings"].get(name)) for name, title in study.titles.items()},
            **{
                measures[aim.key].label: measures[aim.key].format(trial["metrics"][aim.key])
                for aim in study.tune.front_aims()
            },
        }
        for trial in study.run.summary["front"]
    ]
    return ResultTable(
        "The front",
        pd.DataFrame(rows),
        f"On validation data, no trial beats these on all measures. The goal: {goal_words(study)}",
    )
