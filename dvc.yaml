# A stage declares each library package that it imports, and stops if it imports other code of the library or project.
# Results in git are under metrics or plots where possible, because `cache: false` under outs disables the run cache.
stages:
  # This stage is first, because DVC would notice a mistyped data set or network only after deleting the run's outputs.
  validate:
    foreach: ${runs}
    do:
      cmd: python stages/validate.py
      params:
        - runs.${key}.dataset
        - runs.${key}.network
      deps:
        - stages/validate.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/formats
        - stages/pixelproof/arithmetic
        - stages/pixelproof/networks/__init__.py
        - stages/pixelproof/training
        - stages/pixelproof/downloads/__init__.py
        - stages/pixelproof/downloads/settings.py
        - stages/pixelproof/sources/__init__.py
        - stages/pixelproof/sources/settings.py
        - stages/pixelproof/scoring/__init__.py
        - stages/pixelproof/scoring/settings.py
        - stages/pixelproof/figures/__init__.py
        - stages/pixelproof/figures/settings.py
        - stages/pixelproof/report/__init__.py
        - stages/pixelproof/report/settings.py
        - stages/pixelproof/curve_fit/__init__.py
        - stages/pixelproof/curve_fit/settings.py

  download:
    foreach: ${downloads}
    do:
      cmd: python stages/download.py "${key}"
      params:
        - downloads.${key}
      deps:
        - stages/download.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/downloads
      outs:
        - data/raw/${key}

  preprocess:
    foreach: ${datasets}
    do:
      cmd: python stages/preprocess.py "${key}"
      params:
        - datasets.${key}
      deps:
        - ${item.path}
        - stages/preprocess.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/formats
        - stages/pixelproof/images
        - stages/pixelproof/splitting
        - stages/pixelproof/sources
        - stages/pixelproof/conversion
      outs:
        - data/processed/${key}
        - data/processed/${key}.digest
      plots:
        - reports/test_images/${key}.json: {cache: false, template: bar_horizontal, x: images, y: class, title: Test images}
        - reports/train_images/${key}.json: {cache: false, template: bar_horizontal, x: images, y: class, title: Training images}
        - reports/duplicates/${key}.csv: {cache: false, template: confusion, x: other_label, y: label, title: Duplicates}

  samples:
    foreach: ${datasets}
    do:
      cmd: python stages/samples.py "${key}"
      deps:
        - data/processed/${key}
        - reports/test_images/${key}.json
        - stages/samples.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/formats
        - stages/pixelproof/images
        - stages/pixelproof/figures
      outs:
        - data/previews/dataset.${key}.preview.json
      plots:
        - reports/samples/${key}.png

  audit:
    foreach: ${datasets}
    do:
      cmd: python stages/audit.py "${key}"
      params:
        - datasets.${key}
      deps:
        - data/processed/${key}
        - stages/audit.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/formats
        - stages/pixelproof/images
        - stages/pixelproof/sources/__init__.py
        - stages/pixelproof/sources/settings.py
        - stages/pixelproof/arithmetic
        - stages/pixelproof/runtime
        - stages/pixelproof/features
        - stages/pixelproof/audit
        - stages/pixelproof/figures
      outs:
        - data/previews/audit.${key}.preview.json
        - reports/audit/${key}.json: {cache: false}
      plots:
        - reports/audit/${key}.csv: {cache: false, template: scatter, x: score, y: finding, title: Audit}

  train:
    foreach: ${runs}
    do:
      cmd: python stages/train.py "${key}"
      params:
        - runs.${key}
      deps:
        - data/processed/${item.dataset}.digest # It omits test labels, so correcting one retrains nothing.
        - stages/train.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/formats
        - stages/pixelproof/splitting
        - stages/pixelproof/arithmetic
        - stages/pixelproof/runtime
        - stages/pixelproof/features
        - stages/pixelproof/probe
        - stages/pixelproof/networks/__init__.py
        - stages/pixelproof/networks/${item.network}.py
        - stages/pixelproof/training
      outs:
        - models/${key}/model.safetensors
        - models/${key}/curve.csv
        - models/${key}/test_answers.npy
        - models/${key}/training.json

  evaluate:
    foreach: ${runs}
    do:
      cmd: python stages/evaluate.py "${key}"
      params:
        - evaluate
      deps:
        - models/${key}/model.safetensors
        - models/${key}/curve.csv
        - models/${key}/test_answers.npy
        - models/${key}/training.json
        - data/processed/${item.dataset}
        - stages/evaluate.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/formats
        - stages/pixelproof/arithmetic
        - stages/pixelproof/runtime
        - stages/pixelproof/features
        - stages/pixelproof/probe
        - stages/pixelproof/networks/__init__.py
        - stages/pixelproof/networks/${item.network}.py
        - stages/pixelproof/scoring
      outs:
        - data/previews/results.${key}.preview.json
        - reports/training/${key}.json: {cache: false}
      metrics:
        - reports/metrics/${key}.json: {cache: false}
        - reports/per_class/${key}.json: {cache: false}
      plots:
        - reports/curves/${key}.csv: {cache: false, x: step, y: loss, title: Training loss}
        - reports/predictions/${key}.csv: {cache: false, template: confusion, x: predicted, y: actual, title: Confusion matrix}
        - reports/class_scores/${key}.csv: {cache: false, template: bar_horizontal, x: f1, y: class, title: F1 by class}
        - reports/mistakes/${key}.csv: {cache: false, template: scatter, x: confidence, y: actual, title: Mistakes}

  render:
    foreach: ${runs}
    do:
      cmd: python stages/render.py "${key}"
      params:
        - render
      deps:
        - models/${key}/model.safetensors
        - reports/predictions/${key}.csv
        - data/processed/${item.dataset}
        - stages/render.py
        - stages/pixelproof/__init__.py
        - stages/pixelproof/errors.py
        - stages/pixelproof/params.py
        - stages/pixelproof/core
        - stages/pixelproof/formats
        - stages/pixelproof/images
        - stages/pixelproof/figures
      outs:
        - data/previews/run.${key}.preview.json
      plots:
        - reports/grids/${key}.png

  fit_curve:
    cmd: python stages/fit_curve.py
    params:
      - fit_curve
    deps:
      - stages/fit_curve.py
      - stages/pixelproof/__init__.py
      - stages/pixelproof/errors.py
      - stages/pixelproof/params.py
      - stages/pixelproof/core
      - stages/pixelproof/figures
      - stages/pixelproof/curve_fit
    outs:
      - reports/curve_fit.json: {cache: false}
    plots:
      - reports/curve_fit.png: {cache: false}

  report:
    cmd: python stages/report.py
    params:
      - datasets
      - runs
      - report
    deps:
      - data/previews # This includes the digests of each run's metrics, predictions and curve.
      - reports/curve_fit.json
      - reports/curve_fit.png
      - stages/report.py
      - stages/pixelproof/__init__.py
      - stages/pixelproof/errors.py
      - stages/pixelproof/params.py
      - stages/pixelproof/core
      - stages/pixelproof/formats
      - stages/pixelproof/comparison
      - stages/pixelproof/report
    outs:
      - reports/index.html
      - reports/summary.md: {cache: false}
