"""Estimators for waveforms, whose outputs depend on past samples."""
