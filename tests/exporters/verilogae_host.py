"""Evaluate the branches of a Verilog-A module, in a Python version that verilogae supports.

Reads [path, voltages, parameters] as JSON from stdin, and writes the values to `<stem>.json`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import verilogae

path, voltages, parameters = json.load(sys.stdin)
module = verilogae.load(path)
functions = [module.functions[f"nn_branch{k}"] for k in range(len(module.functions))]
values = [
    function.eval(
        temperature=300.0,
        voltages={name: np.array(voltages[name], float, ndmin=1) for name in function.voltages},
        **{name: np.array(parameters[name], float, ndmin=1) for name in function.parameters},
    )
    for function in functions
]
Path(path).with_suffix(".json").write_text(
    json.dumps(np.array(np.broadcast_arrays(*values)).tolist())
)
