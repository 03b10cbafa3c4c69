"""The app with its worker and its questions inside the test's process, which has torch loaded already.

Only the processes and pipes between them are left out. tests/browser and tests/worker have those.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import asdict

import streamlit as st

from unlearn_core.runs.execution import execute
from unlearn_core.store.home import Store
from unlearn_core.ui import gate, shell
from unlearn_core.worker import answers, client, questions

SCREENS = shell.SCREENS
# A real worker reports this as it starts.
_DEVICE = client.DeviceReport("cpu", "the test's processor", 1e10, None)


def bring_in(patch):
    def start(store, environment):
        store.set_note(client.device_note(environment, client.job_variables()), asdict(_DEVICE))

    def exchange(self, line):
        return json.loads(json.dumps(answers._reply_to(Store(), **json.loads(line))))

    patch.setattr(client, "_start_supervisor", start)
    patch.setattr(questions.Questions, "_exchange", exchange)
    patch.setattr(gate, "_doors", [None])
    patch.setattr("streamlit.runtime.context._get_client_context", lambda: None)  # AppTest's cookies are mocks
    patch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # Streamlit puts the app in its place
    st.cache_resource.clear()
    st.cache_data.clear()


def start_server(*, classroom):
    """Settles the access codes, as a server on loopback does when it starts, and gives them."""
    gate._doors.clear()
    return gate.door_for("127.0.0.1", classroom=classroom).codes


def carry_out(store, run_id):
    with store.runs.claim(run_id) as claimed:
        assert claimed
        execute(store, run_id, plugins=store.runs.launch_of(run_id).plugins)


@contextmanager
def under_way(store, run_id):
    """For a run that goes on until the block cancels it. Afterwards it has ended."""
    with ThreadPoolExecutor(1) as thread:
        ending = thread.submit(carry_out, store, run_id)
        try:
            yield
            ending.result(timeout=240)  # it only ends a hang
        finally:
            store.runs.cancel(run_id)
