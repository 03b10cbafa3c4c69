"""The time that a full audit of the demonstration takes from an empty store, and then each view's 25 x 25 surface.

python -m benchmarks.landscape [--set a.b=VALUE]...
"""

import argparse
import time

from benchmarks.common import own_store, print_table
from unlearn_core import run
from unlearn_core.runs.inspections.progress import advance
from unlearn_core.spec.inspections import Surface
from unlearn_core.spec.loading import parse_override
from unlearn_core.store.home import Store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[])
    overrides = dict(map(parse_override, parser.parse_args().set))
    with own_store():
        start = time.perf_counter()
        result = run("cupid-fashion", {"audit.level": "full", **overrides})
        rows = [{"Work": "The run and its full audit", "Seconds": f"{time.perf_counter() - start:.1f}"}]
        for view in ("models", "random", "cupid", "hessian"):
            start, settings = time.perf_counter(), Surface.parse({"view": view}).model_dump()
            while advance(Store(), result.id, "Surface", settings):
                pass
            rows.append({"Work": f"A surface: {view}", "Seconds": f"{time.perf_counter() - start:.1f}"})
    print_table(rows)


if __name__ == "__main__":
    main()
