"""The steps of the `split` stage: column selection, grouping, cleaning and splitting."""
