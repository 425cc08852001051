"""`kind: state-space`: S-parameters as the response of a parameterized linear system.

`estimator` first tries an RLC network (`rlc`). For a resonator circuit, it runs several independent
fits (`restart`) and keeps the best. Each one selects the model order on one design
(`order_selection`), extends the fit to all designs (`pole_shift`), and trains a `coefficient_map`
in regularized rounds (`fit_state`).
"""
