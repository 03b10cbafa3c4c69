"""What has been released is kept. `python -m tests.test_public_interface` pins what was added, and removes nothing."""

import os
import tempfile
from pathlib import Path

from tests.interface import interface

PINNED = Path(__file__).with_name("public_interface.txt")
_HEADER = """\
# The public interface, one fact a line. A released line changes only with an upgrade step in CHANGELOG.md.
# To pin an addition: python -m tests.test_public_interface
"""


def pinned():
    return {line for line in PINNED.read_text(encoding="utf-8").splitlines() if line and not line.startswith("#")}


def test_the_interface_is_the_pinned_one(tmp_path):
    found = interface(tmp_path)
    lost, added = sorted(pinned() - found), sorted(found - pinned())
    assert not lost, "\n".join(["These are public, and were changed or removed:", *lost])
    assert not added, "\n".join(["To keep these for ever, run `python -m tests.test_public_interface`:", *added])


def pin_additions():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["UNLEARN_LAB_HOME"] = folder
        added = interface(Path(folder)) - pinned()
    PINNED.write_text(_HEADER + "".join(f"{line}\n" for line in sorted(pinned() | added)), encoding="utf-8")
    print(*sorted(added), f"Pinned {len(added)} more.", sep="\n")


if __name__ == "__main__":
    pin_additions()
