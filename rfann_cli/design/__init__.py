"""Design with a trained model: goals, optimization, yield estimation and design centering."""
