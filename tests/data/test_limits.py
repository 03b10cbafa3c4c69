import pytest

from unlearn_core.data.limits import GB, MB, size_text


@pytest.mark.parametrize(
    ("count", "text"),
    [(100, "100 bytes"), (MB / 2, "0.5 MB"), (1010 * MB, "1,010 MB"), (1.234 * GB, "1.23 GB"), (1500 * GB, "1,500 GB")],
)
def test_sizes_are_written_without_an_exponent(count, text):
    assert size_text(count) == text
