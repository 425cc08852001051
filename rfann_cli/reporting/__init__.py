"""The HTML report: one page of figures and tables on a tested model."""
