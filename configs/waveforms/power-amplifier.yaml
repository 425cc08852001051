# A power amplifier's complex envelope, from one capture of I and Q (power-amplifier/simulate.py).
# The capture is split in blocks: training, then validation, then test.
data: ../../sample_data/power-amplifier.csv
inputs: [i_in, q_in]
outputs: [i_out, q_out]
model: {kind: envelope, memory: 8, taps: 4, hidden: [10]}
train: {max_epochs: 800}
test: {max_nmse: -45 dB}
