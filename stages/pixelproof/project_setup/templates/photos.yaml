# A new run or data set is an edit here and nowhere else. The manual's parameters.md describes each key.

datasets:
  photos:
    path: $path
    size: $size
    fit: stretch
    dtype: uint8
    audit: $audit

runs: # what `dvc repro` builds
  photos:
    dataset: photos
    network: $network
    seed: 1

evaluate:
  views: false

render:
  images: 40
  columns: 10

report:
  title: Results
