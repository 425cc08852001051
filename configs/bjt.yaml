# A microwave bipolar transistor's S-parameters over bias and size, from a Gummel-Poon model.
# Needs ngspice (sudo apt-get install ngspice); bjt-data.yaml trains on stored results without it.
inputs:
  ib:   {range: [10, 200], unit: uA, log: true, margin: 5%}
  vce:  {range: [1, 4], unit: V, margin: 0.2}
  area: {range: [1, 3], margin: 0.1}           # in unit emitters
  freq: {range: [0.5, 10], unit: GHz, sweep: 20}
outputs: [S]
sample: {count: 64, test_count: 16}
generate:
  command: ngspice -b bjt.cir
  templates: [bjt/bjt.cir]
  result: bjt.s2p
  timeout: 1 min
test: {max_average_error: 0.5%, max_worst_error: 5%}
