"""The runtime around the training loop: arithmetic mode, ranks, threads, seeds, progress bar and checkpoints."""

import hashlib
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pixelproof.arithmetic import selftest
from pixelproof.arithmetic.mode import Exact
from pixelproof.arithmetic.rounding import has_bfloat16
from pixelproof.arithmetic.shortcut import with_shortcut
from pixelproof.arithmetic.unwatched import unwatched
from pixelproof.core import paths
from pixelproof.core.progress import create_progress_bar
from pixelproof.core.stage import Stage
from pixelproof.errors import translate_memory_errors
from pixelproof.formats.dataset import Dataset
from pixelproof.runtime.checkpoints import CheckpointStore, ModuleState
from pixelproof.runtime.devices import configure_device, describe_environment
from pixelproof.runtime.distributed import DistributedContext
from pixelproof.runtime.seeds import seed_generators
from pixelproof.runtime.thread_tuner import ThreadCountTuner
from pixelproof.training.batches import Batches
from pixelproof.training.settings import Run
from pixelproof.training.torchrun import TorchrunVariables

INPUT_CHECK_INTERVAL_SECONDS = 2


class Session:
    """The runtime state of one run in one process.

    `check_inputs` is called periodically during training. It raises an exception if the stage's inputs have changed.
    """

    def __init__(
        self,
        run: Run,
        world: DistributedContext,
        checkpoints: CheckpointStore,
        class_count: int,
        check_inputs: Callable[[], None] = lambda: None,
    ) -> None:
        self.run = run
        self.world = world
        self.checkpoints = checkpoints
        self.check_inputs = check_inputs
        self.exact_mode = Exact(class_count=class_count) if run.arithmetic == "exact" else None
        self._registered_components: dict[str, Any] = {}
        self._pending_metrics: dict[str, float] = {}
        if self.exact_mode and not selftest.passes(world.device):
            self.exact_mode.uncovered.add("kernels that fail the self-test")
        if self.exact_mode and world.size > 1:
            self.exact_mode.uncovered.add("DistributedDataParallel")

    @contextmanager
    def use_arithmetic(self) -> Iterator[None]:
        """Run the block in the run's arithmetic, exact or native."""
        if not self.exact_mode:
            yield
            return
        # NumPy's floating-point warnings are redundant, because a NaN loss is reported as divergence.
        with self.exact_mode, np.errstate(all="ignore"):
            yield

    def create_forward(self, network: nn.Module, batches: Batches) -> Callable[[Tensor], Tensor]:
        """Return a function from images to logits that calls `network`.

        Depending on the run, it averages gradients over the ranks, uses mixed precision, or uses a fused implementation
        that is verified to give the same bytes as `network`.
        """
        if self.world.size > 1:
            forward = unwatched(self.world.wrap_network)(network, lambda: batches.rank_weight)
        elif self.exact_mode:
            forward = with_shortcut(network, self.exact_mode.classifier_width)
        else:
            forward = network
        if self.exact_mode or not (self.run.mixed_precision and has_bfloat16(self.world.device)):
            return forward

        def forward_in_bfloat16(images: Tensor) -> Tensor:
            with torch.autocast(self.world.device.type, torch.bfloat16):
                return forward(images).to(images.dtype)

        return forward_in_bfloat16

    def register_for_checkpointing(self, **components: Any) -> None:
        """Save and restore `components` in addition to those that are passed to `steps`. Call this before `steps`."""
        self._registered_components |= components

    def steps(self, step_count: int, **components: Any) -> Iterator[int]:
        """Restore the checkpoint, if there is one, and yield the remaining steps of `range(step_count)`.

        The random generators are seeded before each step. A checkpoint is saved after a step when one is due. It holds
        the state of `components`, each of which must have `state_dict` and `load_state_dict`.
        """
        components = {
            name: ModuleState(component) if isinstance(component, nn.Module) else component
            for name, component in (self._registered_components | components).items()
        }
        start_step = self._load_checkpoint(components)
        is_main_rank = self.world.rank == 0
        thread_tuner = ThreadCountTuner(torch.get_num_threads()) if self.exact_mode and self.world.size == 1 else None
        next_input_check = time.monotonic() + INPUT_CHECK_INTERVAL_SECONDS
        with create_progress_bar("training", step_count, "step", initial=start_step, disable=not is_main_rank) as bar:
            for step in range(start_step, step_count):
                seed_generators(self.run.seed, step, self.world.rank, device=self.world.device)
                yield step
                is_checkpoint_due = self.checkpoints.is_due(step + 1)
                if is_main_rank and (is_checkpoint_due or time.monotonic() > next_input_check):
                    self.check_inputs()  # This precedes the save, so that no checkpoint includes steps on changed data.
                    next_input_check = time.monotonic() + INPUT_CHECK_INTERVAL_SECONDS
                    if is_checkpoint_due:
                        self._save_checkpoint(step + 1, components)
                if thread_tuner:
                    thread_tuner.record_step()
                if self._pending_metrics:
                    bar.set_postfix(self._pending_metrics, refresh=False)
                    self._pending_metrics = {}
                bar.update()

    def show_metrics(self, metrics: dict[str, float]) -> None:
        """Display `metrics` in the progress bar at the end of the current step."""
        self._pending_metrics = metrics

    def list_machine_dependencies(self) -> list[str]:
        """Return the reasons why the result is machine-dependent. The list is empty for a portable run."""
        return sorted(self.exact_mode.uncovered) if self.exact_mode else ["native arithmetic"]

    @unwatched
    def _load_checkpoint(self, components: dict[str, Any]) -> int:
        """Restore `components` on all ranks from the checkpoint of rank 0, and return the number of completed steps."""
        completed_steps, state = self.world.broadcast(self.checkpoints.load() if self.world.rank == 0 else (0, {}))
        if completed_steps:
            for name, component in components.items():
                component.load_state_dict(state["components"][name])
            if self.exact_mode:
                self.exact_mode.uncovered.update(state["machine_dependencies"])
        return completed_steps

    @unwatched
    def _save_checkpoint(self, completed_steps: int, components: dict[str, Any]) -> None:
        states = {name: component.state_dict() for name, component in components.items()}
        self.checkpoints.save(
            completed_steps, {"components": states, "machine_dependencies": self.list_machine_dependencies()}
        )


