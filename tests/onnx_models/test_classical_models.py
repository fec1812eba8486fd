"""scikit-learn's and XGBoost's models, as their converters write them, against ONNX Runtime."""

import numpy as np
import onnx
import onnxmltools
import onnxruntime
import pytest
import skl2onnx
import xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn import ensemble, impute, linear_model, naive_bayes, preprocessing, svm, tree
from sklearn.pipeline import make_pipeline

import armnn
from armnn_adapters.onnxruntime import InferenceSession
from support.onnx_builder import OnnxGraph, assert_close, run_oracle, run_ours

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")

X = (3 * np.random.default_rng(0).standard_normal((300, 6))).round().astype(np.float32)
NUMBER = X[:, 0] * X[:, 1] + X[:, 2] + 0.1
TARGETS = {"two": 3 + 4 * (NUMBER > 0), "four": np.digitize(NUMBER, [-5, 0, 5]), "real": NUMBER}
FEW = {"n_estimators": 7, "random_state": 0}
CLASSIFIERS = {
    "logistic": lambda: make_pipeline(
        preprocessing.StandardScaler(), linear_model.LogisticRegression()
    ),
    "linear SVM": svm.LinearSVC,
    "ridge": linear_model.RidgeClassifier,
    "tree": lambda: tree.DecisionTreeClassifier(random_state=0),
    "forest": lambda: ensemble.RandomForestClassifier(**FEW),
    "boosting": lambda: ensemble.GradientBoostingClassifier(**FEW),
    "Bayes": naive_bayes.GaussianNB,
    "SVM": svm.SVC,
    "SVM with odds": lambda: svm.SVC(kernel="poly", probability=True, random_state=0),
    "XGBoost": lambda: xgboost.XGBClassifier(n_jobs=1, **FEW),
}
OTHERS = {
    "linear": linear_model.LinearRegression,
    "forest": lambda: ensemble.ExtraTreesRegressor(**FEW),
    "boosting": lambda: ensemble.GradientBoostingRegressor(**FEW),
    "SVM": lambda: svm.SVR(kernel="sigmoid"),
    "outliers": svm.OneClassSVM,
    "XGBoost": lambda: xgboost.XGBRegressor(n_jobs=1, **FEW),
    "imputer": impute.SimpleImputer,
    "robust scaler": preprocessing.RobustScaler,
    "normalizer": lambda: preprocessing.Normalizer("l1"),
    "binarizer": preprocessing.Binarizer,
    "one hot": lambda: preprocessing.OneHotEncoder(handle_unknown="ignore"),
}


def converted(estimator, target):
    y = TARGETS[target]
    if isinstance(estimator, xgboost.XGBModel):
        estimator.fit(with_gaps(X), y if target == "real" else np.unique_inverse(y)[1])
        types = [("X", FloatTensorType([None, 6]))]
        return onnxmltools.convert_xgboost(estimator, initial_types=types).SerializeToString()
    return skl2onnx.to_onnx(estimator.fit(X, y), X[:1]).SerializeToString()


def with_gaps(x):
    return np.where(np.random.default_rng(1).random(x.shape) < 0.1, np.nan, x)


def as_matrix(result):
    if isinstance(result, list):
        return np.float32([[*row, *row.values()] for row in result])
    return result


def check(name, model):
    ours, theirs = InferenceSession(model), onnxruntime.InferenceSession(model)
    assert [port.type for port in ours.get_outputs()] == [p.type for p in theirs.get_outputs()]
    x = X[::-1] + np.float32([0, 0.5, 0, 0, 1, 0])  # Some lie exactly on a tree's threshold.
    for rows in (x[:1], with_gaps(x) if name in ("XGBoost", "imputer") else x):
        results = [list(map(as_matrix, each.run(None, {"X": rows}))) for each in (ours, theirs)]
        assert_close(*results)


@pytest.fixture(autouse=True)
def on_the_reference(monkeypatch):
    monkeypatch.setenv("ARMNN_BACKENDS", "CpuRef")


@pytest.mark.parametrize("target", ["two", "four"])
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifier(name, target):
    check(name, converted(CLASSIFIERS[name](), target))


@pytest.mark.parametrize("name", OTHERS)
def test_regressor_or_transformer(name):
    check(name, converted(OTHERS[name](), "real"))


