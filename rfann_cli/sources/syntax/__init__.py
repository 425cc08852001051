"""The syntax of commands and templates: rfann's placeholders, and the shell's."""
