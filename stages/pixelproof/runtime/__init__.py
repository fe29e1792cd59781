"""The execution environment of a network: devices, threads, processes, random seeds and checkpoints.

An exact run computes with `pixelproof.arithmetic`, whose rounding does not depend on the machine. A native run uses
PyTorch's own kernels. A result is portable if every machine computes the same bytes, and otherwise machine-dependent.
"""
