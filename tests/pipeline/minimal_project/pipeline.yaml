# The dvc.yaml of the minimal project. It has another name here, so that DVC does not add it to this repository's graph.
stages:
  preprocess:
    foreach: ${datasets}
    do:
      cmd: python -S stages/stub.py preprocess ${key} ${item.path}
      params:
        - datasets.${key}
      deps:
        - ${item.path}
        - stages/stub.py
      outs:
        - data/processed/${key}
        - data/processed/${key}.digest
        - reports/test_images/${key}.json: {cache: false}

  train:
    foreach: ${runs}
    do:
      cmd: python -S stages/stub.py train ${key} ${item.seed}
      params:
        - runs.${key}
        - pixelproof.lock: [library.core, library.training]
      deps:
        - data/processed/${item.dataset}.digest
        - stages/stub.py
      outs:
        - models/${key}/model.safetensors
        - models/${key}/training.json

  evaluate:
    foreach: ${runs}
    do:
      cmd: python -S stages/stub.py evaluate ${key}
      params:
        - pixelproof.lock: [library.core, library.scoring]
      deps:
        - models/${key}
        - stages/stub.py
      outs:
        - data/previews/run.${key}.preview.json
        - reports/training/${key}.json: {cache: false}
      metrics:
        - reports/metrics/${key}.json: {cache: false}
        - reports/per_class/${key}.json: {cache: false}
      plots:
        - reports/predictions/${key}.csv: {cache: false}

  report:
    cmd: python -S stages/stub.py report
    params:
      - runs
    deps:
      - data/previews
      - reports/metrics
      - stages/stub.py
    outs:
      - reports/summary.md: {cache: false}
