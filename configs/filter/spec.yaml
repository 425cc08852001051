# A mask for the 2.4 GHz band, and the filter's manufacturing tolerances.
goals:
  - S21 above -1.4 dB from 2.40 to 2.50 GHz
  - S11 below -14 dB from 2.40 to 2.50 GHz
  - S21 below -14 dB at 2.25 GHz
  - S21 below -14 dB at 2.65 GHz
design: {center: 2.435 GHz, bandwidth: 165 MHz, q: 200}
vary: [center, bandwidth]
tolerances:
  center: {sigma: 0.6%}
  bandwidth: 8%
  q: {sigma: 15}
