"""Tables: their column names, groups of rows, splits and outliers."""
