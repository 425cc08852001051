"""Optimizers. Each generates steps on an `Objective`; `Trainer` decides when to stop."""
