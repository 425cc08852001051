"""Transistors and diodes: terminals, training data, parasitics, and the form of their currents."""

from rfann_cli.estimators.device.data import prepare_device_data
from rfann_cli.estimators.device.estimator import DeviceEstimator
from rfann_cli.estimators.device.parasitics import deembed_device
from rfann_cli.estimators.device.problem import DeviceProblem

__all__ = ["DeviceEstimator", "DeviceProblem", "deembed_device", "prepare_device_data"]
