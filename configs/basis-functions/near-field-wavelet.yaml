# The focal spot of a lens: a peak in rings of alternating sign, which suits wavelets.
inputs:
  x: {range: [0, 40], unit: mm}
  y: {range: [0, 40], unit: mm}
outputs: [e]
sample: {count: 1500, test_count: 500}
generate: {function: "near-field/scan.py:compute_focal_field", vectorized: true}
scale: {e: linear}
model: {kind: wavelet, neurons: 12}
train: {max_epochs: 200}
test: {max_rms_error: 2%}
