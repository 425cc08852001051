"""The steps of the `train` stage that come before and after the estimator's fit."""
