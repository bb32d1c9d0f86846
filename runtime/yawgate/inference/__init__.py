"""The model bundle, its onnxruntime session, the input crop, and pose prediction at given boxes."""
