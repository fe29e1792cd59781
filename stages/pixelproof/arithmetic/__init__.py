"""Training and scoring whose bytes do not depend on the machine. docs/exact-arithmetic.md explains how."""
