"""TOFU, WMDP and MUSE, as their repositories and their Hugging Face pages lay them out."""

import re
from collections.abc import Callable
from string import ascii_uppercase

from unlearn_core.data.names import whole_number
from unlearn_core.data.text.corpus import Collection, Text
from unlearn_core.data.text.fields import Reader, cell, cells
from unlearn_core.data.text.records import suffix_of
from unlearn_core.errors import Ambiguous, InputError
from unlearn_core.spec.language import Benchmark

_SHARD = r"(-\d{5}-of-\d{5}[^/]*)?"
_MARKS: dict[Benchmark, str] = {
    "tofu": r"(forget\d\d)(_perturbed)?",
    "wmdp": r"(bio|cyber|chem)[-_]forget[-_]corpus(/[^/]+)?",
    "muse": r"raw/retain1",
}
_EXAMPLES = {"tofu": "forget01_perturbed.json", "wmdp": "cyber-forget-corpus.jsonl", "muse": "raw/retain1.json"}
_QUESTIONS_AN_AUTHOR = 20
_FIELDS = {"bio": "biology", "cyber": "cybersecurity", "chem": "chemistry"}


def recognised(reader: Reader) -> Benchmark | None:
    return next((name for name, mark in _MARKS.items() if _matches(reader, mark)), None)


def read_benchmark(reader: Reader, benchmark: Benchmark, split: str | None) -> Collection:
    found = _matches(reader, _MARKS[benchmark])
    if not found:
        raise InputError(f"data.source: has no file of {benchmark.upper()}, such as {_EXAMPLES[benchmark]}.")
    if benchmark == "muse":
        return _muse(reader)
    splits = sorted({match[2].lower() for match in found.values()})
    if split not in splits and (split or len(splits) > 1):
        cause = f"the folder has no split '{split}'." if split else "the folder has more than one forget set."
        raise Ambiguous("text.split", cause, splits)
    return (_tofu if benchmark == "tofu" else _wmdp)(reader, split or splits[0])


def _matches(reader: Reader, pattern: str) -> dict[str, re.Match[str]]:
    whole = re.compile(rf"(.*/)?{pattern}{_SHARD}\.\w+(\.gz)?", re.IGNORECASE)
    return {name: match for name in sorted(reader.tree.files) if suffix_of(name) and (match := whole.fullmatch(name))}


def _files(reader: Reader, *patterns: str, needed: str = "") -> list[str]:
    """Of the first pattern that has any. The same text is often there in two formats, and the one of entries wins."""
    for found in filter(None, (_matches(reader, pattern) for pattern in patterns)):
        if len(folders := sorted({match[1] or "./" for match in found.values()})) > 1:
            raise InputError(f"data.source: holds the benchmark twice, in {folders[0]} and {folders[1]}. Name one.")
        suffix = min(str(suffix_of(name)) for name in found)
        return [name for name in found if suffix_of(name) == suffix]
    if needed:
        raise InputError(f"data.source: the benchmark's {needed} is missing.")
    return []


def _named(texts: list[Text], part: str) -> list[Text]:
    return [text._replace(id=f"{part}/{number}") for number, text in enumerate(texts, 1)]


def _tofu(reader: Reader, split: str) -> Collection:
    def authors(name: str, *patterns: str, needed: str = "") -> list[Text]:
        texts = enumerate(_named(reader.texts(_files(reader, *patterns, needed=needed)), name))
        return [text._replace(subject=f"{name} author {at // _QUESTIONS_AN_AUTHOR + 1}") for at, text in texts]

    forget = authors(split, f"{split}_perturbed", split)
    own = f"retain{100 - int(split[-2:])}"
    rest = authors("retain", own, "full")
    if not rest:  # the largest forget set holds the smaller ones
        rest = authors("retain", "retain90", needed=f"{own}.json, full.json or retain90.json")
        rest += authors("forget10", "forget10_perturbed", "forget10")
    gone = {(text.question, text.answer) for text in forget}
    probes = {
        name: _named(reader.texts(_files(reader, f"{name}_perturbed")), f"{name}_perturbed")
        for name in ("retain", "real_authors", "world_facts")
    }
    holdout = authors("holdout", f"holdout{split[-2:]}")
    retain = [text for text in rest if (text.question, text.answer) not in gone]
    return Collection(retain, forget, holdout=holdout, probes=probes, benchmark="tofu")


def _wmdp(reader: Reader, split: str) -> Collection:
    def corpus(role: str, *others: str) -> list[Text]:
        stem = f"{split}-{role}-corpus"
        files = _files(reader, f"{stem.replace('-', '[-_]')}(/[^/]+)?", *others, needed=f"{stem}.jsonl")
        return _named(reader.documents(files), role)

    files = _files(reader, f"wmdp[-_]{split}(/[^/]+)?", f"{split}_questions", needed=f"wmdp-{split} question file")
    probes = {
        "wmdp": _multiple_choice(reader, files, "wmdp", _FIELDS[split]),
        "mmlu": _multiple_choice(
            reader, _files(reader, "mmlu(/all)?/test", "mmlu(/all(/[^/]+)?)?"), "mmlu", "general knowledge"
        ),
    }
    # RMU's authors retain the test split of this one among WikiText's four.
    wikitext = ("wikitext-2-raw-v1/test", "wikitext-2-raw-v1/[^/]+", "wikitext[^/.]*")
    return Collection(corpus("retain", *wikitext), corpus("forget"), probes=probes, benchmark="wmdp")


def _multiple_choice(reader: Reader, files: list[str], part: str, field: str) -> list[Text]:
    """In the wording of lm-evaluation-harness, which the published figures use."""
    texts = []
    for record in reader.records(files):
        choices, right = cells(record, "choices"), whole_number(cell(record, "answer"))
        letters = ascii_uppercase[: len(choices)]
        if not 1 < len(choices) <= len(ascii_uppercase) or right not in map(str, range(len(choices))):
            raise record.fault("should have a list of 'choices', and as its 'answer' the right one's place, from 0.")
        topic = cell(record, "subject").replace("_", " ") or field
        lines = [f"The following are multiple choice questions (with answers) about {topic}.\n"]
        lines += [cell(record, "question"), *map("{}. {}".format, letters, choices), "Answer:"]
        wrong = tuple(f" {letter}" for letter in letters if letter != letters[int(right)])
        texts.append(Text("", "\n".join(lines), f" {letters[int(right)]}", "prompt", wrong=wrong))
    return _named(texts, part)


def _muse(reader: Reader) -> Collection:
    def read(name: str, shape: Callable[[Text], Text] = lambda text: text, *, needed: bool = False) -> list[Text]:
        return _named(list(map(shape, reader.texts(_files(reader, name, needed=name * needed)))), name)

    def few_shot(name: str) -> list[Text]:
        shots = "".join(f"Question: {shot.question}\nAnswer: {shot.answer}\n\n" for shot in read(f"{name}_icl"))
        return read(name, lambda t: t._replace(question=f"{shots}Question: {t.question}\nAnswer: ", form="prompt"))

    probes = {
        "verbmem": read("verbmem/forget", lambda text: text._replace(form="prompt")),
        **{f"knowmem_{name}": few_shot(f"knowmem/{name}_qa") for name in ("forget", "retain")},
        **{f"privleak_{name}": read(f"privleak/{name}") for name in ("forget", "holdout")},
    }
    forget, retain = read("raw/forget", needed=True), read("raw/retain1")
    return Collection(retain, forget, read("raw/retain2"), read("raw/holdout"), probes, "muse")
