"""Train one run, resuming from its checkpoint if it was interrupted.  Usage: python stages/train.py RUN"""

import os
import sys
import time

from pixelproof.core import paths
from pixelproof.core.stage import Stage, run_stage
from pixelproof.formats.dataset import Dataset
from pixelproof.runtime.torch_import import import_torch
from pixelproof.training.settings import Run
from pixelproof.training.torchrun import TorchrunVariables, should_launch_workers


def train_run(stage: Stage, run_name: str) -> None:
    """Train the network of `run_name`, and write the model and its logs under models/<run_name>/."""
    key = f"runs.{run_name}"
    run = stage.settings(key, Run)
    for other_name in stage.params.list_names("runs"):  # A typo in any run is reported before this one trains.
        stage.params.parse_settings(f"runs.{other_name}", Run)
    stage.params.get_raw(f"datasets.{run.dataset}")  # This raises InputError if the data set is not defined.
    stage.input(paths.digest(run.dataset))  # DVC tracks the digest instead of the tensors, as it omits the test labels.
    dataset = Dataset(stage.input(paths.tensors(run.dataset)))

    # These imports are late because OpenMP reads its settings when torch loads, and so that the checks above are fast.
    import_torch()
    from pixelproof.runtime.distributed import launch_processes
    from pixelproof.training import run_setup
    from pixelproof.training.loop import fit
    from pixelproof.training.probing import train_probe
    from pixelproof.training.saving import save_run
    from pixelproof.training.session import open_session
    from pixelproof.training.subsets import choose_subsets

    run = run_setup.resolve_run_settings(run, dataset.metadata, key)
    dataset = run_setup.apply_network_preprocessing(dataset, run, key)
    start_time = time.perf_counter()
    if run.is_probe:
        train_probe(stage, run_name, run, dataset)
        print(f"{run_name}: trained in {time.perf_counter() - start_time:.2f} s on cpu")
        return
    torchrun = TorchrunVariables.from_environment(os.environ)
    if should_launch_workers(run_name, run, torchrun):
        launch_processes(run.processes, run.threads, sys.argv)
        return
    with open_session(stage, run_name, run, dataset, torchrun) as session:
        data = choose_subsets(dataset, run)
        with session.use_arithmetic():
            network = run_setup.create_network(run, dataset.metadata, key)
            run_setup.initialize_network(network, run, data.train)
            curve = fit(network.to(session.world.device), run, data, session)
        save_run(stage, run_name, network, curve, dataset.metadata, session)
    if session.world.rank == 0:
        print(f"{run_name}: trained in {time.perf_counter() - start_time:.2f} s on {session.world.device.type}")


if __name__ == "__main__":
    run_stage(train_run)
