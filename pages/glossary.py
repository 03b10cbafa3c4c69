import unicodedata
from itertools import groupby

import streamlit as st

from unlearn_core.teaching.lessons.library import glossary
from unlearn_core.ui.common import parts
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

parts.heading("Glossary", "What the words on these screens mean.")


def spelled_out(text: str) -> str:
    """With the name of each Greek letter, since few keyboards have them."""
    letters = (unicodedata.name(letter).split()[-1] for letter in text if "α" <= letter <= "ω")
    return " ".join([text, *letters]).casefold()


words = st.text_input("Search", placeholder="A word", width=360).casefold().split()
found = [
    term for term in glossary().values() if all(word in spelled_out(f"{term.name} {term.meaning}") for word in words)
]
for topic, terms in groupby(found, lambda term: term.topic):
    st.subheader(topic, anchor=False)
    entries = [f"**{term.name}**  \n{term.meaning}" for term in terms]
    half = -(-len(entries) // 2)
    for column, part in zip(st.columns(2, gap="large"), (entries[:half], entries[half:]), strict=True):
        column.markdown("\n\n".join(part))
if not found:
    st.info("No term has those words.")
