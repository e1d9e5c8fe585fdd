"""Training of one model on one split: early stopping, checkpoints, calibration and distribution."""
