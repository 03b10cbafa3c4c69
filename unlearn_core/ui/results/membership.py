"""The membership attacks on the Audit screen, from a curve down to the samples behind a score."""

import streamlit as st

from unlearn_core.evaluation.attack_scores import ATTACKS, by_person, models_in
from unlearn_core.plots import membership
from unlearn_core.store.files import Folder
from unlearn_core.store.result import Result
from unlearn_core.ui.common import parts
from unlearn_core.ui.common.gallery import GALLERY_SIZE, gallery


def membership_view(run: Result, files: Folder) -> None:
    scores = files.read_table("scores")
    attacks = membership.attacks_in(scores)
    if not attacks:
        st.info(membership.NO_UNSEEN)
        return
    curves, samples = st.columns(2, gap="large")
    with curves:
        attack = st.segmented_control(
            "Attack by",
            attacks,
            default=attacks[0],
            required=True,
            format_func=ATTACKS.__getitem__,
            help="The attacker ranks samples by this, to tell the forgotten ones from test samples of the same class "
            "and group. U-LiRA needs a full audit with shadow models.",
        )
        parts.chart(membership.roc_curves(scores, attack), "roc")
        st.caption("The dotted line is guessing.")
    with samples:
        keys = {key[0].capitalize(): key for key in models_in(scores, attack) if key[1] <= 1}
        key = keys[st.segmented_control("Scores of", list(keys), default="Unlearned", required=True)]
        chosen = parts.RangeOf("scores", f"{run.id}/{attack}/{key}")
        chosen.chart(membership.score_histogram(scores, attack, key, chosen.ends))
        st.caption("Drag across the histogram to see the samples behind any score.")
    table, legend = parts.kept(run, f"attack/{attack}", lambda: membership.attack_table(scores, attack))
    st.table(table, border="horizontal", hide_index=True)
    st.caption(legend)

    ranked = membership.scored(scores, attack, key)
    if chosen.ends:
        inside = ranked[ranked["score"].between(*chosen.ends)]
        with st.container(horizontal=True, vertical_alignment="center"):
            parts.section(f"Scores from {chosen.ends[0]:.1f} to {chosen.ends[1]:.1f}")
            chosen.clear_button()
        for is_member, words in ((True, "forgotten"), (False, "unseen")):
            st.caption(f"{(inside['member'] == is_member).sum():,} {words}")
            gallery(run, inside[inside["member"] == is_member], "score", ".1f", place=words)
    else:
        parts.section("The forgotten samples that look most like members")
        gallery(run, ranked[ranked["member"]].head(GALLERY_SIZE), "score", ".1f")


def people_view(run: Result, files: Folder) -> None:
    scores = files.read_table("scores")
    parts.chart(membership.exposures(scores, named=True), "exposures")
    table = parts.kept(run, "people", lambda: membership.people_table(by_person(scores)))
    chosen = st.dataframe(
        table, hide_index=True, key=f"people/{run.id}", on_select="rerun", selection_mode="single-row"
    )
    st.caption(f"{membership.PEOPLE_LEGEND} Tick a row to see its samples.")
    ranked = membership.scored(scores, "loss", ("unlearned", 0))
    for person in table.iloc[chosen.selection.rows, 0]:
        is_theirs = (ranked["id"] == person) | (ranked.get("person", ranked["id"]) == person)
        gallery(run, ranked[ranked["member"] & is_theirs], "score", ".1f")
