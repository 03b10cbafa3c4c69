"""Bytes to text: Unicode, or else the encoding that the user names. Short texts fit many, so none is guessed."""

import codecs
import re

import webencodings

from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.wording import shortened

_USUAL = {
    "cp1252": "Western European",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp874": "Thai",
    "gb18030": "Simplified Chinese",
    "big5": "Traditional Chinese",
    "cp932": "Japanese",
    "cp949": "Korean",
    "mac-roman": "Old Mac",
    "cp850": "DOS",
    "utf-8": "Unicode",
    "utf-16-le": "Unicode",
    "utf-16-be": "Unicode",
    "utf-32": "Unicode",
}
_PREVIEW_BYTES = 160


def decoded_text(content: bytes, name: str, encoding: str | None = None, setting: str = "data.encoding") -> str:
    """`setting` is the one that names the encoding. A byte-order mark counts for more."""
    try:
        "".encode(encoding or "utf-8")  # base64 and the like are codecs too
        codec = codecs.lookup(encoding or "utf-8")
    except (LookupError, ValueError):
        raise InputError(f"{setting}: '{encoding}' is not known. Examples: cp1252, cp1251, shift_jis, gbk.") from None
    try:
        if codec.name.startswith("utf-32"):  # its mark starts like that of UTF-16
            text = content.decode(codec.name)
        else:
            text = webencodings.decode(content, webencodings.Encoding(codec.name, codec), errors="strict")[0]
    except ValueError as error:
        raise _question(content, getattr(error, "start", 0), name, encoding, setting) from None
    if (start := text[:4096].rstrip("\0")).count("\0") > len(start) / 8:  # UTF-16 and UTF-32 can pass for UTF-8
        raise _question(content, 0, name, encoding, setting)
    return str(text).removesuffix("\x1a")  # DOS's end of file


def _question(content: bytes, fault: int, name: str, encoding: str | None, setting: str) -> Ambiguous:
    """Each choice shows how it would read the place of the fault."""
    start = max(content.rfind(b"\n", 0, fault) + 1, fault - _PREVIEW_BYTES // 4)
    sample, labels = content[start : start + _PREVIEW_BYTES], {}
    for choice, region in _USUAL.items():
        line = re.split("[\r\n]", sample.decode(choice, "replace").lstrip("\ufeff\r\n"))[0]
        printable = "".join(character if character.isprintable() else "·" for character in line)
        labels[choice] = f"{choice} ({region}): {shortened(printable, 50)}"
    cause = (
        f"{name} is not text in the encoding {encoding or 'UTF-8'}, and its bytes do not show which one it has. Excel "
        f"in Western Europe and the Americas writes cp1252. Save it as UTF-8, or set {setting} to a codec's name."
    )
    return Ambiguous(setting, cause, _USUAL, labels)
