"""The numeric operators of `ai.onnx.ml`, which scikit-learn, XGBoost and LightGBM convert to."""

from armnn_onnx._operators.ml import features, linear, svm, trees  # noqa: F401
