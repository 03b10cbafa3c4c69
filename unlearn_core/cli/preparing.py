"""`unlearn-lab prepare`: every run that the lessons show, computed beforehand."""


def prepare_lessons(names: list[str], plugins: list[str]) -> None:
    raise NotImplementedError
