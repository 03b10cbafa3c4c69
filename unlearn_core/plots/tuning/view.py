"""A stored study, as its pictures and tables read it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from unlearn_core.plots.style import literal
from unlearn_core.runs.tune import judging
from unlearn_core.spec.fields import field_of, is_percent
from unlearn_core.spec.kinds import trial_measures
from unlearn_core.spec.measures import Measure
from unlearn_core.spec.tuning.table import Range, TuneSpec, Value
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.store.trials import Trial, read_trials


def value_text(value: Value | None) -> str:
    return (
        "unset"
        if value is None
        else f"{value:g}"
        if isinstance(value, float)
        else str(value).lower()
        if isinstance(value, bool)
        else str(value)
    )


@dataclass(frozen=True)
class Study:
    run: Result
    trials: list[Trial]

    @classmethod
    def of(cls, run: Result, files: Folder) -> "Study":
        return cls(run, read_trials(files).trials)

    @cached_property
    def tune(self) -> TuneSpec:
        return TuneSpec.parse(self.run.spec["tune"])

    @cached_property
    def measures(self) -> dict[str, Measure]:
        """The study's measures, with those of the goal first."""
        every = trial_measures(self.run.spec)
        found = [key for key in every if any(trial.metrics.get(key) is not None for trial in self.trials)]
        return {key: every[key] for key in (*self.tune.measured(), *found)}

    @cached_property
    def titles(self) -> dict[str, str]:
        """The titles of the settings that the study varies."""
        return {name: self.run.summary["setting_titles"][name] for name in self.tune.space}

    @cached_property
    def front(self) -> list[Trial]:
        return judging.front(self.tune, self.trials)

    @cached_property
    def chosen(self) -> Trial | None:
        return judging.chosen(self.tune, self.trials)

    @cached_property
    def main_measure(self) -> str:
        keys = [aim.key for aim in self.tune.aims()]
        return next((key for key in reversed(keys) if key != "seconds"), keys[0])

    @cached_property
    def front_axes(self) -> tuple[str, str]:
        """Time takes the place of a measure on which all trials agree."""
        keys = [aim.key for aim in self.tune.front_aims()]
        varied = [key for key in keys if len({trial.metrics.get(key) for trial in self.trials} - {None}) > 1]
        across, up, *_ = varied if len(varied) > 1 else ["seconds", self.main_measure]
        return across, up

    def by_importance(self, key: str) -> list[str]:
        shares = self.run.summary.get("importances", {}).get(key, {})
        return sorted(self.titles, key=lambda name: -shares.get(name, 0))

    def with_figures(self, *keys: str) -> list[Trial]:
        return [trial for trial in self.trials if all(trial.metrics.get(key) is not None for key in keys)]

    def standing(self, trial: Trial) -> str:
        if trial.state != "complete":
            return trial.state.capitalize()
        return (
            "Misses the goal"
            if judging.missed(self.tune, trial)
            else "Meets the goal"
            if self.tune.require
            else "Trial"
        )

    def settings_text(self, settings: dict[str, Value]) -> str:
        titles = self.run.summary["setting_titles"]
        return ", ".join(f"{titles[name]} {self.value_text(name, value)}" for name, value in settings.items())

    def is_percent(self, name: str) -> bool:
        return is_percent(
            field_of(name if "." in name else f"method.{name}", self.run.spec.get("method", {}).get("name"))
        )

    def value_text(self, name: str, value: Value | None) -> str:
        return f"{100 * value:g} %" if isinstance(value, float) and self.is_percent(name) else value_text(value)

    def is_log(self, name: str) -> bool:
        """A list of numbers that spans decades is drawn as a range of them would be."""
        values = self.tune.space[name]
        if isinstance(values, Range):
            return bool(values.log)
        numbers = [float(value) for value in values if type(value) in (int, float)]
        return len(numbers) == len(values) and 0 < 20 * min(numbers) <= max(numbers)

    def is_number(self, name: str) -> bool:
        return all(type(trial.settings.get(name)) in (int, float) for trial in self.trials)

    def place(self, name: str, trial: Trial) -> Value:
        value = trial.settings.get(name)
        return value if value is not None and self.is_number(name) else literal(value_text(value))

    def setting_axis(self, name: str) -> dict[str, Any]:
        kind = "category" if not self.is_number(name) else "log" if self.is_log(name) else "linear"
        ticks = {"tickformat": "~g", "tickangle": 0, "dtick": self._decades_a_tick(name)} if kind == "log" else {}
        ticks |= {"tickformat": ".3~p"} if self.is_percent(name) else {}
        return {"title": literal(self.titles[name]), "type": kind, "zeroline": False, **ticks}

    def _decades_a_tick(self, name: str) -> int | str:
        """D2 is Plotly's name for ticks at 1, 2 and 5."""
        values = [float(trial.settings[name]) for trial in self.trials]
        span = max(values) / max(min(values), 1e-300)
        return "D2" if span < 30 else 1 if span < 2000 else 2

    def measure_axis(self, key: str) -> dict[str, Any]:
        measure = self.measures[key]
        return {"title": measure.label, "tickformat": ".1~%" if measure.is_share else None, "zeroline": False}

    def marks(self, trials: list[Trial], *keys: str) -> dict[str, Any]:
        """What makes a trace's points tell of their trials. A point's first custom datum is the trial's number."""
        hover = [
            "<br>".join(
                [
                    f"Trial {trial.number}",
                    *(literal(self.settings_text({name: value})) for name, value in trial.settings.items()),
                    *(
                        f"{self.measures[key].label}: {self.measures[key].format(trial.metrics.get(key))}"
                        for key in keys
                    ),
                ]
            )
            for trial in trials
        ]
        return {"customdata": [[trial.number] for trial in trials], "hovertext": hover, "hoverinfo": "text"}
