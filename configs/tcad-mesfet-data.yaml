# A GaAs MESFET, from stored DEVSIM results, so no simulator is needed.
# tcad-mesfet.yaml generated them.
data:
  files: ../sample_data/tcad-mesfet/train.csv
  test_files: ../sample_data/tcad-mesfet/test.csv
  units: {id: A, length: m, width: m, thickness: m, doping: m^-3, vgs: V, vds: V}
inputs: [length, width, thickness, doping, vgs, vds, freq]
outputs: [S, id]
test: {max_average_error: 0.5%, max_worst_error: 5%}
