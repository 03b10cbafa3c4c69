"""The README and the docs, as text, headings and fenced blocks."""

import re
import textwrap
from typing import NamedTuple

from unlearn_core.paths import APP_ROOT

PAGES = ["README.md", *sorted(path.relative_to(APP_ROOT).as_posix() for path in APP_ROOT.glob("docs/**/*.md"))]
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


class Block(NamedTuple):
    language: str
    code: str
    line: int

    @property
    def file(self):
        """The name in a first line such as `# mine.toml`."""
        named = re.match(r"# ([\w/.-]+\.(?:toml|py))\n", self.code)
        return named and named[1]


def text_of(page):
    return (APP_ROOT / page).read_text(encoding="utf-8")


def blocks_of(page):
    text = text_of(page)
    return [Block(it[2], textwrap.dedent(it[3]), text.count("\n", 0, it.start(3))) for it in _FENCED.finditer(text)]


def prose_of(page):
    return _FENCED.sub("", text_of(page))


def quoted_in(page):
    """What stands between backticks, each on one line."""
    return [" ".join(code.split()) for code in re.findall(r"`([^`]+)`", prose_of(page))]


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
