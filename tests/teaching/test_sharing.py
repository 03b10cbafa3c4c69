from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support import ENDLESS, TOY, coloured_classes, eventually, submit, toy_spec, validated, write_files
from unlearn_core import run
from unlearn_core.errors import InputError
from unlearn_core.spec.loading import load_spec
from unlearn_core.store.runs import Launch
from unlearn_core.teaching.classroom import limits
from unlearn_core.teaching.classroom.sharing import submit_for_visitor
from unlearn_core.teaching.classroom.visitor_store import VisitorStore, without_paths
from unlearn_core.worker import client


@pytest.fixture
def ask(store, monkeypatch):
    """With no supervisor, so that the queue stays as it was made."""
    monkeypatch.setattr(client, "_start_supervisor", lambda *given: None)
    return lambda visitor, seed=0: submit_for_visitor(VisitorStore(visitor), toy_spec({"seed": seed}), visitor)


def test_identical_requests_are_computed_once_and_then_belong_to_nobody_alone(store, ask):
    with ThreadPoolExecutor(8) as pool:
        (shared,) = set(pool.map(ask, "abcdefgh"))
    assert submit_for_visitor(store, validated(toy_spec(), store), "i") == shared
    assert len(store.runs.newest()) == 1
    for visitor in "ah":
        assert store.requests.runs_of(visitor) == [shared]
        with pytest.raises(InputError, match="only the lecturer can cancel"):
            VisitorStore(visitor).runs.cancel(shared)
    with store.runs.claim(shared):
        assert ask("j") == shared
        store.runs.cancel(shared)
        assert ask("a") != shared


def test_only_its_asker_changes_a_run(store, ask):
    own, lecturers = ask("a"), submit(store, toy_spec({"seed": 1}))
    mine, theirs = VisitorStore("a").runs, VisitorStore("b").runs
    for runs, run_id in ((theirs, own), (mine, lecturers), (mine, lecturers[:4])):
        for change, more in ((runs.cancel, ()), (runs.rename, ("taken",)), (runs.delete, ())):
            with pytest.raises(InputError, match="only the lecturer"):
                change(run_id, *more)
    assert [(each.status, each.name) for each in theirs.newest()] == [("queued", toy_spec().default_name())] * 2
    mine.rename(own, "Mine")
    mine.cancel(own)
    assert (store.runs.get(own).name, store.runs.get(own).status) == ("Mine", "cancelled")

    on_top = store.runs.enqueue({**toy_spec().to_dict(), "model": {"run": own}}, "On top", Launch({}, [], asker="b"))
    with pytest.raises(InputError, match="builds on this one"):
        mine.delete(own)
    theirs.delete(on_top)
    mine.delete(own)
    assert [each.id for each in store.runs.newest()] == [lecturers]


def test_each_has_a_share_and_joining_a_run_is_free(store, ask, monkeypatch):
    first, _, others = ask("a", 1), ask("a", 2), ask("b", 3)
    with pytest.raises(InputError, match="2 runs under way"):
        ask("a", 4)
    assert ask("a", 3) == others
    store.runs.cancel(first)
    monkeypatch.setattr(limits, "MOST_KEPT_EACH", 2)
    with pytest.raises(InputError, match="Delete one"):
        ask("a", 4)
    VisitorStore("a").runs.delete(first)
    ask("a", 4)
    monkeypatch.setattr(limits, "MOST_ACTIVE", 3)
    with pytest.raises(InputError, match="The room has 3 runs waiting"):
        ask("c", 5)


def test_the_queue_takes_askers_in_turn_and_starves_none(store):
    def add(asker):
        return store.runs.enqueue(toy_spec().to_dict(), asker, Launch({}, [], asker=asker))

    def serve():
        run_id = store.runs.work()[0].id
        store.runs.finish(run_id, "done")
        return store.runs.get(run_id).name

    for asker in "aaaabb":
        add(asker)
    served = [serve(), serve(), serve()]
    add("c")
    served += [serve() for _ in range(4)]
    assert "".join(served) == "ababcaa"

    for asker in "aaa":
        add(asker)
    served = []
    for _ in range(6):  # b comes back as soon as it is served
        if "b" not in [store.runs.get(work.id).name for work in store.runs.work()]:
            add("b")
        served.append(serve())
    assert "".join(served) == "ababab"

    visitors, lecturers = [add("a"), add("b")], add("")
    assert [work.id for work in store.runs.work()][:1] == [lecturers]
    with store.runs.claim(visitors[1]):
        assert [work.id for work in store.runs.work()] == [visitors[1], lecturers, visitors[0]]


def test_a_run_past_its_time_is_stopped(store):
    run_id = client.enqueue(store, validated(toy_spec(ENDLESS), store), Launch({}, [], asker="a", most_seconds=0.5))
    assert eventually(lambda: not (found := store.runs.get(run_id)).active and found.status) == "cancelled"


def test_the_owners_own_data_is_out_of_sight(store, tmp_path):
    folder = write_files(tmp_path / "private", coloured_classes(["x", "y"]))
    small = {"data.image_size": 8, "recipe.epochs": 1, "reference.seeds": 0, "method.name": "none"}
    private = run("cupid-fashion", {**small, "data.source": str(folder), "forget.classes": ["x"]})
    public = run("cupid-fashion", {**TOY, **small})
    seen = VisitorStore("a")
    listings = (
        seen.runs.newest(),
        seen.runs.newest(5),
        seen.runs.headlines(),
        seen.runs.several([private.id, public.id]),
    )
    assert [[each.id for each in listing] for listing in listings] == [[public.id]] * 4
    with pytest.raises(InputError, match="There is no run"):
        seen.runs.get(private.id)
    with pytest.raises(InputError, match="There is no run"):
        submit_for_visitor(seen, load_spec({"model": {"run": private.id}, "forget": {"classes": ["y"]}}), "a")
    assert store.runs.launch_of(submit_for_visitor(seen, toy_spec(), "a")).most_seconds == limits.MOST_SECONDS


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("The details are in /home/a b/runs/r1/traceback.txt.", "The details are in a file on the server."),
        (r"See C:\Users\A B\worker.log.", "See a file on the server."),
        ("No space left on device: '/srv/lab/x'", "No space left on device: 'a file on the server'"),
        ("T-shirt/top has r/ε = 8/255, 1 / 2.", "T-shirt/top has r/ε = 8/255, 1 / 2."),
    ],
)
def test_errors_lose_their_paths(message, shown):
    assert without_paths(message) == shown
