"""Knowledge-based networks, which correct a coarse model, and the formulas that define one."""
