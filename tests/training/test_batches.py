"""Test the order, sharding, flipping and importance sampling of the training batches."""

import numpy as np
import pytest
import torch

from in_process import Training, create_noise_dataset
from pixelproof.runtime.distributed import DistributedContext
from pixelproof.training.batches import Batches


def test_each_epoch_has_every_image_once_in_a_new_order(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 33, 4)
    batches = Training(dataset, network="mlp", epochs=2, batch_size=16).create_batches()
    rows = [batches.get_rows(step) for step in range(batches.step_count)]
    assert [len(batch_rows) for batch_rows in rows] == [16, 16, 1, 16, 16, 1]
    first_epoch = np.concatenate(rows[:3]).tolist()
    second_epoch = np.concatenate(rows[3:]).tolist()
    assert first_epoch != second_epoch
    assert sorted(first_epoch) == sorted(second_epoch) == list(range(33))


def test_last_batch_is_padded_for_batch_norm(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 33, 8)
    batches = Training(dataset, network="fast", epochs=1, batch_size=16).create_batches()
    assert batches.get_rows(2)[1:].tolist() == batches.get_rows(0)[:15].tolist()
    assert batches.count_images_before(batches.step_count) == 48


def test_each_image_is_flipped_in_every_other_epoch(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 20, 4)
    batches = Training(dataset, network="mlp", epochs=2, batch_size=20, augment={"flip": True}).create_batches()
    first_epoch, second_epoch = (batches[step][0][batches.get_rows(step).argsort()] for step in range(2))
    assert torch.equal(first_epoch, second_epoch.flip(3))


def test_ranks_are_weighted_by_their_part_of_the_batch(tmp_path):
    training = Training(create_noise_dataset(tmp_path / "data", 21, 4), network="mlp", epochs=1, batch_size=5)
    weights = np.zeros((2, 5))
    for rank in range(2):
        world = DistributedContext(torch.device("cpu"), rank, 2)
        batches = Batches(training.data.train, training.run, world, training.network)
        for step in range(5):
            images, _ = batches[step]
            assert len(images) > 0
            weights[rank, step] = batches.rank_weight
    assert weights.tolist() == [[1.2, 1.2, 1.2, 1.2, 2], [0.8, 0.8, 0.8, 0.8, 0]]


def test_importance_sampling_prefers_unseen_and_then_hard_images(tmp_path):
    dataset = create_noise_dataset(tmp_path / "data", 1000, 4)
    batches = Training(dataset, network="mlp", epochs=8, batch_size=100, skip_easy=0.3).create_batches()
    counts = np.zeros((8, 1000), int)  # The axes are the epoch and the row.
    for step in range(batches.step_count):
        _, labels = batches[step]
        rows = batches.get_rows(step)
        np.add.at(counts[step // 7], rows, 1)
        # The probability of the correct class increases with the row index.
        batches.record_scores(step, torch.eye(10)[labels] * torch.tensor(rows)[:, None] / 200, labels)

    assert counts.max() == 1
    assert set(counts.sum(1)) == {700}
    assert batches.count_images_before(batches.step_count) == 5600
    assert counts[0, :500].mean() == pytest.approx(0.7, abs=0.05)
    assert counts[:2].sum(0).all()
    assert counts[2:, :300].all()
    assert 0.1 < counts[2:, 850:].mean() < 0.35


def test_reducing_scores_over_ranks_is_not_reported_as_unsupported_arithmetic(tmp_path, monkeypatch):
    training = Training(create_noise_dataset(tmp_path / "data", 40, 4), network="mlp", epochs=2, skip_easy=0.2)
    # Like the implementation for several ranks, this one passes the values through a tensor.
    monkeypatch.setattr(DistributedContext, "all_reduce", lambda _, values: torch.tensor(np.array(values)).numpy())
    training.fit()
    assert training.session.list_machine_dependencies() == []
