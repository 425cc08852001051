# A GaAs MESFET from device physics: Poisson and drift-diffusion equations on a 2-D mesh.
# Needs DEVSIM (pip install devsim; sudo apt-get install libopenblas0-pthread);
# tcad-mesfet-data.yaml trains on stored results without it.
inputs:
  length:    {range: [0.6, 1.0], unit: um}
  width:     {range: [200, 400], unit: um}
  thickness: {range: [0.18, 0.22], unit: um}
  doping:    {range: [1.2e17, 1.8e17], unit: cm^-3}
  vgs:       {range: [-1.5, 0], unit: V, sweep: 4}   # one process steps through the biases
  vds:       {range: [2, 5], unit: V, sweep: 3}
  freq:      {range: [2, 18], unit: GHz, sweep: 5}
outputs: [S, id]
sample: {count: 32, test_count: 8}
generate:
  command: >-
    {python} {config_dir}/tcad-mesfet/solve.py --length {length:cm} --width {width:cm}
    --thickness {thickness:cm} --doping {doping:cm^-3} --vgs {vgs} --vds {vds} --freq {freq}
  result: mesfet.csv
  units: {id: A}
  timeout: 10 min
test: {max_average_error: 0.5%, max_worst_error: 5%}
