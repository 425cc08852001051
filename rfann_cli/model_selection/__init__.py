"""`kind: auto`: selecting and training a model by grouped cross-validation."""
