"""The public functions, one for each command. `rfann_cli` imports each module on first use."""
