"""Comparing and reading representations that have been collected. Free of torch."""

from typing import Any

import numpy as np

from unlearn_core.evaluation.membership import Array

_RIDGE = 1e-2


def unit_gram(features: Array) -> Array:
    """The centred Gram matrix at unit norm, or zeros if the features do not vary."""
    centred = features.astype(np.float64) - features.mean(0, dtype=np.float64)
    gram = centred @ centred.T
    norm = np.linalg.norm(gram)
    return np.asarray(gram / norm if norm > 0 else gram, np.float32)


def cka(first: Array, second: Array) -> float:
    """Linear centred kernel alignment (Kornblith et al., arXiv 1905.00414), of two results of `unit_gram`."""
    return float(np.sum(first * second, dtype=np.float64))


def probe_predictions(features: Array, labels: Array, others: Array) -> Array:
    """The classes that a ridge classifier, fitted on `features`, gives to `others`."""
    from sklearn.linear_model import RidgeClassifier

    features, others = np.nan_to_num(features).astype(np.float64), np.nan_to_num(others)
    penalty = _RIDGE * (len(features) * features.var(0).mean() or 1)
    return np.asarray(RidgeClassifier(penalty).fit(features, labels).predict(others))


def principal_components(features: Array, count: int) -> Array:
    """The first `count` of each row, padded with zeros if there are fewer."""
    from sklearn.decomposition import PCA

    with np.errstate(invalid="ignore"):  # features that do not vary explain no share of the variance
        components = PCA(min(count, *features.shape), svd_solver="full").fit_transform(features.astype(np.float64))
    return np.pad(components, ((0, 0), (0, count - components.shape[1])))


def maps_of(components: list[Array], by: str) -> list[Array]:
    """Each model's samples in two dimensions, by `PCA` or `t-SNE`, turned and scaled to look like the first's."""
    maps: list[Any] = [_tsne(each) if by == "t-SNE" and each.std() > 0 else each[:, :2] for each in components]
    maps = [(each - each.mean(0)) / (each.std() or 1) for each in maps]
    turns = (np.linalg.svd(each.T @ maps[0]) for each in maps)
    return [each @ left @ right for each, (left, _, right) in zip(maps, turns, strict=True)]


def _tsne(components: Array) -> Array:
    from sklearn.manifold import TSNE

    return np.asarray(
        TSNE(perplexity=min(30, len(components) / 4), max_iter=500, random_state=0).fit_transform(components)
    )
