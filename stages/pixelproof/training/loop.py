"""The training loop that every run shares."""

from torch import nn

from pixelproof.training.batches import Batches
from pixelproof.training.best_weights import BestWeights
from pixelproof.training.divergence import check_weights
from pixelproof.training.loss import Loss
from pixelproof.training.metrics_logger import MetricsLogger
from pixelproof.training.optimizers import make_optimizer
from pixelproof.training.schedule import Schedule
from pixelproof.training.session import Session
from pixelproof.training.settings import Run
from pixelproof.training.subsets import Subsets


def fit(network: nn.Module, run: Run, data: Subsets, session: Session) -> MetricsLogger:
    """Train `network` in place, and return the logger that holds its learning curve."""
    batches = Batches(data.train, run, session.world, network)
    criterion = Loss(run, data)
    optimizer = make_optimizer(network, run)
    schedule = Schedule(optimizer, run.schedule, batches.step_count)
    curve = MetricsLogger(network, run, data, batches, session)
    best_weights = BestWeights(network, is_enabled=run.keep == "best")
    session.register_for_checkpointing(best_weights=best_weights)
    forward = session.create_forward(network.train(), batches)

    # The session resumes from a checkpoint, and saves the `state_dict` of each keyword argument.
    for step in session.steps(batches.step_count, network=network, optimizer=optimizer, curve=curve, batches=batches):
        images, labels = batches[step]
        schedule.set_learning_rates(step)

        logits = forward(images)
        loss = criterion(logits, labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

        batches.record_scores(step, logits, labels)
        curve.record_step(step, loss, logits, labels)
        best_weights.update(curve.get_validation_accuracy(step))

    best_weights.restore()
    check_weights(network, batches.step_count)
    return curve
