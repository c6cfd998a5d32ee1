"""Each nominal 95% interval holds the truth in at least 90% of samples from binormal classes."""

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats import norm

import discrimen as dn

MISS = 20
LOSS = [[0, MISS], [1, 0]]
NORMAL = norm.ppf((np.arange(4000) + 0.5) / 4000)


class Marker:
    """Cases lie `gap` standard deviations above controls, and the probabilities are the true ones."""

    def __init__(self, gap, prevalence):
        self.gap, self.prevalence = gap, prevalence
        self.auc = norm.cdf(gap / 2**0.5)
        recall, false_alarms = norm.sf(NORMAL), norm.sf(NORMAL + gap)
        self.average_precision = np.mean(1 / (1 + (1 / prevalence - 1) * false_alarms / recall))
        missed, flagged = self.mistakes(logit(1 / (1 + MISS)))
        self.cost = MISS * missed + flagged
        signed = (1 - 2 * y for y in (0, 1))
        losses = [np.logaddexp(0, sign * self.logits(NORMAL, sign < 0)).mean() for sign in signed]
        self.log_loss = np.dot([1 - prevalence, prevalence], losses)

    def logits(self, noise, y):
        return self.gap * (noise + self.gap * y) - self.gap**2 / 2 + logit(self.prevalence)

    def mistakes(self, least_logit):
        """The shares of all rows that are missed cases, and flagged controls."""
        cut = self.gap / 2 + (least_logit - logit(self.prevalence)) / self.gap
        return self.prevalence * norm.cdf(cut - self.gap), (1 - self.prevalence) * norm.sf(cut)


def assert_cover(results, truths):
    for name, truth in truths.items():
        ends = np.array([np.atleast_2d(getattr(each, f"{name}_interval"))[-1] for each in results])
        low, high = ends[~np.isnan(ends).any(axis=1)].T
        assert len(low) > len(results) / 3, name
        assert np.mean((low <= truth) & (truth <= high)) >= 0.9, name


@pytest.mark.parametrize(("n_cases", "n_controls", "gap", "prior"), [(10, 200, 2.5, None), (50, 50, 3, 0.01)])
def test_an_evaluation(n_cases, n_controls, gap, prior):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [n_controls, n_cases])
    marker = Marker(gap, prior or y.mean())
    options = {"priors": [1 - prior, prior], "reweight": True} if prior else {}
    found = [
        dn.evaluate(expit(marker.logits(rng.normal(size=len(y)), y)), y, loss=LOSS, **options)
        for _ in range(200)
    ]
    missed, flagged = marker.mistakes(0)
    caught = marker.prevalence - missed
    assert_cover(found, {"auc": marker.auc, "ppv": caught / (caught + flagged), "error": missed + flagged})
    assert_cover(found, {"calibration_slope": 1, "calibration_intercept": 0, "observed_over_expected": 1})
    assert_cover(found, {"average_precision": marker.average_precision})
    assert_cover([each.cost for each in found], {"realised": marker.cost})
    with pytest.raises(AssertionError, match="delong"):
        assert_cover(found, {"delong": marker.auc})


def test_the_calibration_line_of_a_wrong_model_in_a_cohort():
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        logits = rng.normal(-2, 1.5, 300)
        found.append(dn.evaluate(expit(logits - 0.5), rng.random(300) < expit(logits)))
    ratio = expit(1.5 * NORMAL - 2).mean() / expit(1.5 * NORMAL - 2.5).mean()
    assert_cover(
        found, {"calibration_slope": 1, "calibration_intercept": 0.5, "observed_over_expected": ratio}
    )
    assert np.mean([each.calibration_intercept_interval[0] > 0 for each in found]) > 0.6


@pytest.mark.parametrize(("n_cases", "n_controls", "gaps"), [(10, 100, (2.5, 1.5)), (200, 200, (1, 0.8))])
def test_a_comparison(n_cases, n_controls, gaps):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [n_controls, n_cases])
    first, second = (Marker(gap, y.mean()) for gap in gaps)
    noises = (rng.multivariate_normal([0, 0], [[1, 0.7], [0.7, 1]], len(y)).T for _ in range(200))
    found = [
        dn.compare(expit(first.logits(u, y)), expit(second.logits(v, y)), y, loss=LOSS) for u, v in noises
    ]
    names = "auc", "average_precision", "log_loss", "cost"
    assert_cover(found, {name: getattr(first, name) - getattr(second, name) for name in names})


def test_an_operating_point():
    rng, y, marker = np.random.default_rng(0), np.repeat([0, 1], [150, 50]), Marker(1.5, 0.25)
    covered = []
    for _ in range(200):
        point = dn.evaluate(expit(marker.logits(rng.normal(size=200), y)), y).operating_point(
            1, sensitivity=0.9
        )
        missed, flagged = marker.mistakes(logit(point.threshold))
        truths = [
            (point.sensitivity_interval, 1 - 4 * missed),
            (point.specificity_interval, 1 - flagged / 0.75),
        ]
        covered.append([low <= truth <= high for (low, high), truth in truths])
    assert (np.mean(covered, axis=0) >= 0.9).all()
