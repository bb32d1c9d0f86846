"""Writes models as ONNX graphs and as C."""
