"""Configs, run directories, and the stages that write their artifacts."""
