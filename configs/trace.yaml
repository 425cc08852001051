# A board trace between two pads, up to 18 wavelengths long. The default model sees the delay in the
# phase and fits a lossy line between lumped elements, which exports to SPICE with a real delay.
inputs:
  length: {range: [30, 150], unit: mm}
  width:  {range: [0.2, 0.6], unit: mm}
  freq:   {range: [0.1, 20], unit: GHz, sweep: 200}
outputs: [S]
sample: {count: 24, test_count: 8}
generate: {function: trace/simulate.py:simulate}
test: {max_average_error: 0.1%, max_worst_error: 1%}
