"""Test the CSV file of a run's predictions."""

import numpy as np

from pixelproof.formats.predictions import Predictions

SPECIAL_NAMES = ["=1+1", "'quoted", "a.b", "NA", "007", "-1", "@x", 'a,"b"', "$x$", "<b>", "é\n猫\r"]


def test_predictions_with_special_characters_are_escaped_and_round_trip(tmp_path):
    path = tmp_path / "predictions.csv"
    confidences = np.linspace(0.1, 1, 11).round(4).tolist()
    predictions = Predictions(SPECIAL_NAMES, SPECIAL_NAMES, SPECIAL_NAMES[::-1], confidences)
    predictions.save(path)
    assert Predictions.load(path) == predictions
    assert path.read_text().splitlines()[1].startswith(""""'=1+1","'=1+1",""")
    assert predictions.find_mistakes() == [10, 9, 8, 7, 6, 4, 3, 2, 1, 0]
