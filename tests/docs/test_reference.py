"""The docs' links lead somewhere, and their reference pages agree with the code."""

import inspect
import posixpath
import re

import pytest

import unlearn_core
from scripts import write_reference
from tests.docs.pages import PAGES, anchors_of, prose_of, quoted_in, text_of
from tests.interface import commands, data_names, spec_fields, variables
from unlearn_core.paths import APP_ROOT
from unlearn_core.spec.loading import parse_override, presets
from unlearn_core.spec.methods import built_in_methods

SETTINGS = {key for method in built_in_methods().values() for key in method.model_fields} - {"name"}


def rows_of(page):
    lines = [line for line in prose_of(page).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) if path else page
    return (APP_ROOT / target).exists() and (not anchor or anchor in anchors_of(target))


def test_links_lead_somewhere():
    outside_code = {page: re.sub("`[^`]*`", "", prose_of(page)) for page in [*PAGES, "CHANGELOG.md"]}
    links = [(page, link) for page, text in outside_code.items() for link in re.findall(r"\]\(([^):\s]+)\)", text)]
    assert links
    broken = [f"{page}: {link}" for page, link in links if not leads_somewhere(page, link)]
    assert not broken, "\n".join(broken)


def test_the_pages_that_the_code_names_exist():
    files = [path for top in ("unlearn_core", "pages", "benchmarks", "assets") for path in (APP_ROOT / top).rglob("*")]
    source = "".join(path.read_text(encoding="utf-8") for path in files if path.suffix in (".py", ".toml"))
    named = set(re.findall(r"docs/[\w/-]+\.md", source))
    assert named
    assert named - set(PAGES) == set()


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - set(re.findall(r"\]\(([^)#]+)", text_of("README.md"))) == {"README.md"}


@pytest.mark.parametrize("page", write_reference.PAGES)
def test_a_generated_page_is_current(page):
    assert text_of(page) == write_reference.page_text(page), "Run `python -m scripts.write_reference`."


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("reference/spec", [*spec_fields(), *presets()]),
        ("reference/method-settings", [*built_in_methods(), *SETTINGS]),
        ("reference/data", data_names()),
        ("reference/commands", variables()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_page_names_all_of_its_subject(page, names):
    assert set(names) - set(quoted_in(f"docs/{page}.md")) == set()


def test_every_method_is_explained():
    pages = ("docs/reference/algorithms.md", "docs/methods.md")
    assert set(built_in_methods()) - {code for page in pages for code in quoted_in(page)} == {"external"}


def test_the_spec_reference_has_the_real_defaults():
    rows = [row for row in rows_of("docs/reference/spec.md") if len(row) == 4 and row[0].startswith("`")]
    stated = {key.strip("`"): default.strip("`") for key, default, *_ in rows}
    assert stated.keys() == spec_fields().keys()
    for key, field in spec_fields().items():
        default = field.get_default(call_default_factory=True)
        if key == "compare.methods":
            default = [method.name for method in default]
        if stated[key] == "unset":
            assert default in (None, [], {}), key
        else:
            assert parse_override(f"{key}={stated[key]}")[1] == default, key


def test_the_command_line_reference_has_each_command_with_its_flags():
    sections = re.findall(r"^## `(.*?)`$(.*?)(?=^## |\Z)", text_of("docs/reference/commands.md"), re.M | re.S)
    stated = {name: set(re.findall(r"^\| `(--[\w-]+)", text, re.M)) for name, text in sections}
    real = {name: {flag for it in actions for flag in it.option_strings} for name, actions in commands().items()}
    assert stated == real


def test_every_argument_has_help():
    assert [(name, it.dest) for name, actions in commands().items() for it in actions if not it.help] == []


@pytest.mark.parametrize("name", unlearn_core.__all__)
def test_the_python_reference_has_the_real_signature(name):
    value, quoted = getattr(unlearn_core, name), [code.replace('"', "'") for code in quoted_in("docs/python.md")]
    if inspect.isfunction(value):
        bare = [it.replace(annotation=it.empty) for it in inspect.signature(value).parameters.values()]
        name += str(inspect.Signature(bare))
    assert name in quoted


def test_the_architecture_has_every_layer():
    layers = {path.parent.name for path in APP_ROOT.glob("unlearn_core/*/__init__.py")}
    assert {layer for layer in layers if f"`{layer}`" not in text_of("docs/architecture.md")} == set()
