"""Import this to let skl2onnx convert discrimen's estimators, alone or within a pipeline.

Needs the extra ``skl2onnx``. Besides skl2onnx's usual options for a classifier, LDA takes
``{"transform": True}``, for its canonical scores. It gives those by itself wherever it feeds another step.
"""

from discrimen.errors import InputError, listing, require_extra

require_extra("skl2onnx", "skl2onnx")

# ruff: noqa: E402
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from onnx import GraphProto, helper
from skl2onnx import update_registered_converter, update_registered_parser
from skl2onnx._parse import _parse_sklearn_classifier, sklearn_parsers_map
from skl2onnx.common._registration import get_converter, register_converter
from skl2onnx.common.data_types import (
    DictionaryType,
    DoubleTensorType,
    FloatTensorType,
    Int64TensorType,
    SequenceType,
    StringTensorType,
    guess_proto_type,
)
from skl2onnx.common.utils_classifier import get_label_classes
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.utils import get_tags

from discrimen.estimators.auto import AutoDiscriminant
from discrimen.estimators.lda import LinearDiscriminantAnalysis
from discrimen.estimators.qda import QuadraticDiscriminantAnalysis
from discrimen.estimators.scorecard import Scorecard
from discrimen.export.onnx.answer_nodes import Answers
from discrimen.export.onnx.graph import ML_DOMAIN, ML_OPSET, Graph, Tensor, side_by_side
from discrimen.export.onnx.graph_cells import (
    OPSET_FOR_TEXT,
    GraphCells,
    read_columns,
    read_matrix,
    reads_text,
)
from discrimen.model import classifier_of
from discrimen.table.schema import Schema

_LEAST_OPSET = 13
_OPTIONS = {
    "zipmap": [True, False, "columns"],
    "nocl": [True, False],
    "output_class_labels": [False, True],
    # Listed so that a calibrator, which needs decision_function, is refused and not given probabilities.
    "raw_scores": [False],
}
# For each conversion, the ids of the steps whose `transform` is wanted.
_transformers: WeakKeyDictionary[Any, set[int]] = WeakKeyDictionary()


# skl2onnx calls three functions for each estimator: `_parse`, `_set_shapes` and `_convert`.


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    """Declare the outputs: canonical scores alone, or a label and probabilities."""
    options = scope.get_options(model, {"transform": False})
    if options["transform"] or id(model) in _transformers.get(scope, ()):
        takes_doubles = any(isinstance(variable.type, DoubleTensorType) for variable in inputs)
        output_type = DoubleTensorType() if takes_doubles else FloatTensorType()
        operator = scope.declare_local_operator(_alias(type(model)), model)
        operator.inputs = inputs
        operator.outputs.append(scope.declare_local_variable("variable", output_type))
        return operator.outputs
    outputs = _parse_sklearn_classifier(scope, model, inputs, custom_parsers)
    if isinstance(outputs[1].type, SequenceType):
        # ZipMap takes only float32, whatever skl2onnx declares.
        outputs[1].type.element_type = DictionaryType(outputs[0].type, FloatTensorType())
        outputs[1]._parent.inputs[1].type = FloatTensorType()
    return outputs


def _set_shapes(operator: Any) -> None:
    model = operator.raw_operator
    n_rows = operator.inputs[0].get_first_dimension()
    if _is_transform(operator):
        operator.outputs[0].type.shape = [n_rows, len(model.get_feature_names_out())]
        return
    label_type = StringTensorType if _labels(operator).dtype.kind == "U" else Int64TensorType
    operator.outputs[0].set_type(label_type([n_rows]))
    operator.outputs[1].type.shape = [n_rows, len(model.classes_)]


def _convert(scope: Any, operator: Any, container: Any) -> None:
    """Add the estimator's nodes to the container."""
    model = operator.raw_operator
    classifier = classifier_of(model)
    opset = container.target_opset
    least_opset = OPSET_FOR_TEXT if reads_text(classifier.features) else _LEAST_OPSET
    if opset < least_opset:
        raise InputError(f"{type(model).__name__} needs target_opset={least_opset} or more, not {opset}.")
    container.validate_options(operator)

    graph = Graph(scope.get_unique_variable_name("discrimen") + "/", opset)
    cells = _read_cells(graph, model, operator.inputs)
    if _is_transform(operator):
        results = [_canonical_scores(model, cells)]
    else:
        answers = Answers.of(classifier, cells)
        results = [answers.best_class().labels(_labels(operator)), answers.probabilities()]
    element_types = [guess_proto_type(output.type) for output in operator.outputs]
    results[-1] = results[-1].apply("Cast", to=element_types[-1])

    # skl2onnx sorts nodes without regard to what their subgraphs read. So all of ours go in one If, which
    # is always taken, and whose condition puts it after the inputs.
    outer = Graph(scope.get_unique_variable_name("discrimen") + "/", opset)
    sizes = [Tensor(outer, variable.full_name).apply("Size") for variable in operator.inputs]
    always = sum(sizes[1:], sizes[0]) >= 0
    container.initializers.extend(outer.constants.values())
    container.nodes.extend(outer.nodes)
    branches = _as_branches(results, element_types)
    container.add_node("If", always.name, operator.output_full_names, op_version=opset, **branches)
    if ML_DOMAIN in graph.domains:
        container.node_domain_version_pair_sets.add((ML_DOMAIN, ML_OPSET))


def _alias(estimator_class: type) -> str:
    return f"Discrimen{estimator_class.__name__}"


