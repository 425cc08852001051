"""A reader or writer for each file format, and the syntax that several formats share."""
