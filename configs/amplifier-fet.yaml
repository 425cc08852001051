# A large-signal FET: its current and charges, from DC and S-parameters at each bias. Needs ngspice.
inputs:
  vgs: {range: [0, 2.4], unit: V}
  vds: {range: [0, 6], unit: V}
outputs: [id, S]
device:
  kind: fet
  resistances: {g: 4, d: 1, s: 0.8}
  inductances: {s: 0.1 nH}
sample: {count: 300, test_count: 40}
generate:
  command: ngspice -b fet.cir
  templates: [amplifier/fet.cir, amplifier/originals.lib]
  result: fet.txt
  timeout: 1 min
scale: {id: linear}
model: {hidden: [12, 12]}
train: {max_epochs: 500}
test: {max_worst_error: 1%, max_s_error: 0.02}