def _is_transform(operator: Any) -> bool:
    return len(operator.outputs) == 1


def _labels(operator: Any) -> Any:
    """The classes as text or int64, which are all that skl2onnx knows."""
    classes = get_label_classes(operator.scope_inst, operator.raw_operator)
    return classes.astype(str if isinstance(classes[0], str) else np.int64)


def _read_cells(graph: Graph, model: Any, variables: list[Any]) -> GraphCells:
    """The inputs are the columns of a data frame, matched by name, or else blocks of an array."""
    features = classifier_of(model).features
    if features.categorical or (features.numeric is not None and len(variables) > 1):
        columns = _match_columns(variables, features)
        _check_dates([columns[name] for name in features.dates], features)
        cells = read_columns([Tensor(graph, columns[name].full_name) for name in features.columns], features)
    else:
        widths = [variable.get_second_dimension() for variable in variables]
        if None not in widths and sum(widths) != features.width:
            raise InputError(
                f"The inputs have {sum(widths)} columns, but {type(model).__name__} was fitted on "
                f"{features.width}. Correct the shapes in initial_types."
            )
        _check_dates(variables, features)
        blocks = [Tensor(graph, variable.full_name).as_floats() for variable in variables]
        cells = read_matrix(side_by_side(blocks), features)
    return cells._replace(allow_missing=get_tags(model).input_tags.allow_nan)


def _match_columns(variables: list[Any], features: Schema) -> dict[str, Any]:
    """The input for each of the model's columns, by name."""
    given = {variable.raw_name: variable for variable in variables if variable.type.shape[1:] == [1]}

    def has_fitting_input(name: str) -> bool:
        is_category = name in features.categorical
        return name in given and isinstance(given[name].type, StringTensorType) == is_category

    lacking = [name for name in features.columns if not has_fitting_input(name)]
    if lacking:
        raise InputError(
            f"There is no fitting input for the column {listing(lacking)}. Give initial_types an input of "
            "shape [None, 1] named after each column, with StringTensorType for the categorical ones."
        )
    return given


def _check_dates(variables: list[Any], features: Schema) -> None:
    """Refuse float32 for the inputs that hold the model's dates."""
    if features.dates and any(isinstance(variable.type, FloatTensorType) for variable in variables):
        raise InputError(
            f"float32 cannot hold the dates of {listing(features.dates)} to the second. "
            "Give them DoubleTensorType in initial_types."
        )


def _canonical_scores(model: Any, cells: GraphCells) -> Tensor:
    features = classifier_of(model).features
    scalings = model.scalings_[features.positions, : len(model.get_feature_names_out())]
    scores = (cells.numbers - features.narrow(model.xbar_)).times(scalings)
    return cells.are_readable().choose(scores, np.nan)


def _as_branches(results: Sequence[Tensor], element_types: Sequence[int]) -> dict[str, GraphProto]:
    """For an If: the whole graph of the results, and a branch that gives empty ones."""
    graph = results[0].graph
    outputs = []
    empty_results = []
    for result, element_type in zip(results, element_types, strict=True):
        outputs.append(helper.make_tensor_value_info(result.name, element_type, None))
        empty = helper.make_tensor("", element_type, [0], [])
        empty_results.append(helper.make_node("Constant", [], [result.name], value=empty))
    constants = list(graph.constants.values())
    return {
        "then_branch": helper.make_graph(graph.nodes, "discrimen", [], outputs, constants),
        "else_branch": helper.make_graph(empty_results, "never", [], outputs),
    }


# skl2onnx takes whatever can classify for a classifier, and does not tell it where it stands. So the parsers
# of pipelines and the like are made to note each LDA that feeds another step.


def _note_transformers(scope: Any, steps: list[Any]) -> None:
    """Only our own LDA is noted, and only `_parse` reads the notes, so no other conversion changes."""
    for _, step, *_ in steps:
        if isinstance(step, Pipeline):
            _note_transformers(scope, step.steps)
        elif isinstance(step, LinearDiscriminantAnalysis):
            _transformers.setdefault(scope, set()).add(id(step))


def _note_when_parsed(container: type, transformers_of: Callable[[Any], list[Any]]) -> None:
    parse = sklearn_parsers_map[container]

    def parse_with_note(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
        _note_transformers(scope, transformers_of(model))
        return parse(scope, model, inputs, custom_parsers=custom_parsers)

    update_registered_parser(container, parse_with_note)


def _note_when_pipeline_is_converted() -> None:
    """Within an ensemble, a pipeline is parsed only as it is converted."""
    convert = get_converter("SklearnPipeline")

    def convert_with_note(scope: Any, operator: Any, container: Any) -> None:
        _note_transformers(scope, operator.raw_operator.steps[:-1])
        convert(scope, operator, container)

    options = convert.get_allowed_options()
    register_converter("SklearnPipeline", convert_with_note, overwrite=True, options=options)


def _register() -> None:
    for estimator in (LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis, AutoDiscriminant, Scorecard):
        options = _OPTIONS | {"transform": [False, True] if hasattr(estimator, "transform") else [False]}
        alias = _alias(estimator)
        update_registered_converter(estimator, alias, _set_shapes, _convert, options=options, parser=_parse)
    _note_when_parsed(Pipeline, lambda pipeline: pipeline.steps[:-1])
    _note_when_parsed(FeatureUnion, lambda union: union.transformer_list)
    _note_when_parsed(ColumnTransformer, lambda columns: columns.transformers_)
    _note_when_pipeline_is_converted()


_register()
