"""Exporters to files that need no rfann. They handle graph operations, not estimators."""
