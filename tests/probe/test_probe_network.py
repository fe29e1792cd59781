"""A probe's head on arrays and on tensors, and its form in the model file."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from sklearn.preprocessing import normalize

from pixelproof.formats.backbone import FrozenBackbone
from pixelproof.formats.model import LayerSummary, ModelMetadata, save_model
from pixelproof.formats.preprocessing import Preprocessing
from pixelproof.networks import probe
from pixelproof.prediction import Classifier
from pixelproof.probe.fitting import fit_head
from pixelproof.probe.network import HeadState
from pixelproof.training.saving import extract_weights
from projects import REPOSITORY, generate_scene
from synthetic_features import CLUSTER_CLASS_COUNT, CLUSTER_FEATURE_COUNT, TINY_BACKBONE_NAME, generate_clusters


@pytest.fixture(scope="module")
def head():
    features, labels = generate_clusters(100)
    groups = np.arange(100, dtype=np.uint64)
    return fit_head(features, labels, groups, CLUSTER_CLASS_COUNT, seed=1, is_balanced=False).head


def test_head_computes_the_same_outputs_on_tensors_and_on_arrays(head):
    state = HeadState(CLUSTER_FEATURE_COUNT, CLUSTER_CLASS_COUNT)
    state.load_head(head)
    features, _ = generate_clusters(200, seed=1)
    expected = head.compute_outputs(features)
    actual = state.get_tensor_head().compute_outputs(torch.from_numpy(features))
    assert actual.logits.numpy(force=True) == pytest.approx(expected.logits, abs=1e-4)
    assert actual.distances.numpy() == pytest.approx(expected.distances, abs=1e-5)
    assert actual.is_familiar.tolist() == expected.is_familiar.tolist()
    assert set(expected.is_familiar.tolist()) == {False, True}


def test_head_logits_do_not_depend_on_the_batch(head):
    features, _ = generate_clusters(200, seed=1)
    individual_logits = np.concatenate([head.compute_logits(row[None]) for row in features])
    assert np.array_equal(individual_logits, head.compute_logits(features))


def test_head_state_has_the_keys_of_stored_models():
    expected_keys = {"mean", "spread", "weight", "bias", "memory", "limit", "neighbor_count"}
    assert set(HeadState(feature_count=3, class_count=2).state_dict()) == expected_keys


def test_evaluation_module_imports_neither_torch_nor_scipy():
    script = "import sys, pixelproof.scoring.evaluation; assert not {'torch', 'scipy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", script], cwd=REPOSITORY / "stages", check=True)


@pytest.mark.parametrize(
    "name, feature_mode", [("deit_tiny_distilled_patch16_224", "pooled"), (TINY_BACKBONE_NAME, "auto")]
)
def test_probe_of_version_0_2_0_keeps_its_features_and_five_neighbors(tmp_path, name, feature_mode):
    backbone = FrozenBackbone(name=name, features=feature_mode, revision="main")
    network = probe.build((3, 112, 112), 2, backbone)
    random_features = np.random.default_rng(0).normal(size=(30, network.extractor.feature_count))
    references = normalize(random_features).astype(np.float16)
    weights = extract_weights(network) | {"head.memory": references}
    del weights["head.neighbor_count"]
    metadata = ModelMetadata(
        network="probe",
        architecture=backbone.model_dump(exclude={"features"}),
        classes=["a", "b"],
        preparation=Preprocessing(shape=(3, 112, 112), fit="pad", mean=(0, 0, 0), std=(1, 1, 1)),
        dataset_digest="",
        recipe={"seed": 1},
        layers=[LayerSummary(kind=f"{type(network.extractor.body).__name__}, frozen", output=[], parameters=0)],
        parameters=0,
        training_flops=0,
    )
    save_model(tmp_path / "model", weights, metadata)
    (prediction,) = Classifier(tmp_path / "model").predict(generate_scene(0, 112))
    (unit_features,) = normalize(list(network.extractor.extract_features([prediction.pixels])))
    similarities = unit_features @ references.T
    assert prediction.distance == pytest.approx(1 - np.sort(similarities)[-5:].mean(), abs=1e-3)
