"""Meeting a spec in few solver runs: a trust-region search on a surrogate of the response."""
