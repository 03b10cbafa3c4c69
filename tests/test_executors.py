from functools import partial

import numpy as np
import psutil

from tests.support import TOY_STREAM, eventually, validated
from unlearn_core.executors.executor import InProcess, WorkerContext, WorkItem
from unlearn_core.executors.processes import ProcessPool
from unlearn_core.models.devices import CPU
from unlearn_core.monitor import SILENT
from unlearn_core.runs.continual.kind import course_key
from unlearn_core.runs.continual.streams import Streams
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.datasets import open_dataset
from unlearn_core.store.workspace import StoreWorkspace


def test_a_helper_learns_what_the_run_would_and_ends_with_it(store):
    spec = validated(load_spec("continual-fashion", {**TOY_STREAM, "continual.seeds": 3}), store)
    workspace, courses = StoreWorkspace(store), spec.continual.courses()
    shared = partial(Streams, spec, open_dataset(spec.data, spec.seed, store))
    items = [WorkItem(number, Streams.staged, (course, "cpu")) for number, course in enumerate(courses)]
    streams, before = shared(WorkerContext(CPU, workspace, SILENT)), set(psutil.Process().children())
    results = ProcessPool(workspace, 1).results(shared, items, SILENT, here=streams)
    found = dict([next(results)])
    (helper,) = set(psutil.Process().children()) - before
    # This process does nothing until it is asked for another result, so the helper does the last item.
    eventually(lambda: store.cache.has(course_key(spec, streams.data, "cpu", courses[-1])))
    found |= dict(results)
    assert sorted(found) == list(range(len(courses))) and not helper.is_running()
    with streams.threads():
        own = streams._learn(courses[-1])
    assert np.array_equal(found[len(courses) - 1].value["model/output.weight"], own["model/output.weight"])


def test_in_this_process_the_shared_inputs_are_made_once(store):
    made = []
    items = [WorkItem(number, pow, (number,)) for number in range(3)]
    results = InProcess(CPU, StoreWorkspace(store)).results(lambda context: made.append(context) or 2, items, SILENT)
    assert (list(results), len(made)) == ([(0, 1), (1, 2), (2, 4)], 1)
