# The seven-input FET of Zhang, Gupta and Devabhaktuni (2003), with magnitude and phase outputs.
# The ranges are not from the paper.
inputs:
  length:    {range: [0.6, 1.0], unit: um, margin: 5%}
  width:     {range: [200, 400], unit: um, margin: 5%}
  thickness: {range: [0.18, 0.22], unit: um, margin: 5%}
  doping:    {range: [1.6e17, 2.0e17], unit: cm^-3, margin: 5%}
  vgs:       {range: [-2, 0], unit: V, margin: [0.2, 0]}
  vds:       {range: [2, 10], unit: V, margin: [0.3, 1]}
  freq:      {range: [1 GHz, 20 GHz], margin: [0.5 GHz, 2 GHz], sweep: 8}
outputs: [S_mag, S_deg]
sample: {method: sobol, count: 1000, test_count: 100}
generate: {component: mesfet}
model: {effort: 0.3}
test: {max_average_error: 0.5%, max_worst_error: 10%}
