"""A BERT encoder's weights as an ONNX graph with 8-bit matrices, for the sentence models that come as safetensors.

The graph reads one text at a time, so it needs no padding and no mask. It uses ONNX Runtime's fused operators.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

_FUSED = "com.microsoft"  # The domain of ONNX Runtime's own operators.
_OPSET = 17  # The first with LayerNormalization.
_IR_VERSION = 8  # The one that goes with it.
_MATRIX_LIMIT = 63  # Seven bits, since processors without VNNI would overflow in adding products of eight.
_TABLE_LIMIT = 127
# The middle layer still knows the wording and the tone, which the last has been trained to drop. It costs no time.
_MIDDLE_WEIGHT = 0.7


def is_supported(config: Mapping[str, Any]) -> bool:
    kind = config.get("model_type"), config.get("hidden_act"), config.get("position_embedding_type", "absolute")
    return kind == ("bert", "gelu", "absolute")


def write_graph(weights_file: Path, config: Mapping[str, Any], path: Path) -> None:
    weights = {name.removeprefix("bert."): values for name, values in load_file(weights_file).items()}
    graph = _Graph(weights, config["layer_norm_eps"])
    hidden = graph.embeddings()
    layers = []
    for layer in range(config["num_hidden_layers"]):
        hidden = graph.encoder_layer(hidden, f"encoder.layer.{layer}", config["num_attention_heads"])
        layers.append(hidden)
    output = graph.side_by_side(hidden, layers[(len(layers) - 1) // 2])
    tokens = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
    states = helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, "tokens", 2 * config["hidden_size"]])
    model = helper.make_model(
        helper.make_graph(graph.nodes, "bert", [tokens], [states], graph.constants),
        opset_imports=[helper.make_opsetid("", _OPSET), helper.make_opsetid(_FUSED, 1)],
        ir_version=_IR_VERSION,
    )
    # One file. ONNX Runtime would map a second into memory, and then die if anyone cut it short.
    onnx.save(model, path)


class _Graph:
    """Each method adds nodes, and returns the name of its result."""

    def __init__(self, weights: Mapping[str, np.ndarray], epsilon: float) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._weights = weights
        self._epsilon = epsilon

    def embeddings(self) -> str:
        table, scales = _quantised(self._weight("embeddings.word_embeddings.weight"), _TABLE_LIMIT)
        words = self._node("Cast", self._node("Gather", table, "input_ids"), to=TensorProto.FLOAT)
        words = self._node("Mul", words, self._node("Gather", scales[:, None], "input_ids"))
        first_segment = self._weight("embeddings.token_type_embeddings.weight")[0]
        positions = self._weight("embeddings.position_embeddings.weight") + first_segment
        length = self._node("Shape", "input_ids", start=1)
        summed = self._node("Add", words, self._node("Slice", positions, np.zeros(1, np.int64), length))
        return self._normalised(summed, "embeddings")

    def encoder_layer(self, hidden: str, name: str, heads: int) -> str:
        projections = [self._linear(hidden, f"{name}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = self._node("MultiHeadAttention", *projections, domain=_FUSED, num_heads=heads)
        hidden = self._residual(attended, hidden, f"{name}.attention.output")
        widened = self._node("Gelu", self._linear(hidden, f"{name}.intermediate.dense"), domain=_FUSED)
        return self._residual(widened, hidden, f"{name}.output")

    def side_by_side(self, last: str, middle: str) -> str:
        return self._node("Concat", last, self._node("Mul", middle, np.array([_MIDDLE_WEIGHT], np.float32)), axis=-1)

    def _residual(self, update: str, hidden: str, name: str) -> str:
        return self._normalised(self._node("Add", self._linear(update, f"{name}.dense"), hidden), name)

    def _linear(self, hidden: str, name: str) -> str:
        matrix, scales = _quantised(self._weight(f"{name}.weight"), _MATRIX_LIMIT)
        no_zero_point = ""
        inputs = hidden, matrix.T, scales, no_zero_point, self._weight(f"{name}.bias")
        return self._node("DynamicQuantizeMatMul", *inputs, domain=_FUSED)

    def _normalised(self, hidden: str, name: str) -> str:
        scale, bias = self._weight(f"{name}.LayerNorm.weight"), self._weight(f"{name}.LayerNorm.bias")
        return self._node("LayerNormalization", hidden, scale, bias, epsilon=self._epsilon)

    def _weight(self, name: str) -> np.ndarray:
        return self._weights[name].astype(np.float32, copy=False)

    def _node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        output = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def _constant(self, values: np.ndarray) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.ascontiguousarray(values), name))
        return name


def _quantised(matrix: np.ndarray, limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers within `limit` of zero, and the scale of each row."""
    largest = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
    scales = np.maximum(largest / limit, np.finfo(np.float32).tiny)
    scaled = matrix / scales[:, None]
    return np.rint(scaled, out=scaled).astype(np.int8), scales
