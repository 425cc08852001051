"""Reading CSV and other delimited text tables, from solvers, instruments and spreadsheets."""
