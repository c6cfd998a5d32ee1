"""Gaussian discriminant analysis: from a labelled table to probabilities and least-cost decisions.

The names in ``__all__`` and in `discrimen.distributed` are public. Everything else is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from discrimen.analysis.classical.statistics import Statistics, statistics
    from discrimen.analysis.classical.stepwise import Stepwise, stepwise
    from discrimen.analysis.evaluation.compare import compare
    from discrimen.analysis.evaluation.comparison import Comparison
    from discrimen.analysis.evaluation.cross_validation import CrossValidation, cross_validate
    from discrimen.analysis.evaluation.evaluate import evaluate
    from discrimen.analysis.evaluation.evaluation import Evaluation
    from discrimen.analysis.evaluation.operating_point import OperatingPoint
    from discrimen.analysis.inspection.importance import importance
    from discrimen.analysis.monitoring.monitor import monitor
    from discrimen.analysis.monitoring.monitoring import Monitoring
    from discrimen.analysis.plots.canonical import plot_canonical
    from discrimen.analysis.plots.curves import plot_decision_curve, plot_roc
    from discrimen.analysis.plots.performance import plot_confusion, plot_reliability
    from discrimen.analysis.plots.regions import plot_regions
    from discrimen.analysis.report.from_arrays import report
    from discrimen.bayes.calibration import Calibrator, calibrate
    from discrimen.bayes.conformal import prediction_sets
    from discrimen.bayes.decision import Decision, decide
    from discrimen.bayes.loss import LossTable
    from discrimen.bayes.posterior import log_posterior, logit, posterior, sigmoid
    from discrimen.bayes.priors import estimate_priors
    from discrimen.classifier.explanation import Explanation
    from discrimen.errors import DiscrimenWarning, InputError
    from discrimen.estimators.auto import AutoDiscriminant
    from discrimen.estimators.lda import LinearDiscriminantAnalysis
    from discrimen.estimators.qda import QuadraticDiscriminantAnalysis
    from discrimen.estimators.scorecard import Scorecard
    from discrimen.model import Model, load
    from discrimen.scorecard.card import Card

__version__ = "0.2.0"

# Names resolve at first use, so that a small job never pays for importing scikit-learn.
_HOMES = {
    "analysis.evaluation.compare": ("compare",),
    "analysis.evaluation.comparison": ("Comparison",),
    "analysis.evaluation.cross_validation": ("CrossValidation", "cross_validate"),
    "analysis.evaluation.evaluate": ("evaluate",),
    "analysis.evaluation.evaluation": ("Evaluation",),
    "analysis.evaluation.operating_point": ("OperatingPoint",),
    "analysis.inspection.importance": ("importance",),
    "analysis.monitoring.monitor": ("monitor",),
    "analysis.monitoring.monitoring": ("Monitoring",),
    "analysis.plots.canonical": ("plot_canonical",),
    "analysis.plots.curves": ("plot_decision_curve", "plot_roc"),
    "analysis.plots.performance": ("plot_confusion", "plot_reliability"),
    "analysis.plots.regions": ("plot_regions",),
    "analysis.report.from_arrays": ("report",),
    "analysis.classical.statistics": ("Statistics", "statistics"),
    "analysis.classical.stepwise": ("Stepwise", "stepwise"),
    "bayes.calibration": ("Calibrator", "calibrate"),
    "bayes.conformal": ("prediction_sets",),
    "bayes.decision": ("Decision", "decide"),
    "bayes.loss": ("LossTable",),
    "bayes.posterior": ("log_posterior", "logit", "posterior", "sigmoid"),
    "bayes.priors": ("estimate_priors",),
    "classifier.explanation": ("Explanation",),
    "errors": ("DiscrimenWarning", "InputError"),
    "estimators.auto": ("AutoDiscriminant",),
    "estimators.lda": ("LinearDiscriminantAnalysis",),
    "estimators.qda": ("QuadraticDiscriminantAnalysis",),
    "estimators.scorecard": ("Scorecard",),
    "scorecard.card": ("Card",),
    "model": ("Model", "load"),
}

__all__ = [
    "AutoDiscriminant",
    "Calibrator",
    "Card",
    "Comparison",
    "CrossValidation",
    "Decision",
    "DiscrimenWarning",
    "Evaluation",
    "Explanation",
    "InputError",
    "LinearDiscriminantAnalysis",
    "LossTable",
    "Model",
    "Monitoring",
    "OperatingPoint",
    "QuadraticDiscriminantAnalysis",
    "Scorecard",
    "Statistics",
    "Stepwise",
    "calibrate",
    "compare",
    "cross_validate",
    "decide",
    "estimate_priors",
    "evaluate",
    "importance",
    "load",
    "log_posterior",
    "logit",
    "monitor",
    "plot_canonical",
    "plot_confusion",
    "plot_decision_curve",
    "plot_regions",
    "plot_reliability",
    "plot_roc",
    "posterior",
    "prediction_sets",
    "report",
    "sigmoid",
    "statistics",
    "stepwise",
]


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(_import_module(f"{__name__}.{module}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
