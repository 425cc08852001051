# A Yagi antenna, from stored nec2c results, so no simulator is needed.
# yagi.yaml generated them.
data:
  files: ../sample_data/yagi/train.csv
  test_files: ../sample_data/yagi/test.csv
  units: {gain: dBi, reflector: m, driver: m, director: m, spacing: m}
inputs: [reflector, driver, director, spacing, freq]
outputs: [S11, gain]
test: {max_average_error: 0.5%, max_worst_error: 5%}
