"""The work behind each public command that is more than bringing a stage up to date."""
