"""Reading and writing data files and artifacts."""
