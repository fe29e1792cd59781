"""Accept any params.yaml."""
