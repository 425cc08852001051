# A microstrip stub, from stored openEMS results, so no simulator is needed.
# notch.yaml generated them.
data:
  files: ../sample_data/notch/train.csv
  test_files: ../sample_data/notch/test.csv
  units: {stub_length: m, stub_width: m}
inputs: [stub_length, stub_width, freq]
outputs: [S11, S21]
test: {max_average_error: 0.5%, max_worst_error: 5%}
