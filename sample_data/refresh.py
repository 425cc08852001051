"""Regenerate an example's sample data with its simulator: python sample_data/refresh.py NAME."""

import sys
from pathlib import Path

import numpy as np

import rfann_cli as rfann
from rfann_cli.data.table import Subset
from rfann_cli.io import artifacts

root, name = Path(__file__).resolve().parents[1], sys.argv[1]
table = artifacts.read_table(rfann.generate(root / f"configs/{name}.yaml"), "data")
output_directory, header = root / "sample_data" / name, ",".join(table.columns)
output_directory.mkdir(exist_ok=True)
for file_name, subset in (("train.csv", Subset.TRAINING), ("test.csv", Subset.TEST)):
    rows = table.select_subsets(subset).to_matrix(table.columns).T
    np.savetxt(output_directory / file_name, rows, "%.6g", ",", header=header, comments="")
