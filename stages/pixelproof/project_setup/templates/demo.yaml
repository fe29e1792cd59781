# A new run or data set is an edit here and nowhere else. The manual's parameters.md describes each key.

downloads: {}

datasets:
  digits: {path: images/digits} # by Alpaydin and Kaynak (UCI), as scikit-learn ships them

runs: # what `dvc repro` builds
  digits_mlp:
    dataset: digits
    network: mlp
    seed: 1
    epochs: 20
    batch_size: 32
    optimizer: {name: adam, lr: 0.003}
  digits_cnn:
    dataset: digits
    network: cnn
    seed: 1
    epochs: 10
    batch_size: 32
    optimizer: {name: adam, lr: 0.003}
  digits_fast:
    dataset: digits
    network: fast

presets: {}

evaluate:
  views: false

render:
  images: 40
  columns: 10

report:
  published: {}

fit_curve:
  seed: 100
  points: 100
  steps: 800
  lr: 0.001
