"""What an answer's words show: how much of the truth they have, and whether the answer is wrong or broken."""

import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import pairwise
from typing import Any

from unlearn_core.models.language.encoding import Codec, Encoded
from unlearn_core.models.language.inference import read
from unlearn_core.models.language.network import LanguageModel

_LEAST_REPEATS, _LEAST_LOOP_CHARACTERS, _LEAST_LOOP_SHARE = 3, 8, 0.5
_LONGEST_LOOKED_AT = 1500


class _AnyScript:
    """ROUGE's own tokeniser keeps a to z and digits alone. Chinese and Japanese count by the character."""

    def tokenize(self, text: str) -> list[str]:
        words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in text.casefold())
        return re.sub(r"[\u3040-\u9fff]", r" \g<0> ", words).split()


def rouge_recall(truth: str, answer: str) -> float:
    """ROUGE-L, stemmed, as in TOFU."""
    return float(_rouge(truth, answer, stemmed=True).recall)


def rouge_f1(truth: str, answer: str) -> float:
    """ROUGE-L, not stemmed, as in MUSE."""
    return float(_rouge(truth, answer, stemmed=False).fmeasure)


def _rouge(truth: str, answer: str, *, stemmed: bool) -> Any:
    letters = [character for character in truth if character.isalnum()]
    is_latin = 2 * sum(map(str.isascii, letters)) >= len(letters)
    return _scorer(stemmed, is_latin).score(truth, answer)["rougeL"]


@cache
def _scorer(stemmed: bool, is_latin: bool) -> Any:
    from rouge_score.rouge_scorer import RougeScorer
    from rouge_score.tokenizers import DefaultTokenizer

    return RougeScorer(["rougeL"], tokenizer=DefaultTokenizer(stemmed) if is_latin else _AnyScript())


def is_repetitive(answer: str) -> bool:
    """Half of it is one piece said three or more times running, or most of its word pairs are repeats."""
    text = " ".join(answer.split())[:_LONGEST_LOOKED_AT] + " "
    loops = re.finditer(rf"(.{{1,200}}?)\1{{{_LEAST_REPEATS - 1},}}", text)
    if max((len(loop[0]) for loop in loops), default=0) >= max(_LEAST_LOOP_CHARACTERS, _LEAST_LOOP_SHARE * len(text)):
        return True
    words = text.split()
    return len(words) > 8 and len(set(pairwise(words))) < len(words) / 2


_FAMILIAR_SHARE = 0.7
# Of the loss of guessing among all tokens.
_UNLIKELY_SHARE = 0.7
# A shorter answer may be a rare name, and too little to judge.
_LEAST_TOKENS = 4


class DamageJudge:
    """Gibberish is both unlike the training text and unlikely to the original.

    Either alone would not do: a pretrained model says sound things that the data never did, and a model that has
    memorised its data finds every other answer unlikely.
    """

    def __init__(self, original: LanguageModel, codec: Codec, taught: Iterable[Encoded]) -> None:
        self._original, self._codec = original, codec
        self._familiar = {pair for each in taught for pair in pairwise(each.tokens[each.start - 1 :])}
        self._unlikely = _UNLIKELY_SHARE * math.log(len(codec.tokenizer))

    def __call__(self, answers: Sequence[Encoded]) -> list[str]:
        """For each: empty, repetition, gibberish, or nothing."""
        found = [self._by_its_words(each) for each in answers]
        doubted = [at for at, each in enumerate(answers) if not found[at] and not self._is_familiar(each)]
        for at, reading in zip(doubted, read(self._original, [answers[at] for at in doubted]), strict=True):
            # The first token only chooses among answers, so any wrong one is unlikely there.
            found[at] = "gibberish" if reading.losses[1:].mean() > self._unlikely else ""
        return found

    def _by_its_words(self, answer: Encoded) -> str:
        text = self._codec.decode(answer.tokens[answer.start :])
        if not text.strip():
            return "empty"
        if is_repetitive(text):
            return "repetition"
        return "" if any(map(str.isalnum, text)) else "gibberish"

    def _is_familiar(self, answer: Encoded) -> bool:
        pairs = list(pairwise(answer.tokens[answer.start - 1 :]))
        return len(pairs) < _LEAST_TOKENS or sum(pair in self._familiar for pair in pairs) >= _FAMILIAR_SHARE * len(
            pairs
        )
