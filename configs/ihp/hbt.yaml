# IHP's measured SiGe HBT as a large-signal model. The files are in
# ihp-sg13g2/libs.doc/meas/HBT/npn13g2_T03 of github.com/IHP-GmbH/IHP-Open-PDK (Apache-2.0).
data:
  files: npn13g2_T03/spar_vce.mdm
  test_files: npn13g2_T03/spar_vcb025.mdm    # between the collector voltages of the training file
  network: S_deemb
inputs: [vb, vc]
outputs: [ic, ib, S]
device: bjt
test:
  max_rms_error: 1.6%
  limits: [{outputs: ic, max_relative_error: 5%}]
