"""Checking a value's unit against a model's column, for queries and for design specs."""

from rfann_cli.models.scaling import Column


def require_unit(column: Column, unit: str) -> None:
    """Raise ValueError unless a value in the SI unit `unit` ("" for none) is valid for `column`."""
    if unit in ("", column.unit):
        return
    if column.unit:
        raise ValueError(f"the value is in {unit}, but {column.name} is in {column.unit}")
    training_range = f" ({format_range(column)})" if column.low < column.high else ""
    raise ValueError(
        f"the value has a unit ({unit}), but {column.name} had none in the training data"
        f"{training_range}, so it cannot be converted; give a plain number on the data's scale, "
        "or state the data's unit under `data.units` and train again"
    )


def format_range(column: Column) -> str:
    """Return the training range of `column`, as in "1 mm to 2 mm" or "M5 or M6"."""
    if column.values:
        *others, last = map(column.format_value, column.values)
        return " or ".join(filter(None, [", ".join(others), last]))
    bounds = " to ".join(map(column.format_value, (column.low, column.high)))
    return f"whole numbers from {bounds}" if column.integer else bounds
