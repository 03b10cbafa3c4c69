"""The screens' baseline: Streamlit with a slider, and no chart, one or three."""

from functools import partial

import numpy as np
import plotly.graph_objects as go
import streamlit as st


def page(charts: int) -> None:
    bins = st.slider("Bins", 10, 100, 50)
    for seed in range(charts):
        st.plotly_chart(go.Figure(go.Bar(y=np.histogram(np.random.default_rng(seed).normal(size=1500), bins)[0])))


CHARTS = {"Sliders": 0, "Single": 1, "Triple": 3}
pages = [st.Page(partial(page, charts), title=title, url_path=title.lower()) for title, charts in CHARTS.items()]
st.navigation(pages).run()
