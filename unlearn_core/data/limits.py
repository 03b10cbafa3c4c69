"""How much input is taken. The docs state each of these."""

MB, GB = 2**20, 2**30

FILES = 2_000_000
UNPACKED_BYTES = 500 * GB
# Photographs hardly compress, and tables about tenfold. Beyond the free amount, more than this is an attack or a slip.
UNPACKED_RATIO, UNPACKED_FREELY = 100, 1 * GB
IMAGE_BYTES = 256 * MB
PIXELS = 80_000_000
TABLE_BYTES = 1 * GB
CELLS = 200_000_000
COLUMNS = 50_000
CLASSES = 25_000
NAME_LENGTH = 500
TEXTS = 2_000_000
LIST_BYTES = 100 * MB
WEIGHTS = 5_000_000_000
UPLOAD_BYTES = 2 * GB


def size_text(count: float) -> str:
    if count < 1024:
        return f"{count:,.0f} bytes"
    value, unit = (count / GB, "GB") if count >= GB else (count / MB, "MB")
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"
