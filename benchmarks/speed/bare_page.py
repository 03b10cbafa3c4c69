"""The screens' baseline: Streamlit with a slider and one chart, on each of two pages."""

import numpy as np
import plotly.graph_objects as go
import streamlit as st


def page() -> None:
    bins = st.slider("Bins", 10, 100, 50)
    st.plotly_chart(go.Figure(go.Bar(y=np.histogram(np.random.default_rng(0).normal(size=1500), bins)[0])))


pages = [st.Page(page, title=title, url_path=title.lower()) for title in ("First", "Second")]
st.navigation(pages).run()
