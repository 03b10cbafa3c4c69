"""The examples in the README, the docs and the docstrings run. docs/architecture.md has the convention."""

import doctest
import json
import re
import shlex
import sys
import tomllib
from importlib import import_module, invalidate_caches
from importlib.util import find_spec

import pytest
import torch

import unlearn_core
from tests.docs.files import write_example_files
from tests.docs.pages import PAGES, blocks_of, quoted_in
from tests.support import TOY, TOY_BACKDOOR, TOY_HEADS, TOY_STREAM, write_files
from tests.texts import toy_on_text
from unlearn_core.cli.main import _parser, main
from unlearn_core.spec.loading import load_spec, parse_override
from unlearn_core.spec.methods import built_in_methods
from unlearn_core.spec.plugin_loading import load_plugins, plugin_paths
from unlearn_core.store.home import Store
from unlearn_core.teaching.lessons.lesson import step_result
from unlearn_core.teaching.lessons.library import lesson_files, lesson_named

_COMMAND = re.compile(r"(?:\w+=\S+ )*(?:unlearn-lab|python3 run\.py(?! test))(?: +(.*))?")
_METHOD_PACKAGES = ("unlearn_core.spec.methods", "unlearn_core.methods")
_ON_HEADS = {load_spec(preset).kind: toy for preset, toy in TOY_HEADS.items()}
_MOST_TRIALS = 3


def toy_size(spec, folder):
    """The overrides that make a run take about a second."""
    few_steps = {"method.steps": 5} if spec.method.name in ("cupid", "saul") else {}
    if spec.kind == "sizes":  # the architecture's own kind, which only reads the data
        return {}
    if spec.data.source == "fashion-backdoor":
        return TOY_BACKDOOR | ({"compare.seeds": 1, "compare.terms": ["own"]} if spec.kind == "compare" else {})
    if spec.model.run:
        return {"reference.seeds": 1, **few_steps}
    if spec.language.model:
        return {**toy_on_text(folder), "recipe.epochs": 2, "method.steps": 2}
    if spec.kind == "continual":
        return {key: value for key, value in TOY_STREAM.items() if key != "continual.variants"}
    if spec.kind in _ON_HEADS:
        return {} if spec.source_free.weights else _ON_HEADS[spec.kind]
    toy = dict(TOY) if spec.data.source.startswith("fashion") else {"recipe.epochs": 2, "reference.seeds": 1}
    if spec.audit.level == "full":
        toy |= {"audit.references": 3, "data.image_size": 8, "data.train_per_class": 16}
    if spec.kind == "compare":
        return toy | {"compare.seeds": 1, "compare.terms": ["budget"]}
    if spec.kind == "tune":
        toy |= {"tune.trials": _MOST_TRIALS - 1, "tune.confirm": 0}
    return toy | few_steps


class Reader:
    """Follows one page from top to bottom, in a folder and a store of its own."""

    def __init__(self, page, folder, monkeypatch):
        self.page, self.folder, self.monkeypatch = page, folder, monkeypatch
        self.names = {"__name__": "example"}
        run = unlearn_core.run

        def run_at_toy_size(source, overrides=None, *, plugins=(), **more):
            assert not more.get("ray"), "an example would start Ray"
            load_plugins(plugin_paths(plugins))
            toy = toy_size(load_spec(source, overrides), folder)
            return run(source, {**toy, **(overrides or {})}, plugins=plugins)

        monkeypatch.setitem(vars(unlearn_core), "run", run_at_toy_size)

    def follow(self, block):
        if block.file:
            self.save(block)
        if block.file and block.file.startswith("lessons/"):
            write_files(Store().home, {block.file: block.code.encode()})
            lesson = lesson_named(list(lesson_files(Store()))[-1], Store())
            for step in lesson.steps:
                spec = lesson.spec_of(step, step.options[0]).written()
                assert step_result(step, step.options[0], unlearn_core.run(spec), Store()).right is not None
        elif block.language == "toml":
            load_spec(tomllib.loads(block.code))
        elif block.language == "python" and not block.file:
            exec(compile("\n" * block.line + block.code, self.page, "exec"), self.names)
        elif block.language == "python" and block.file.startswith("unlearn_core/"):
            import_module(block.file.removesuffix(".py").replace("/", "."))
        elif block.language == "python":
            load_plugins(plugin_paths([block.file]))
            load_plugins([])
        elif block.language == "sh":
            for line in block.code.replace("\\\n", " ").splitlines():
                if command := _COMMAND.fullmatch(line):
                    self.type(command[1] or "", only_parse=bool(re.search(r"# needs\b", line)))

    def save(self, block):
        path = write_files(self.folder, {block.file: block.code.encode()}) / block.file
        if (name := block.file.rpartition("/")[0].replace("/", ".")) in _METHOD_PACKAGES:
            package = import_module(name)
            self.monkeypatch.setattr(package, "__path__", [*package.__path__, str(path.parent)])
            invalidate_caches()
            built_in_methods.cache_clear()

    def type(self, command, only_parse):
        words = shlex.split(re.split(r" [>|] ", command)[0], comments=True)
        args = _parser().parse_args(words)
        spec = spec_of(args)
        leaves_the_process = getattr(args, "detach", False) or getattr(args, "ray", None)
        if only_parse or leaves_the_process or args.command in (None, "prepare"):
            return
        words = [re.sub(r"\bRUN\b", lambda _: self.latest_run(), word) for word in words]
        if spec:
            own = dict(map(parse_override, args.set))
            toy = {key: value for key, value in toy_size(spec, self.folder).items() if key not in own}
            words += [f"--set={key}={json.dumps(value)}" for key, value in toy.items()]
        if getattr(args, "trials", None):
            words += ["--trials", str(_MOST_TRIALS)]
        assert main(words) == 0, f"{self.page}: unlearn-lab {command}"

    def latest_run(self):
        runs = [run for run in Store().runs.newest() if run.parent is None]
        return (runs[0] if runs else unlearn_core.run("cupid-fashion")).id


def spec_of(args):
    if args.command not in ("run", "suspects"):
        return None
    load_plugins(plugin_paths([*args.app_plugins, *args.plugins]))
    return load_spec(args.spec, dict(map(parse_override, args.set)))


@pytest.fixture
def folder(tmp_path, monkeypatch, registries_put_back):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    torch.manual_seed(0)
    write_example_files(tmp_path)
    yield tmp_path
    load_plugins([])
    built_in_methods.cache_clear()


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page)])
def test_a_page_can_be_followed(page, folder, monkeypatch):
    assert {block.language for block in blocks_of(page)} <= {"toml", "python", "sh", "text", "json"}
    reader = Reader(page, folder, monkeypatch)
    for block in blocks_of(page):
        reader.follow(block)


def test_the_commands_beside_the_results_exist():
    quoted = [code for page in PAGES if "/results/" in page for code in quoted_in(page)]
    runs = [shlex.split(code)[1:] for code in quoted if code.startswith("unlearn-lab run ") and "..." not in code]
    assert {spec_of(_parser().parse_args(words)).kind for words in runs} >= {"unlearn", "tune"}
    benchmarks = {code.split()[2] for code in quoted if code.startswith("python -m ")}
    assert {name for name in benchmarks if find_spec(name)} == benchmarks != set()


@pytest.mark.parametrize(
    "name", ["sharpness", "hessian_diagonal", "unlearn", "audit", "suspects", "forget_source_free"]
)
def test_docstring(name):
    torch.manual_seed(0)
    outcome = doctest.testmod(sys.modules[getattr(unlearn_core, name).__module__])
    assert outcome.attempted > outcome.failed == 0
