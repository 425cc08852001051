# A thick microstrip from 30 simulations: the network learns the residual of a formula.
# The data is from a field solver (thick-strip/solve.py); the formulas are simplified empirical ones.
data: {files: ../../sample_data/thick-strip.csv, test_files: ../../sample_data/thick-strip-test.csv}
inputs: [w, h, t, er]
outputs: [z0, eps_eff]
scale: {w: log, h: log, t: log}
model:
  kind: difference
  hidden: [3]
  formula:
    du: 0.318 * t/h * log(1 + 4*exp(1) / (t/h) * tanh(sqrt(6.517*w/h))^2)
    u1: w/h + du                                  # the equivalent thin strip, in air
    ur: w/h + du * (1 + 1/cosh(sqrt(er - 1)))/2   # and on the substrate
    z1: 59.96 * log((6 + 0.283*exp(-(30.666/u1)^0.7528))/u1 + sqrt(1 + 4/u1^2))
    zr: 59.96 * log((6 + 0.283*exp(-(30.666/ur)^0.7528))/ur + sqrt(1 + 4/ur^2))
    thin: (er + 1)/2 + (er - 1)/2 * (1 + 10/ur)^-0.555
    z0: zr / sqrt(thin)
    eps_eff: thin * (z1/zr)^2
test: {max_rms_error: 0.25%}
