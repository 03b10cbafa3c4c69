from tests.stored import answer, full, runs  # noqa: F401 (fixtures)
