"""The inputs and outputs that `discrimen export` offers."""

import onnx


def test_the_flags_reach_the_graph(run, refusal, model):
    run("export model -o model.onnx --float32 --typicality")
    graph = onnx.load("model.onnx").graph
    kinds = {port.name: port.type.tensor_type.elem_type for port in graph.input}
    assert (kinds["island"], kinds["body_mass_g"]) == (onnx.TensorProto.STRING, onnx.TensorProto.FLOAT)
    assert graph.output[-1].name == "typicality"
    assert "Use --inputs columns" in refusal("export model -o other.onnx --inputs matrix")
