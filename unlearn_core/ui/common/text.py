"""Wording for screens. Nearly every Streamlit label renders Markdown, so users' text goes through `plain`."""

import re

_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
# Streamlit finds links, emoji, icons and arrows in text even when their characters are escaped.
_MAGIC = re.compile(r"(?<=:)(?=\S)|(?<=@)|(?<=www)(?=\.)|(?<=[-<>~])(?=[->=])", re.IGNORECASE)
_WORD_JOINER = "\u2060"


def plain(text: object) -> str:
    """Markdown that shows `text` as it is."""
    escaped = _PUNCTUATION.sub(r"\\\g<0>", _MAGIC.sub(_WORD_JOINER, str(text)))
    return "  \n".join(line.strip() for line in escaped.splitlines())


def percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.0%}"
