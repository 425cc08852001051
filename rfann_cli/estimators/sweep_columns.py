"""The columns that every model of S-parameters over frequency needs."""

from rfann_cli.data.column_names import FREQUENCY, list_part_names
from rfann_cli.rf import ports
from rfann_cli.training.problem import Problem


def get_column_mismatch(problem: Problem, model_name: str, max_ports: int) -> str | None:
    """Return why the columns of `problem` do not suit the model `model_name`, or None."""
    outputs = [column.name for column in problem.outputs]
    entries = ports.find_entries(outputs)
    part_names = set(list_part_names(entries))
    if unsupported := [name for name in outputs if name not in part_names]:
        return (
            f"{model_name} needs S-parameters with their phase, and {unsupported[0]} is not "
            "one; use outputs such as `S` or `S11`, or `kind: auto`"
        )
    if FREQUENCY not in [column.name for column in problem.inputs]:
        return f"{model_name} needs `{FREQUENCY}` among the inputs"
    if (port_count := 1 + max(map(max, entries.values()))) > max_ports:
        return f"{model_name} has up to {max_ports} ports, not {port_count}; use `kind: auto`"
    return None
