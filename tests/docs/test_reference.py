"""The docs' links lead somewhere, and their reference pages agree with the code."""

import inspect
import posixpath
import re

import pytest

import unlearn_core
from tests.docs.pages import PAGES, anchors_of, prose_of, quoted_in, text_of
from tests.interface import commands, data_names, spec_fields, variables
from unlearn_core.paths import APP_ROOT
from unlearn_core.spec.loading import parse_override, presets
from unlearn_core.spec.methods import built_in_methods

# Those of `external` are given with the example that uses it.
SETTINGS = {key for name, it in built_in_methods().items() if name != "external" for key in it.model_fields} - {"name"}


def rows_of(page):
    lines = [line for line in prose_of(page).splitlines() if line.startswith("|")]
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


def leads_somewhere(page, link):
    path, _, anchor = link.partition("#")
    target = posixpath.normpath(posixpath.join(posixpath.dirname(page), path)) if path else page
    return (APP_ROOT / target).exists() and (not anchor or anchor in anchors_of(target))


def test_links_lead_somewhere():
    outside_code = {page: re.sub("`[^`]*`", "", prose_of(page)) for page in PAGES}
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


@pytest.mark.parametrize(
    ("page", "names"),
    [
        ("spec", [*spec_fields(), *presets()]),
        ("methods", [*built_in_methods(), *SETTINGS]),
        ("data", data_names()),
        ("command-line", variables()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_page_names_all_of_its_subject(page, names):
    assert set(names) - set(quoted_in(f"docs/{page}.md")) == set()


def test_the_spec_reference_has_the_real_defaults():
    stated = {}
    for keys, defaults, *_ in (row for row in rows_of("docs/spec.md") if len(row) == 3):
        keys, defaults = keys.replace("`", "").split(", "), re.split(r", (?![^\[]*\])", defaults)
        for key, default in zip(keys, defaults, strict=False):
            if re.fullmatch(r"`.*`|[\d.]+|true|false", default):
                stated[key] = parse_override(f"{key}={default.strip('`')}")[1]
    assert len(stated) > len(spec_fields()) / 2
    assert stated == {key: spec_fields()[key].get_default(call_default_factory=True) for key in stated}


def test_the_command_line_reference_has_each_command_with_its_flags():
    stated = {
        " ".join(["unlearn-lab", *re.findall(r"(?:^`| )([a-z]+)\b", row[0])]): set(re.findall(r"--[\w-]+", row[2]))
        for row in rows_of("docs/command-line.md")
        if len(row) == 3 and re.match(r"`(?!unlearn-lab)|\(none\)", row[0])
    }
    real = {name: {flag for it in actions for flag in it.option_strings} for name, actions in commands().items()}
    groups = {name.rpartition(" ")[0] for name in real} - {"unlearn-lab"}
    assert stated == {name: flags for name, flags in real.items() if name not in groups}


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
