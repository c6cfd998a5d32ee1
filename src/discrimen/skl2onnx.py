"""Import this to let skl2onnx convert the three estimators, alone or within a pipeline.

Needs the extra ``skl2onnx``. Besides skl2onnx's usual options for a classifier, LDA takes
``{"transform": True}``, for its canonical scores. It gives those by itself wherever it feeds another step.
"""

from discrimen.errors import InputError, listing, require_extra

require_extra("skl2onnx", "skl2onnx")

# ruff: noqa: E402
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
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

from discrimen.estimators.auto import AutoDiscriminant
from discrimen.estimators.lda import LinearDiscriminantAnalysis
from discrimen.estimators.qda import QuadraticDiscriminantAnalysis
from discrimen.estimators.scorecard import Scorecard
from discrimen.export.onnx.answers import Answers
from discrimen.export.onnx.cells import GraphCells, read_columns, read_matrix
from discrimen.export.onnx.control import as_branches
from discrimen.export.onnx.graph import OPSETS, Graph, Tensor, side_by_side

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


def _alias(kind: type) -> str:
    return f"Discrimen{kind.__name__}"


def _parse(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
    """Declare the outputs."""
    options = scope.get_options(model, {"transform": False})
    if options["transform"] or id(model) in _transformers.get(scope, ()):
        operator = scope.declare_local_operator(_alias(type(model)), model)
        operator.inputs = inputs
        operator.outputs.append(scope.declare_local_variable("variable", _number_type(inputs)()))
        return operator.outputs
    outputs = _parse_sklearn_classifier(scope, model, inputs, custom_parsers)
    if isinstance(outputs[1].type, SequenceType):
        # ZipMap takes only float32, whatever skl2onnx declares.
        outputs[1].type.element_type = DictionaryType(outputs[0].type, FloatTensorType())
        outputs[1]._parent.inputs[1].type = FloatTensorType()
    return outputs


def _number_type(inputs: list[Any]) -> Any:
    doubles = any(isinstance(variable.type, DoubleTensorType) for variable in inputs)
    return DoubleTensorType if doubles else FloatTensorType


def _set_shapes(operator: Any) -> None:
    model, n_rows = operator.raw_operator, operator.inputs[0].get_first_dimension()
    if len(operator.outputs) == 1:
        operator.outputs[0].type.shape = [n_rows, model._n_features_out]
        return
    label_type = StringTensorType if _labels(operator).dtype.kind == "U" else Int64TensorType
    operator.outputs[0].set_type(label_type([n_rows]))
    operator.outputs[1].type.shape = [n_rows, len(model.classes_)]


def _labels(operator: Any) -> Any:
    """Text or int64, which are all that skl2onnx knows."""
    classes = get_label_classes(operator.scope_inst, operator.raw_operator)
    return classes.astype(str if isinstance(classes[0], str) else np.int64)


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, opset = operator.raw_operator, container.target_opset
    if opset < _LEAST_OPSET:
        raise InputError(f"{type(model).__name__} needs target_opset={_LEAST_OPSET} or more, not {opset}.")
    container.validate_options(operator)
    graph = Graph(scope.get_unique_variable_name("discrimen") + "/", opset)
    cells = _read(graph, model, operator.inputs)
    if len(operator.outputs) == 1:
        results = [_canonical_scores(model, cells)]
    else:
        answers = Answers.of(model._classifier, cells)
        results = [answers.label(_labels(operator)), answers.probabilities()]
    kinds = [guess_proto_type(output.type) for output in operator.outputs]
    results[-1] = results[-1].apply("Cast", to=kinds[-1])

    # skl2onnx sorts nodes without regard to what their subgraphs read. So all of ours go in one If, which
    # is always taken, and whose condition puts it after the inputs.
    gate = Graph(scope.get_unique_variable_name("discrimen") + "/", opset)
    sizes = [Tensor(gate, variable.full_name).apply("Size") for variable in operator.inputs]
    always = sum(sizes[1:], sizes[0]) >= 0
    container.initializers.extend(gate.constants.values())
    container.nodes.extend(gate.nodes)
    outputs = operator.output_full_names
    container.add_node("If", always.name, outputs, op_version=opset, **as_branches(results, kinds))
    container.node_domain_version_pair_sets |= {(d, OPSETS[d]) for d in graph.domains if d}


def _read(graph: Graph, model: Any, variables: list[Any]) -> GraphCells:
    """Inputs are the columns of a data frame, matched by name, or else blocks of an array."""
    features = model._classifier.features
    if features.categorical or (features.numeric is not None and len(variables) > 1):
        given = {v.raw_name: v for v in variables if v.type.shape[1:] == [1]}
        names = features.columns
        faulty = [
            name
            for name in names
            if name not in given
            or isinstance(given[name].type, StringTensorType) != (name not in features.names)
        ]
        if faulty:
            raise InputError(
                f"There is no fitting input for the column {listing(faulty)}. Give initial_types an input of "
                "shape [None, 1] named after each column, with StringTensorType for the categorical ones."
            )
        columns = [Tensor(graph, given[name].full_name) for name in names]
        return read_columns(columns, features)._replace(may_be_empty=model._allow_missing)
    widths = [variable.get_second_dimension() for variable in variables]
    if None not in widths and sum(widths) != features.width:
        raise InputError(
            f"The inputs have {sum(widths)} columns, but {type(model).__name__} was fitted on "
            f"{features.width}. Correct the shapes in initial_types."
        )
    blocks = [Tensor(graph, variable.full_name).as_floats() for variable in variables]
    return read_matrix(side_by_side(blocks), features, model._allow_missing)


def _canonical_scores(model: Any, cells: GraphCells) -> Tensor:
    features = model._classifier.features
    scalings = model.scalings_[features.positions, : model._n_features_out]
    scores = (cells.numbers - features.narrow(model.xbar_)).times(scalings)
    return cells.are_readable().choose(scores, np.nan)


def _note_transformers(scope: Any, steps: list[Any]) -> None:
    """Only our own LDA is noted, and only `_parse` reads the notes, so no other conversion changes."""
    for _, step, *_ in steps:
        if isinstance(step, Pipeline):
            _note_transformers(scope, step.steps)
        elif isinstance(step, LinearDiscriminantAnalysis):
            _transformers.setdefault(scope, set()).add(id(step))


def _watch(container: type, transformers_of: Callable[[Any], list[Any]]) -> None:
    """skl2onnx takes whatever can classify for a classifier, and does not tell it where it stands."""
    parse = sklearn_parsers_map[container]

    def parse_with_note(scope: Any, model: Any, inputs: list[Any], custom_parsers: Any = None) -> Any:
        _note_transformers(scope, transformers_of(model))
        return parse(scope, model, inputs, custom_parsers=custom_parsers)

    update_registered_parser(container, parse_with_note)


def _convert_pipeline(scope: Any, operator: Any, container: Any) -> None:
    """Within an ensemble, a pipeline is parsed only as it is converted."""
    _note_transformers(scope, operator.raw_operator.steps[:-1])
    _own_pipeline_converter(scope, operator, container)


for _kind in (LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis, AutoDiscriminant, Scorecard):
    _options = _OPTIONS | {"transform": [False, True] if hasattr(_kind, "transform") else [False]}
    update_registered_converter(_kind, _alias(_kind), _set_shapes, _convert, options=_options, parser=_parse)

_watch(Pipeline, lambda pipeline: pipeline.steps[:-1])
_watch(FeatureUnion, lambda union: union.transformer_list)
_watch(ColumnTransformer, lambda columns: columns.transformers_)
_own_pipeline_converter = get_converter("SklearnPipeline")
register_converter(
    "SklearnPipeline",
    _convert_pipeline,
    overwrite=True,
    options=_own_pipeline_converter.get_allowed_options(),
)
