"""The project as DVC models it: the stage graph, staleness, parallel execution, and the results of each revision.

Terms:
    recorded: As stored in dvc.lock. A stage's record there is its lock entry.
    stale, current: A stage is stale if its command, parameters, dependencies or outputs differ from the recorded ones.
        Otherwise it is current.
    group, key: The parts of the name `<group>@<key>` of a `foreach` stage, such as `train@mnist_cnn`.
    workspace: The files on disk, as opposed to those of a commit.
"""
