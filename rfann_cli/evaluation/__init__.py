"""Testing a trained model: error metrics, limits, physical checks and the verdict."""
