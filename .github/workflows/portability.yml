name: portability

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  TORCH: cpu # the CUDA wheels would nearly fill the disk

jobs:
  # Exact arithmetic gives the same bytes anywhere: build the demo on one machine, and verify its lock on the others.
  demo:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - run: make demo
      - run: tar -czf demo.tar.gz --exclude=.dvc/cache --exclude=.dvc/tmp demo
      - uses: actions/upload-artifact@v7
        with:
          name: demo
          path: demo.tar.gz

  same-bytes:
    needs: demo
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, macos-latest, windows-latest]
        python: ["3.14", "3.15"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: pip install uv && uv pip install --system --torch-backend cpu --constraint requirements.lock .
      - uses: actions/download-artifact@v8
        with:
          name: demo
      - run: tar -xzf demo.tar.gz && cd demo && pixelproof verify
