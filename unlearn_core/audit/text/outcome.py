"""The outcome of a run on text, from the answers themselves: a high loss alone does not show that text is gone."""

from collections.abc import Mapping

from unlearn_core.audit.outcome import Finding, Outcome, change, clear_loss

Metrics = Mapping[str, float | None]

# Of the forget set: how much must be answered with sound text that does not give the truth.
_CLEANLY = 0.9
# A rise in the share of empty, repetitive or gibberish answers to retained text that counts as damage.
_NOTABLE = 0.1


def text_outcome(before: Metrics, after: Metrics, retained: int) -> Outcome:
    """`retained` counts the retained texts that were asked."""
    clean, broken = after["forget_success"] or 0.0, after["forget_damage"] or 0.0
    words = f"{clean:.0%} of its answers to the forget set are sound text without the true answer"
    if clean < _CLEANLY:
        gone = Finding(False, f"only {words}" + (f", and {broken:.0%} are broken" if broken else ""))
    elif (before["forget_success"] or 0) >= _CLEANLY:
        gone = Finding(None, "even the original did not recite the forget set, so its answers cannot show that it went")
    else:
        gone = Finding(True, words)
    return Outcome(gone, _intact(before, after, retained))


def _intact(before: Metrics, after: Metrics, retained: int) -> Finding:
    names = {"retain_accuracy": "retained accuracy", "retain_rouge": "ROUGE-L on retained text"}
    pairs = {
        name: (first, second)
        for key, name in names.items()
        if (first := before[key]) is not None and (second := after[key]) is not None
    }
    if not pairs:
        return Finding(None, "damage could not be measured, for want of retained text that was never replayed")
    words = ", and ".join(change(name, *pair) for name, pair in pairs.items())
    if (broken := after["retain_damage"] or 0) - (before["retain_damage"] or 0) >= _NOTABLE:
        return Finding(False, f"{words}, and {broken:.0%} of its answers to retained text are broken")
    return Finding(all(first - second <= clear_loss(first, retained) for first, second in pairs.values()), words)
