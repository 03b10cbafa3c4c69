"""Fixtures for tests that need stored runs, and no training."""

import json

import pytest

from tests.support import old_store
from unlearn_core.cli.main import main
from unlearn_core.store.home import Store


@pytest.fixture
def full(tmp_path, home):
    """What the home store, now a copy of the first release's, should hold."""
    expected = old_store(tmp_path)
    (tmp_path / "store").rename(home)
    Store(home)
    return expected


@pytest.fixture
def runs(full):
    """Their ids, by kind."""
    return full["named"]


@pytest.fixture
def answer(capsys):
    """Runs a command in this process. Gives its output, as JSON if that was asked for, and what it said on stderr."""

    def command(*arguments, status=0):
        capsys.readouterr()
        found = main(list(map(str, arguments)))
        out, said = capsys.readouterr()
        assert found == status, said
        return json.loads(out) if "--json" in arguments and out else out, said

    return command
