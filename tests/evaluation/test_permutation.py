import numpy as np
import pytest

from unlearn_core.evaluation.permutation import Permutation, chance_interval


def test_its_auc_is_the_share_of_pairs_in_which_the_member_scores_higher():
    generator = np.random.default_rng(0)
    member = np.arange(90) < 25
    scores = (generator.normal(size=90) + member).round(1)
    pairs = np.sign(scores[member, None] - scores[~member])
    assert Permutation.of(member, np.zeros(90), None, generator).aucs(scores)[0] == pytest.approx(
        pairs.mean() / 2 + 0.5
    )


@pytest.mark.parametrize("has_people", [False, True])
def test_false_alarms_keep_their_rate_if_classes_and_people_differ(has_people):
    generator, people, alarms = np.random.default_rng(1), np.arange(240) // 6, 0
    member = people < 10
    for _ in range(200):
        strata = generator.random(240) < (0.5 if has_people else np.where(member, 0.8, 0.3))
        scores = 3 * strata + generator.normal(size=240) + has_people * 2 * generator.normal(size=40)[people]
        aucs = Permutation.of(member, strata, people.astype(str) if has_people else None, generator).aucs(scores)
        low, high = chance_interval(aucs, 0.05)
        alarms += not low <= aucs[0] <= high
    assert 8 <= alarms <= 34  # 20 are expected, and this is three standard deviations
