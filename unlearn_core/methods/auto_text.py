"""`auto` for a language model: each forgotten text is brought to the loss of unseen text, and no further.

1. If the model was trained here, the embeddings of tokens that only the forgotten text has go back to their start.
2. Each forgotten token gets a target loss, so that a text's losses are spread as those of unseen text are.
3. The model is trained toward these targets, and distilled from the original everywhere else.
4. Where it starts to repeat itself in place of a forgotten document, it is trained out of that.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from unlearn_core.methods.classifiers import divergence, frozen_copy
from unlearn_core.methods.job import Job, Steps
from unlearn_core.methods.loops import Loop, find_loops, unlikelihood
from unlearn_core.methods.restarting import ROUNDS
from unlearn_core.methods.text import codec_of
from unlearn_core.methods.whitening import WhitenedDescent
from unlearn_core.models.devices import sent
from unlearn_core.models.examples import Batch, Examples
from unlearn_core.models.language.encoding import Encoded, encoded_of
from unlearn_core.models.language.inference import Read, mean_by_example, read
from unlearn_core.models.language.network import LanguageModel, language_model
from unlearn_core.models.modes import only_trainable
from unlearn_core.models.task import margins
from unlearn_core.seeds import derive_seed
from unlearn_core.spec.methods.auto import Settings
from unlearn_core.wording import counted

Losses = NDArray[np.float32]

_MOST_UNSEEN, _PASSAGE_TOKENS = 256, 64
# A batch has about as many tokens as the forgotten text, within these limits.
_BATCH_TOKENS, _MOST_IN_A_BATCH = (128, 320), 32
_LEAST_ROUND_STEPS, _MOST_ROUNDS = 3, 3 * ROUNDS
# The first rate, as a share of the size of the weights.
_FIRST_RATE = 3e-4
# The retained tokens on which the layers' common inputs are measured.
_MEASURED_TOKENS = 1500
# Of the way to the targets: a round that covers less than the first is too slow, and more than the second too fast.
# With less than the third left, a higher rate would only overshoot.
_SLOW, _FAST, _FAR = 0.12, 0.3, 0.2
# The shares of the target loss that may be missing at the end, and the rounds that then repair at a lower rate.
_NEAR, _NEAR_FOR_EACH, _REPAIR_ROUNDS = 0.05, 0.25, 1
# Loops are looked for once so little of the way is left, and for so many rounds at the targets.
_LOOPS_FROM, _LOOP_ROUNDS = 0.5, 3
# The share of a passage's gap that a slow round adds to its margins, and the most that they add up to.
_GAIN, _MOST_OFFSET = 0.5, 3.0
_RETAIN_WEIGHT, _LOOP_WEIGHT = 8.0, 2.0
# A token with less loss than this has over half of the probability, so greedy decoding writes it.
_SURE = math.log(2)
_ANY_PROFILE = -np.log1p(-np.linspace(0, 1, 100, endpoint=False, dtype=np.float32))


def steps(job: Job[Settings]) -> Steps:
    model, original = language_model(job.model), language_model(frozen_copy(job.model))
    unseen = passages_of(read(model, encoded_of(job.validation.sample(_MOST_UNSEEN, job.generator))))
    reset = reset_own_tokens(job) if job.training_setup.is_known else 0
    texts, aim = encoded_of(job.forget), job.goal.unseen_loss or 0.0
    targets, documents = _Targets(model, texts, unseen, aim), [text for text in texts if text.start == 1]
    steering = _Steering(job, original, frozen_copy(model) if reset else original)
    near_rounds, loops = 0, list[Loop]()
    with only_trainable(model, steering.optimizer.weights):
        for number in range(_MOST_ROUNDS):
            steering.round(targets.margins(), loops)
            progress = targets.measure()
            yield {"updates": steering.updates}
            # Looking costs most of a round, and what it finds lasts for two.
            if targets.left < _LOOPS_FROM and (targets.are_near or number % 2):
                loops = find_loops(model, codec_of(job), documents, job.generator)
            if targets.are_near and (near_rounds := near_rounds + 1) > (
                _LOOP_ROUNDS if len(loops) > 1 else _REPAIR_ROUNDS
            ):
                break
            # The cure for loops also takes some of the way back, and a lower rate would not help with that.
            has_overshot = progress < -_NEAR and not (loops and targets.gaps.mean() > 0)
            if progress > _FAST or has_overshot or (targets.are_near and not loops):
                steering.rate *= 0.6
            elif progress < _SLOW:
                targets.aim_further()
                if targets.gaps.mean() > _FAR:
                    steering.rate *= 1.8
    first = f"put back the embeddings of {counted(reset, 'token')} that only the forgotten text has, and " * bool(reset)
    job.notes.account = (
        f"Auto {first}steered the forgotten text to the loss of unseen text, {aim:.2f}, while it distilled the rest "
        f"from the original: {counted(steering.updates, 'update')}."
    )
    if (short := targets.gaps.max()) > _NEAR_FOR_EACH:
        job.notes.warnings.append(f"Auto stopped with a passage's loss {short:.0%} short of its target.")


def passages_of(readings: Sequence[Read]) -> list[Losses]:
    """A recited passage must not hide in the mean of a long text."""
    return [part for each in readings for part in _cut(each.losses)]


def _cut(losses: Losses) -> list[Losses]:
    return np.array_split(losses, -(-len(losses) // _PASSAGE_TOKENS))


def reset_own_tokens(job: Job[Settings]) -> int:
    """Return how many tokens got their starting embeddings back. No retained text can have trained them."""
    own, retained = ({token for text in encoded_of(part) for token in text.tokens} for part in (job.forget, job.retain))
    model, rows = language_model(job.model).inner, sorted(own - retained)
    if not rows or not model.get_input_embeddings().weight.requires_grad:
        return 0
    start = language_model(job.training_setup.new_model(job.model, derive_seed(job.seed, "start"))).inner
    with torch.no_grad():
        model.get_input_embeddings().weight[rows] = start.get_input_embeddings().weight[rows]
    return len(rows)


def token_targets(own: Sequence[Losses], unseen: Sequence[Losses], aim: float) -> list[Losses]:
    """Give each text the mean loss of the unseen text of the same rank, and likewise each of its tokens.

    Ranks keep what is easy, such as the rest of a word, easy. The means are scaled to `aim`, and none is lowered.
    """
    means, pooled = np.array([each.mean() for each in unseen]), np.concatenate(unseen)
    now, wanted = np.array([each.mean() for each in own]), np.zeros(len(own))
    # Apart, or a recited passage among ordinary ones would always get the easiest target.
    for group in filter(np.any, (now < means.min(), now >= means.min())):
        ranked = _of_same_rank(now[group], means)
        wanted[group] = ranked * aim / ranked.mean()
    profiles = (_of_same_rank(losses, pooled) + 1e-6 for losses in own)
    return [
        np.maximum(losses, profile * mean / profile.mean()).astype(np.float32)
        for losses, profile, mean in zip(own, profiles, wanted, strict=True)
    ]


def longest_sure_run(losses: Losses) -> int:
    return int(np.diff(np.flatnonzero(np.r_[True, losses >= _SURE, True])).max()) - 1


def without_recital(wanted: Losses, own: Losses, longest: int) -> Losses:
    """Break each run of over `longest` sure tokens in a document's targets, and keep their mean.

    By rank alone, the stretch that is known best would get only the easiest targets, and would still be recited.
    """
    hard = wanted[wanted >= _SURE]
    if not len(hard) or longest_sure_run(wanted) <= longest:
        return wanted
    raised, start = wanted.copy(), 0
    for at in range(len(wanted)):
        if wanted[at] >= _SURE:
            start = at + 1
        elif at - start == longest:
            middle = (start + at) // 2
            least_sure = middle + int(own[middle : at + 1].argmax())
            raised[least_sure], start = np.median(hard), least_sure + 1
    spare = (raised - np.maximum(own, _SURE)).clip(min=0)  # what can be taken back without making a token sure
    added = float((raised - wanted).sum())
    return np.asarray(raised - spare * added / max(added, float(spare.sum())))


def _of_same_rank(values: Losses, others: Losses) -> Losses:
    return np.asarray(np.quantile(others, (values.argsort(stable=True).argsort() + 0.5) / len(values)))


class _Targets:
    """`gaps` has what each passage lacks, as a share of the aim. It is negative where the loss is too high."""

    def __init__(self, model: LanguageModel, texts: list[Encoded], unseen: list[Losses], aim: float) -> None:
        self._model, self._texts, self._aim = model, texts, aim
        self._ends = np.cumsum([len(text.answer) for text in texts])[:-1]
        readings, unseen = read(model, texts), unseen or [_ANY_PROFILE]
        now, longest, wanted = passages_of(readings), max(map(longest_sure_run, unseen)), list[Losses]()
        by_text = np.split(np.concatenate(token_targets(now, unseen, aim)), self._ends)
        for text, reading, targets in zip(texts, readings, by_text, strict=True):
            wanted += _cut(without_recital(targets, reading.losses, longest) if text.start == 1 else targets)
        self._means, self._offsets = np.array([each.mean() for each in wanted]), np.zeros(len(wanted))
        # As margins, whose gradient does not vanish on a token that is known by heart.
        self._margins = [each + np.log(-np.expm1(-each.clip(min=1e-6))) for each in wanted]
        self.gaps = self._gaps(now)

    @property
    def left(self) -> float:
        return float(np.abs(self.gaps).mean())

    @property
    def are_near(self) -> bool:
        """Some passages' excess cannot make up for much of another's lack."""
        return bool(-2 * _NEAR <= self.gaps.mean() <= _NEAR and self.gaps.max() <= _NEAR_FOR_EACH)

    def measure(self) -> float:
        """Return the share of the way that was covered since the last time."""
        before, self.gaps = self.left, self._gaps(passages_of(read(self._model, self._texts)))
        return before - self.left

    def aim_further(self) -> None:
        """The other terms pull back, so a passage would settle short of its target."""
        if self.gaps.mean() < 0:  # what was added on the way would carry them all too far
            self._offsets -= _GAIN * max(0, self._offsets.mean())
        self._offsets = (self._offsets + _GAIN * self._aim * self.gaps).clip(-_MOST_OFFSET, _MOST_OFFSET)

    def margins(self) -> list[Losses]:
        """By text."""
        return np.split(np.concatenate(list(map(np.add, self._margins, self._offsets))), self._ends)

    def _gaps(self, passages: list[Losses]) -> Losses:
        return np.asarray((self._means - [each.mean() for each in passages]) / self._aim)


class _Steering:
    """`guide` says what the model should predict in place of a forgotten token."""

    def __init__(self, job: Job[Settings], original: LanguageModel, guide: nn.Module) -> None:
        self._job, self._model, self._original, self._guide = job, language_model(job.model), original, guide
        forget_length, retain_length = (self._length(part) for part in (job.forget, job.retain))
        tokens = np.clip(forget_length * len(job.forget), *_BATCH_TOKENS)
        sizes = [int(np.clip(round(tokens / each), 1, _MOST_IN_A_BATCH)) for each in (forget_length, retain_length)]
        self._batches = zip(*map(Examples.endless, (job.forget, job.retain), sizes, [job.generator] * 2), strict=True)
        self._round_steps = max(_LEAST_ROUND_STEPS, job.forget.batch_count(sizes[0]))
        measured = encoded_of(job.retain.sample(math.ceil(_MEASURED_TOKENS / retain_length), job.generator))
        self.optimizer = WhitenedDescent(self._model, measured, derive_seed(job.seed, "directions"))
        scale = torch.stack([weight.detach().std() for weight in self.optimizer.weights]).mean()
        self.rate, self.updates = _FIRST_RATE * float(scale), 0

    def round(self, wanted: Sequence[Losses], loops: Sequence[Loop]) -> None:
        """`wanted` has the target margins of each forgotten text."""
        for step in range(self._round_steps):
            forget, retain = next(self._batches)
            for part in forget.positions.split(self._model.micro_batch):
                (self._forget_terms(self._job.forget.at(part), wanted).sum() / len(forget.positions)).backward()
            (_RETAIN_WEIGHT * self._model.in_passes(self._disagreement, retain).mean()).backward()
            if loops:
                (_LOOP_WEIGHT * unlikelihood(self._model, loops[step % len(loops)])).backward()
            self.optimizer.step(self.rate)
            self.updates += 1
            self._job.monitor.advance(0)

    def _forget_terms(self, batch: Batch, wanted: Sequence[Losses]) -> Tensor:
        tokens, scored, _ = batch
        logits, true = self._model(tokens, scored), tokens[:, 1:][scored[:, 1:]]
        with torch.no_grad():
            guided = self._guide(tokens, scored)
        own = torch.from_numpy(np.concatenate([wanted[at] for at in batch.positions.tolist()]))
        distance = functional.huber_loss(
            margins(logits, true), sent(own.to(logits.dtype), logits.device), reduction="none"
        )
        others = divergence(*(each.scatter(1, true[:, None], -1e4) for each in (guided, logits)))
        return mean_by_example(distance + others, scored)

    def _disagreement(self, tokens: Tensor, scored: Tensor) -> Tensor:
        with torch.no_grad():
            taught = self._original(tokens, scored)
        return mean_by_example(divergence(taught, self._model(tokens, scored)), scored)

    def _length(self, examples: Examples) -> float:
        return float(np.mean([len(text.tokens) for text in encoded_of(examples.sample(32, self._job.generator))]))
