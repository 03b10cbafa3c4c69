"""Files that came through the browser, kept by content so that a run's spec can name them like any other."""

import hashlib
import re
from pathlib import Path

from unlearn_core.errors import InputError
from unlearn_core.store.files import replacing


def keep_upload(folder: Path, name: str, content: bytes | memoryview) -> Path:
    """Save an upload. Its name keeps only the characters that every file system takes."""
    plain = re.sub(r"[^\w .()+-]", "_", re.split(r"[/\\]", name)[-1])[-60:].strip(" .") or "upload"
    path = folder / hashlib.sha256(content).hexdigest()[:16] / plain
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with replacing(path) as temporary:
                temporary.write_bytes(content)
    except OSError as error:
        raise InputError(f"The upload could not be kept in {folder}: {error.strerror}.") from None
    return path
