from .analysis.classical.statistics import Statistics as Statistics, statistics as statistics
from .analysis.classical.stepwise import Stepwise as Stepwise, stepwise as stepwise
from .analysis.evaluation.comparing import compare as compare
from .analysis.evaluation.comparison import Comparison as Comparison
from .analysis.evaluation.cross_validation import (
    CrossValidation as CrossValidation,
    cross_validate as cross_validate,
)
from .analysis.evaluation.evaluating import evaluate as evaluate
from .analysis.evaluation.evaluation import Evaluation as Evaluation
from .analysis.evaluation.operating_point import OperatingPoint as OperatingPoint
from .analysis.importance import importance as importance
from .analysis.monitoring.monitoring import Monitoring as Monitoring
from .analysis.monitoring.watching import monitor as monitor
from .analysis.plots.curves import (
    plot_decision_curve as plot_decision_curve,
    plot_precision_recall as plot_precision_recall,
    plot_roc as plot_roc,
)
from .analysis.plots.performance import plot_confusion as plot_confusion, plot_reliability as plot_reliability
from .analysis.plots.projections import plot_canonical as plot_canonical
from .analysis.plots.regions import plot_regions as plot_regions
from .analysis.report.reporting import report as report
from .bayes.calibration import Calibrator as Calibrator, calibrate as calibrate
from .bayes.conformal import prediction_sets as prediction_sets
from .bayes.decision import Decision as Decision, decide as decide
from .bayes.loss import LossTable as LossTable
from .bayes.posterior import (
    log_posterior as log_posterior,
    logit as logit,
    posterior as posterior,
    sigmoid as sigmoid,
)
from .bayes.priors import estimate_priors as estimate_priors
from .classifier.explanation import Explanation as Explanation
from .errors import DiscrimenWarning as DiscrimenWarning, InputError as InputError
from .estimators.auto import AutoDiscriminant as AutoDiscriminant
from .estimators.lda import LinearDiscriminantAnalysis as LinearDiscriminantAnalysis
from .estimators.qda import QuadraticDiscriminantAnalysis as QuadraticDiscriminantAnalysis
from .estimators.scorecard import Scorecard as Scorecard
from .model import Model as Model, load as load
from .scorecard.card import Card as Card

__version__: str
from .analysis.decoding.decode import decode as decode
from .analysis.decoding.slice_scores import Decoding as Decoding
from .analysis.plots.decoding import plot_decoding as plot_decoding
