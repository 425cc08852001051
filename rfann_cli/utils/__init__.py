"""General utilities: errors, units, settings, files, logging and concurrency."""
