"""From training tables to a model file. `fit` runs these steps in order.

distortion   estimates how the camera distorts heads; `labeling` uses it for keyframes too
dataset      turns heads into `samples` of `encoder` features or `pixels` (`offsets`, `hu`)
mappings     fits and cross-validates a mapping (`adaptation`, or a new `rbf`) and its `spread`
assembly     builds one ONNX graph (`rbf_onnx`, `classes`)
validation   reports the held-out errors and the drift

`custom` and `converter` export a mapping that a user has fitted with scikit-learn.
"""
