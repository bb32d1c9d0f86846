"""Trains the encoder, the verifier and the proposal network, on a CPU or a CUDA device.

A training step has static shapes and never reads a tensor on the host, so that a GPU can replay it
as one CUDA graph. Tensors are created on torch's default device, which `build` sets.
"""
