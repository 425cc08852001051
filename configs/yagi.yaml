# A three-element Yagi antenna for the 2 m band, solved by the method of moments.
# Needs nec2c (sudo apt-get install nec2c); yagi-data.yaml trains on stored results without it.
inputs:
  reflector: {range: [1010, 1070], unit: mm}   # element lengths
  driver:    {range: [940, 1000], unit: mm}
  director:  {range: [870, 930], unit: mm}
  spacing:   {range: [350, 500], unit: mm}
  freq:      {range: [140, 150], unit: MHz, sweep: 21}
outputs: [S11, gain]
sample: {count: 80, test_count: 20}
generate:
  command: "{python} {config_dir}/yagi/solve.py"
  templates: [yagi/yagi.nec]
  result: yagi.csv
  units: {gain: dBi}
  timeout: 1 min
test: {max_average_error: 0.5%, max_worst_error: 5%}
