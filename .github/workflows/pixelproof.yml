name: pixelproof

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  TORCH: cpu # the CUDA wheels would nearly fill the disk

jobs:
  results:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0 # the comparison reads the base commit
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make install
      - name: Are the committed results current?
        run: make check
      - name: Compare with the base
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: make --silent summary >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cache/pixelproof
            ~/.cache/huggingface
          key: downloads-${{ hashFiles('params.yaml') }}
          restore-keys: downloads-
      - name: Do they come out again?
        run: make verify
