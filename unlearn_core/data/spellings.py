"""One name in several spellings: `Ada Li`, `ADA  LI`, and `ada li` with a space that does not break."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable

from unlearn_core.data.names import whole_number
from unlearn_core.errors import Ambiguous, InputError, suggest
from unlearn_core.spec.data import Spellings
from unlearn_core.wording import counted, some_of

_INVISIBLE = re.compile("[\ufeff\u200b-\u200f\u2060\u00ad]")
_TYPOGRAPHIC = str.maketrans("’‘ʼ‐–", "'''--")
# With this share of codes such as aB3x, a column's letter case means something.
_CODES_SHARE = 0.25
_ANSWERS = {"merge": "They are the same", "separate": "They are different"}


def spelling_key(name: str) -> str:
    """Equal for spellings that differ only in letter case, spacing or Unicode form."""
    return "".join(_folded(_plain(name)).split())


def label_key(name: str) -> str:
    """Some test files end each label with a full stop."""
    return spelling_key(name).removesuffix(".") or name


def may_differ(spellings: Collection[str]) -> bool:
    """Whether spellings with one key could still be different names."""
    plain = {" ".join(re.findall(r"\w+|\S", _plain(name).removesuffix("."))) for name in spellings}
    if len(plain) < 2:
        return False
    return (
        len(set(map(_folded, plain))) > 1  # Anna Lee and Ann Alee
        or len({name.replace("İ", "i").lower() for name in plain if not name.isupper()}) > 1  # Strauß and Strauss
        or len(set(next(iter(plain)).casefold())) == 1  # the letters A and a, the genotypes Aa and aa
        or any(map(_is_mixed_case_code, spellings))
    )


def usual_spellings(
    names: Iterable[str], setting: Spellings, noun: str, key: Callable[[str], str] = spelling_key
) -> dict[str, str]:
    """Each spelling that is to be replaced -> the commonest one of its name."""
    counts, groups = Counter(names), defaultdict[str, list[str]](list)
    for name in counts if setting != "exact" else ():
        groups[key(name)].append(name)
    similar = [sorted(group) for group in groups.values() if len(group) > 1]
    are_codes = bool(similar) and sum(map(_is_mixed_case_code, counts)) > _CODES_SHARE * len(counts)
    usual: dict[str, str] = {}
    for group in similar:
        if setting != "merge" and (may_differ(group) or (are_codes and len(set(map(_spaced, group))) > 1)):
            if setting == "auto":
                cause = f"{' and '.join(map(repr, group[:3]))} may be one {noun} in several spellings, or different."
                raise Ambiguous("data.spellings", cause, _ANSWERS, _ANSWERS)
            continue
        commonest = max(group, key=lambda name: (not name.endswith("."), counts[name], name == _spaced(name), name))
        usual |= {name: commonest for name in group if name != commonest}
    return usual


def merging_note(usual: dict[str, str], one: str, many: str = "") -> list[str]:
    pairs = some_of([f"{name!r} as {commonest!r}" for name, commonest in usual.items()], 5)
    return [f"Merged the spellings of {counted(len(set(usual.values())), one, many)}: {pairs}."] if usual else []


def _plain(name: str) -> str:
    return name if name.isascii() else _INVISIBLE.sub("", unicodedata.normalize("NFKC", name)).translate(_TYPOGRAPHIC)


def _folded(name: str) -> str:
    """Turkish pairs ı with I, and i with İ."""
    return name.casefold().replace("i\u0307", "i").replace("ı", "i")


def _spaced(name: str) -> str:
    return " ".join(_plain(name).split())


def _is_mixed_case_code(name: str) -> bool:
    """Such as aB3x. In words and addresses, letter case carries no meaning."""
    name = _spaced(name)
    is_word = all(
        part in (part.lower(), part.upper(), part.capitalize(), part.title()) for part in re.split("[-_.']", name)
    )
    is_word = is_word or (name.isalpha() and re.fullmatch(r"(?:[A-Z][^A-Z]+)+", name) is not None)  # McDonald
    return not is_word and " " not in name and "@" not in name


def as_classes(names: Iterable[str], classes: list[str], key: str) -> list[str]:
    """Each name as the class that it spells, or else an error about `key`."""
    alike: dict[str, list[str]] = {}
    for name in classes:
        alike.setdefault(label_key(whole_number(name)), []).append(name)
    names = list(names)
    found = {name: [name] if name in classes else alike.get(label_key(whole_number(name)), []) for name in set(names)}
    if unknown := sorted(name for name, fitting in found.items() if len(fitting) != 1):
        raise InputError(f"{key}: the training data has no class {some_of(unknown, 5)}. {suggest(unknown[0], classes)}")
    return [found[name][0] for name in names]
