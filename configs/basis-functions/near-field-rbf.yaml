# Hot spots in a near-field scan of a circuit board: sharp, local peaks suit radial basis functions.
inputs:
  x: {range: [0, 40], unit: mm}
  y: {range: [0, 40], unit: mm}
outputs: [e]
sample: {count: 1500, test_count: 500}
generate: {function: "near-field/scan.py:compute_board_field", vectorized: true}
scale: {e: linear}
model: {kind: rbf, neurons: 12}
train: {max_epochs: 200}
test: {max_rms_error: 0.7%}
