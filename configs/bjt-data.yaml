# A bipolar transistor, from stored ngspice results, so no simulator is needed.
# bjt.yaml generated them.
data:
  files: ../sample_data/bjt/train.csv
  test_files: ../sample_data/bjt/test.csv
  units: {ib: A, vce: V}
inputs: [ib, vce, area, freq]
outputs: [S]
test: {max_average_error: 0.5%, max_worst_error: 5%}
