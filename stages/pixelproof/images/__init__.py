"""Decode image files to pixel arrays. Preprocessing and prediction share this code, so they get the same pixels."""
