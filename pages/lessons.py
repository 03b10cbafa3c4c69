import streamlit as st

from unlearn_core.ui.common import own_code, parts
from unlearn_core.ui.lessons import views
from unlearn_core.ui.shell import ensure_shell

ensure_shell()

own_code.load_now_and_then()  # a lesson may use plug-ins
if name := st.query_params.get("lesson"):
    views.lesson_view(name, st.query_params.get("step", "1"))
else:
    parts.heading("Lessons", "Predict what a real model will do, see what it did, and change one thing.")
    views.overview()
