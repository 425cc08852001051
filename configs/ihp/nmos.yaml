# IHP's measured 130 nm NMOS transistors, with width and length as parameters. The files are in
# ihp-sg13g2/libs.doc/meas/MOS/SG13_nmosXm1Y3 of github.com/IHP-GmbH/IHP-Open-PDK (Apache-2.0).
data:
  files: [SG13_nmosXm1Y3/*.mdm]
  pattern: "*~W{w}_L{l}_*"
  units: {w: um, l: um}
inputs: [w, l, vg, vd, vb]
outputs: [id]
device: fet
scale: {w: log, l: log, id: {kind: asinh, floor: 100 pA}}
