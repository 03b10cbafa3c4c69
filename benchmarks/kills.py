"""kill -9 at random moments, while runs train, the app serves and a ledger takes deletions. Is anything lost?

python -m benchmarks.kills [KILLS] [SEED]
"""

import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress

import psutil

from benchmarks.common import own_store, print_table
from benchmarks.headless import Server, waited
from unlearn_core import RunError, create_ledger, open_ledger
from unlearn_core.ledger.folder import LedgerFolder
from unlearn_core.ledger.rows import kept_rows
from unlearn_core.runs.registry import validate
from unlearn_core.spec.loading import load_spec
from unlearn_core.spec.run_spec import Spec
from unlearn_core.store.home import Store
from unlearn_core.store.housekeeping import clear_caches, damaged_runs, unlisted_folders
from unlearn_core.store.result import Result
from unlearn_core.store.run_files import Seals, results_in, seal_of
from unlearn_core.store.workspace import StoreWorkspace
from unlearn_core.worker.client import submit
from unlearn_core.worker.questions import Questions

VICTIMS = (("worker",), ("supervisor",), ("server",), ("worker", "supervisor", "server"))
_DATA = {"data.classes": ["Trouser", "Sneaker", "Bag"], "data.image_size": 12}
_RUN = {**_DATA, "data.train_per_class": 100, "recipe.batch_size": 32, "recipe.epochs": 4, "reference.seeds": 2}
_LEDGER = "kills"
# A kill comes up to this long after work has begun, which is about as long as a run takes.
_LATEST_SECONDS = 2.0


class Deletions:
    """Through the process that serves the Ledger screen."""

    def __init__(self, store: Store) -> None:
        create_ledger(_LEDGER, "fashion", {"data.image_size": 12, "head.dimension": 16})
        self._folder, self._questions = LedgerFolder(store.ledgers, _LEDGER), Questions(store.home)
        self._ids = kept_rows(self._folder).ids
        self._waiting = iter(random.Random(0).sample(self._ids, len(self._ids)))
        self.acknowledged: list[str] = []
        self.unanswered: list[str] = []

    @contextmanager
    def going_on(self) -> Iterator[None]:
        """One after another, until the block kills their process."""
        before, sender = len(self.acknowledged), threading.Thread(target=self._send, daemon=True)
        self._is_wanted = True
        sender.start()
        waited(lambda: len(self.acknowledged) > before)
        yield
        self._is_wanted = False
        sender.join()

    def tally(self) -> dict[str, int]:
        gone = set(self._ids) - set(kept_rows(self._folder).ids)
        ledger = open_ledger(_LEDGER)
        return {
            "Deletions acknowledged": len(self.acknowledged),
            "Deletions cut short": len(self.unanswered),
            "Of those, served whole": len(gone.intersection(self.unanswered)),
            "Lost: acknowledged deletions": len(set(self.acknowledged) - gone),
            "Lost: faults in the ledger": len(ledger.verify().faults) + abs(len(ledger.requests) - len(gone)),
        }

    def _send(self) -> None:
        while self._is_wanted:
            name, seen = next(self._waiting), self._folder.book().last.digest
            request = {"seen": seen, "ids": [name], "by": "id", "allow_empty_class": False}
            try:
                self._questions.ask("delete_ids", [], name=_LEDGER, **request)
            except RunError:
                self.unanswered.append(name)
                return
            self.acknowledged.append(name)