@contextmanager
def open_session(
    stage: Stage, run_name: str, run: Run, dataset: Dataset, torchrun: TorchrunVariables
) -> Iterator[Session]:
    """Configure the device, join the process group, and yield the run's session.

    If the block succeeds, the outputs that it wrote are published, and only then is the checkpoint deleted.
    """
    is_exact = run.arithmetic == "exact"
    device = configure_device(run.device, run.threads, is_exact=is_exact, index=torchrun.local_rank)
    world = DistributedContext(device, torchrun.rank, run.processes)
    if world.size > 1:
        torch.set_num_threads(run.threads)
    # All ranks must have the same `input_digest`. Resuming from a checkpoint also requires the same environment.
    input_digest = _compute_digest(run.model_dump_json(), dataset.metadata.digest, sorted(stage.code.items()))
    fingerprint = _compute_digest(input_digest, describe_environment(device))
    checkpoints = CheckpointStore(paths.checkpoint(run_name), fingerprint, **run.checkpoint.model_dump())
    memory_remedy = f"Lower runs.{run_name}.batch_size in params.yaml, or the size of the network or the images."
    with (
        translate_memory_errors(memory_remedy),
        stage.publishing() if world.rank == 0 else nullcontext(),
        world.join_process_group(input_digest),
    ):
        yield Session(run, world, checkpoints, len(dataset.metadata.classes), stage.check_inputs)
    if world.rank == 0:
        checkpoints.discard()


def _compute_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()
