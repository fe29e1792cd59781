datasets:
  photos: {path: images}
runs:
  first: {dataset: photos, network: mlp, seed: 1}
  second: {dataset: photos, network: cnn, seed: 2}
