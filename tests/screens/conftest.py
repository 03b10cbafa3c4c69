from functools import partial

import pytest

from tests.screens.built import built, common_store, share_stages  # noqa: F401 (fixtures)
from tests.screens.driver import Screen
from tests.screens.in_process import bring_in
from unlearn_core.store.home import Store


@pytest.fixture
def store(home, common_store):  # noqa: F811
    share_stages(common_store, home)
    return Store(home)


@pytest.fixture
def new_screen(store, monkeypatch):
    """Opens an address of the app in a new tab."""
    bring_in(monkeypatch)
    return partial(Screen, store)
