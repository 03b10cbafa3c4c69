"""CUPID's table for every method and ablation, the field's table, or what the controller does to each method.

python -m benchmarks.tables methods|field|controller [--seeds 5] [--set a.b=VALUE]...

Runs go to a store of their own, unless UNLEARN_LAB_HOME names one.
"""

import argparse
from typing import Any, get_args

from benchmarks.common import own_store, print_table
from unlearn_core import run
from unlearn_core.plots.table_text import to_markdown
from unlearn_core.plots.tables import leaderboard_table
from unlearn_core.spec.loading import parse_override
from unlearn_core.spec.methods import registered_methods, self_contained_methods
from unlearn_core.store.home import Store

# Long enough for a method without a brake to go too far.
CONTROLLER_STEPS = 200


def with_ablations(name: str) -> list[dict[str, Any]]:
    ablations = get_args(registered_methods()[name].model_fields["ablation"].annotation)
    return [{"name": name, "ablation": ablation} for ablation in ablations]


def methods_table(overrides: dict[str, Any]) -> None:
    papers = [
        {
            **entry,
            "loss": "cross-entropy",
            "called": f"CUPID, paper's loss ({entry['ablation']})".replace(" (none)", ""),
        }
        for entry in with_ablations("cupid")
    ]
    result = run("compare-fashion", {"compare.methods": [*papers, *self_contained_methods()], **overrides})
    print(to_markdown(result, result.spec["compare"]["terms"]), *result.warnings, sep="\n")


def field_table(overrides: dict[str, Any]) -> None:
    """A random tenth, from a model that is trained until it overfits: otherwise there is nothing to forget."""
    methods = [name for name in self_contained_methods() if "classes" not in registered_methods()[name].needs]
    request = {"forget.fraction": 0.1, "recipe.epochs": 20, "recipe.learning_rate": 3e-3, "reference.seeds": 1}
    terms = {"compare.methods": methods, "compare.terms": "own", "compare.vary": "request"}
    result = run("compare-fashion", {**request, **terms, **overrides})
    print(to_markdown(result, ["own"], "field"), *result.warnings, sep="\n")


def controller_table(overrides: dict[str, Any]) -> None:
    switchable = [name for name, method in registered_methods().items() if "controller" in method.model_fields]
    entries = [{"name": name, "controller": on} for name in switchable for on in (False, True)]
    entries += [*with_ablations("saul"), {"name": "saul", "variant": "paper"}]
    methods = [{**entry, "stop": "budget", "steps": CONTROLLER_STEPS} for entry in entries]
    result = run("compare-fashion", {"compare.methods": methods, "compare.terms": "own", **overrides})
    table = leaderboard_table(result, "own").drop(columns="Forgot")
    peaks = [
        [max(filter(None, Store().runs.get(run_id).traces["forget_loss"])) for run_id in row["runs"]]
        for row in result.summary["table"]
    ]
    table["Peak forget loss"] = [""] * bool(result.references) + [f"{sum(each) / len(each):.1f}" for each in peaks]
    table["Method"] = table["Method"].str.replace(rf"stop=budget, steps={CONTROLLER_STEPS}| †", "", regex=True)
    table["Method"] = table["Method"].str.replace(r"(?<=\(), |, (?=\))|, (?=, )| \(\)", "", regex=True)
    print_table([{str(key): cell for key, cell in row.items()} for row in table.to_dict("records")])
    print(*result.warnings, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["methods", "field", "controller"])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[])
    args = parser.parse_args()
    write = {"methods": methods_table, "field": field_table, "controller": controller_table}[args.table]
    with own_store():
        write({"compare.seeds": args.seeds, **dict(map(parse_override, args.set))})


if __name__ == "__main__":
    main()