class Trial:
    def __init__(self, store: Store, seed: int) -> None:
        self._store, self._runs, self._random, self._server = store, store.runs, random.Random(seed), Server()
        self._submitted: list[str] = []
        self._finished: dict[str, tuple[Result, Seals]] = {}  # as they were when first seen done
        self._cut: dict[str, tuple[Result, str]] = {}  # with the run that repeats it

    def kill(self, victims: Sequence[str], deletions: Deletions | None = None, *, at_work: bool = True) -> None:
        """Unless told to wait until the worker is `at_work`, it may still be starting."""
        self._server.visit()
        with deletions.going_on() if deletions else nullcontext():
            self._look(queued=3)
            waited(lambda: self._processes("supervisor") and self._processes("worker"))
            waited(lambda: not at_work or self._look(queued=3))
            time.sleep(self._random.uniform(0, _LATEST_SECONDS))
            self._look()
            doomed = self._processes(*victims, *["answers"] * bool(deletions))
            if "server" in victims:
                self._server.kill()
            _kill(doomed)

    def tally(self) -> dict[str, int]:
        """Once the queue has been served."""
        self._server.visit()
        waited(lambda: (self._look(), not self._runs.work())[1])
        self._look()
        statuses = Counter(run.status for run in self._runs.several(self._submitted))
        repeats = [(cut, self._runs.get(repeat)) for cut, repeat in self._cut.values()]
        wanted = [(_trained(cut), repeat.provenance["reused"]) for cut, repeat in repeats if repeat.status == "done"]
        self.stop()
        clear_caches(self._store)
        left = [*self._store.home.rglob("*.partial"), *self._store.cache.entries(), *unlisted_folders(self._store)]
        return {
            "Runs finished": statuses["done"],
            "Runs interrupted": statuses["interrupted"],
            "Models that their repeats reused": sum(len(trained.intersection(reused)) for trained, reused in wanted),
            "Lost: finished runs": sum(self._state(run_id) != state for run_id, state in self._finished.items()),
            "Lost: damaged runs": len(list(damaged_runs(self._store, contents=True))),
            "Lost: queued runs": len(self._submitted) - statuses["done"] - statuses["interrupted"],
            "Lost: finished trainings": sum(len(trained.difference(reused)) for trained, reused in wanted),
            "Lost: room that clearing does not free": len(left),
        }

    def stop(self) -> None:
        self._server.kill()
        self._store.set_note("wanted environment", "none")
        _kill(self._processes("supervisor", "worker", "answers"))

    def _look(self, queued: int = 0) -> bool:
        """Notes what has finished, repeats what was cut, and fills the queue. Gives whether a run is running."""
        for run in self._runs.several(set(self._submitted) - {*self._finished, *self._cut}):
            if (run := self._runs.get(run.id)).status == "done":
                self._finished[run.id] = self._state(run.id)
            elif run.status == "interrupted":
                self._cut[run.id] = run, self._submit(Spec.parse(run.spec))
        for _ in range(queued - len(work := self._runs.work())):
            self._submit(load_spec("cupid-fashion", {**_RUN, "seed": len(self._submitted)}))
        return any(each.status == "running" for each in work)

    def _submit(self, spec: Spec) -> str:
        self._submitted.append(submit(self._store, validate(spec, StoreWorkspace(self._store), with_model=False)))
        return self._submitted[-1]

    def _state(self, run_id: str) -> tuple[Result, Seals]:
        paths = results_in(self._runs.folders.path(run_id))
        return self._runs.get(run_id), {path.name: seal_of(path) for path in paths}

    def _processes(self, *modules: str) -> list[psutil.Process]:
        """Only those of this store, whoever their parent now is."""
        starts = [["-m", f"unlearn_core.worker.{module}", str(self._store.home)] for module in modules]
        return [it for it in psutil.process_iter(["cmdline"]) if (it.info["cmdline"] or [])[1:4] in starts]


def _trained(run: Result) -> set[str]:
    """A run notes a model's seed once that model is trained."""
    return set(run.provenance.get("seeds", {})) - {"method"}


def _kill(processes: list[psutil.Process]) -> None:
    def is_alive(process: psutil.Process) -> bool:
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    waited(lambda: not any(map(is_alive, processes)))


def measure(kills: int = 50, seed: int = 0) -> dict[str, int]:
    """Every other kill also takes the ledger's process, and one in five does not wait for a run to start."""
    store, chance = Store(), random.Random(seed)
    trial, deletions = Trial(store, seed), Deletions(store)
    plan = chance.sample([VICTIMS[number % len(VICTIMS)] for number in range(kills)], kills)
    try:
        for number, victims in enumerate(plan):
            print(f"Kill {number + 1}: {', '.join(victims)}", file=sys.stderr)
            trial.kill(victims, deletions if number % 2 else None, at_work=chance.random() > 0.2)
        return {"Kills": kills, **trial.tally(), **deletions.tally()}
    finally:
        trial.stop()


if __name__ == "__main__":
    with own_store():
        found = measure(*map(int, sys.argv[1:]))
    print_table([{"What": what, "Count": f"{count:,}"} for what, count in found.items()])
