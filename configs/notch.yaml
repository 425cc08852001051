# A microstrip line with an open stub, solved in 3-D by FDTD on a deliberately coarse mesh.
# Needs openEMS (sudo apt-get install openems python3-openems), whose bindings belong to the
# system's Python; notch-data.yaml trains on stored results without it.
inputs:
  stub_length: {range: [8, 12], unit: mm, margin: 0.2}
  stub_width:  {range: [1.2, 2.4], unit: mm, margin: 0.1}
  freq:        {range: [1, 8], unit: GHz, sweep: 71}
outputs: [S11, S21]
sample: {count: 24, test_count: 6}
generate:
  command: /usr/bin/python3 {config_dir}/notch/solve.py {stub_length:mm} {stub_width:mm} {freq}
  result: notch.csv
  timeout: 10 min
test: {max_average_error: 0.5%, max_worst_error: 5%}
