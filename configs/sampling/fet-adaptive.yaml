# The MESFET of fet.yaml, sampled adaptively: biases concentrate at pinch-off and along the knee.
inputs:
  vgs:  {range: [-5, 0], unit: V}
  vds:  {range: [0, 10], unit: V}
  freq: {range: [1 GHz, 20 GHz], sweep: 10}
outputs: [S]
sample: {count: 24, test_count: 30}
generate: {component: mesfet}
adapt: {target_error: 3%, max_simulations: 120}
model: {effort: 0.1}
test: {max_worst_error: 3%}
