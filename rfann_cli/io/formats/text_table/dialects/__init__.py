"""Vendors' layouts of text tables. Each module has `matches(head)` and `parse(source, text)`."""
