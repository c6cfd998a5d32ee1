"""Gaussian discriminant analysis: from a labelled table to probabilities and least-cost decisions.

The names in ``__all__`` and in `discrimen.distributed` are public. Everything else is private.
"""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from discrimen.analysis.classical.statistics import Statistics as Statistics, statistics as statistics
    from discrimen.analysis.classical.stepwise import Stepwise as Stepwise, stepwise as stepwise
    from discrimen.analysis.evaluation.compare import compare as compare
    from discrimen.analysis.evaluation.comparison import Comparison as Comparison
    from discrimen.analysis.evaluation.cross_validation import (
        CrossValidation as CrossValidation,
        cross_validate as cross_validate,
    )
    from discrimen.analysis.evaluation.evaluate import evaluate as evaluate
    from discrimen.analysis.evaluation.evaluation import Evaluation as Evaluation
    from discrimen.analysis.evaluation.operating_point import OperatingPoint as OperatingPoint
    from discrimen.analysis.inspection.importance import importance as importance
    from discrimen.analysis.monitoring.monitor import monitor as monitor
    from discrimen.analysis.monitoring.monitoring import Monitoring as Monitoring
    from discrimen.analysis.plots.canonical import plot_canonical as plot_canonical
    from discrimen.analysis.plots.curves import (
        plot_decision_curve as plot_decision_curve,
        plot_roc as plot_roc,
    )
    from discrimen.analysis.plots.performance import (
        plot_confusion as plot_confusion,
        plot_reliability as plot_reliability,
    )
    from discrimen.analysis.plots.regions import plot_regions as plot_regions
    from discrimen.analysis.report.from_arrays import report as report
    from discrimen.bayes.calibration import Calibrator as Calibrator, calibrate as calibrate
    from discrimen.bayes.conformal import prediction_sets as prediction_sets
    from discrimen.bayes.decision import Decision as Decision, decide as decide
    from discrimen.bayes.loss import LossTable as LossTable
    from discrimen.bayes.posterior import (
        log_posterior as log_posterior,
        logit as logit,
        posterior as posterior,
        sigmoid as sigmoid,
    )
    from discrimen.bayes.priors import estimate_priors as estimate_priors
    from discrimen.classifier.explanation import Explanation as Explanation
    from discrimen.errors import DiscrimenWarning as DiscrimenWarning, InputError as InputError
    from discrimen.estimators.auto import AutoDiscriminant as AutoDiscriminant
    from discrimen.estimators.lda import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
    from discrimen.estimators.qda import QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis
    from discrimen.estimators.scorecard import Scorecard as Scorecard
    from discrimen.model import Model as Model, load as load
    from discrimen.scorecard.card import Card as Card

__version__ = "0.3.0"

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

__all__ = sorted(name for names in _HOMES.values() for name in names)


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            globals()[name] = value = getattr(_import_module(f"{__name__}.{module}"), name)
            return value
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
