"""RF mathematics: network parameters, figures of merit, passivity, phase and residuals."""