def test_a_forest_runs_on_cpuacc_and_a_zip_map_gives_a_matrix():
    forest = CLASSIFIERS["forest"]()
    with armnn.load(converted(forest, "four"), ["CpuAcc", "CpuRef"]) as session:
        labels, odds = session.run(X).values()
        assert {entry.backend for entry in session.placement if entry.op == "Forest"} == {"CpuAcc"}
    np.testing.assert_allclose(odds, forest.predict_proba(X), atol=1e-6)
    assert labels.tolist() == forest.predict(X).tolist()


def stump(g, **changes):
    """Its nodes are listed with a child before its parent."""
    attributes = {
        "nodes_treeids": [0] * 7,
        "nodes_nodeids": [0, 5, 1, 2, 3, 4, 6],
        "nodes_featureids": [0, 1, 0, 0, 0, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "BRANCH_LEQ", "BRANCH_GT", *["LEAF"] * 4],
        "nodes_values": [1.0, 0.0, -1.0, 0.0, 0.0, 0.0, 0.0],
        "nodes_truenodeids": [1, 2, 5, 0, 0, 0, 0],
        "nodes_falsenodeids": [6, 3, 4, 0, 0, 0, 0],
        "target_treeids": [0] * 4,
        "target_nodeids": [2, 3, 4, 6],
        "target_ids": [0, 1, 1, 0],
        "target_weights": [-1.0, 2.0, 3.0, 4.0],
        "n_targets": 2,
    }
    values = [-np.inf, -1, 0, 1, 2, np.inf, np.nan]
    x = g.feed(np.float32([(a, b) for a in values for b in values]))
    return g.model(g.TreeEnsembleRegressor(x, domain="ai.onnx.ml", **attributes | changes))


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize(("tracks", "aggregate"), [(0, "MIN"), (1, "MAX"), (0, "AVERAGE")])
def test_each_kind_of_branch(mode, tracks, aggregate):
    g = OnnxGraph()
    model = stump(
        g,
        nodes_modes=["BRANCH_LEQ", f"BRANCH_{mode}", "BRANCH_GT", *["LEAF"] * 4],
        nodes_missing_value_tracks_true=[tracks] * 7,
        aggregate_function=aggregate,
    )
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [1, 1, 5, 0, 0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [9, 2, 5, 0, 0, 0, 0]}, "a node that it does not have"),
        ({"nodes_featureids": [0, 2, 0, 0, 0, 0, 0]}, "rows of 3 features"),
        ({"target_ids": [0, 1, 2, 0]}, "none of the 2 targets"),
    ],
)
def test_a_broken_tree_is_refused(change, message):
    with pytest.raises(armnn.ModelFormatError, match=message):
        armnn.load(stump(OnnxGraph(), **change).SerializeToString(), ["CpuRef"])


@pytest.mark.parametrize("transform", ["SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"])
def test_each_post_transform(transform):
    g = OnnxGraph()
    weights = [0.1, 0.4, 0.9, 0.5]
    model = stump(g, post_transform=transform, target_weights=weights)
    (ours,), (theirs,) = run_ours(model, g.feeds)[0], run_oracle(model, g.feeds)
    np.testing.assert_allclose(ours, theirs, atol=1e-4)


def test_encoders():
    g, ml = OnnxGraph(), {"domain": "ai.onnx.ml"}
    x = g.feed(np.float32([[3, np.nan, 8], [-1, 0.5, 3]]))
    keys = {"keys_floats": [8.0, np.nan, 3.0, -1.0], "values_int64s": [1, 2, 3, 4]}
    codes = g.LabelEncoder(x, default_int64=9, **keys, **ml)
    joined = g.FeatureVectorizer(codes, codes, inputdimensions=[2, 4], **ml)
    model = g.model(
        codes, joined, g.OneHotEncoder(codes, cats_int64s=[9, 4, 3, 2, 1], zeros=0, **ml)
    )
    model.opset_import[1].version = 4
    assert_close(run_ours(model, g.feeds)[0], run_oracle(model, g.feeds))


def test_string_labels_are_refused_by_name():
    fitted = linear_model.LogisticRegression().fit(X, np.where(NUMBER > 0, "cat", "dog"))
    model = skl2onnx.to_onnx(fitted, X[:1])
    with pytest.raises(armnn.UnsupportedError, match="string"):
        armnn.load(onnx.ModelProto.SerializeToString(model), ["CpuRef"])
