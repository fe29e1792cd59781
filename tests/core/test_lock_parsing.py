"""The fast parser of dvc.lock, against DVC's own parser."""

import numpy as np
from dvc.utils.serialize import dumps_yaml, parse_yaml

from pixelproof.core.lock_file import parse_lock
from pixelproof.errors import InputError
from projects import REPOSITORY

LOCK_TEXT = (REPOSITORY / "dvc.lock").read_text()


def test_parse_lock_matches_dvc_on_real_lock():
    assert parse_lock(LOCK_TEXT) == parse_yaml(LOCK_TEXT, "dvc.lock")


def test_parse_lock_matches_dvc_on_ambiguous_scalars():
    values = [1e-5, 1e16, -0.5, 3, "no", "on", "1e-5", "010", "1_000", "null", "", None, True, "a: b", "1.2.3", "C:/x"]
    text = dumps_yaml({"stages": {"a": {"params": values}}})
    assert repr(parse_lock(text)["stages"]["a"]["params"]) == repr(values)


def test_parse_lock_rejects_most_truncations():
    rejected_count = 0
    for length in np.random.default_rng(0).integers(20_000, size=200):
        try:
            parse_lock(LOCK_TEXT[:length])
        except InputError:
            rejected_count += 1
        else:
            assert LOCK_TEXT[:length].endswith("\n")
    assert rejected_count > 150
