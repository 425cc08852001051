// The reductions of a frequency sweep. Each takes `freq` in ascending order, and its arguments.

const findMaxIndex = (x) => x.reduce((best, value, index) => (value > x[best] ? index : best), 0);

/** Return the frequency and value of the vertex of a parabola; at an end, NaN and that value. */
function interpolatePeak(freq, x) {
  const i = findMaxIndex(x);
  const leftSlope = (x[i] - x[i - 1]) / (freq[i] - freq[i - 1]);
  const rightSlope = (x[i + 1] - x[i]) / (freq[i + 1] - freq[i]);
  const curvature = (rightSlope - leftSlope) / (freq[i + 1] - freq[i - 1]);
  const location = (freq[i - 1] + freq[i]) / 2 - leftSlope / (2 * curvature);
  return [location, Number.isNaN(location) ? x[i] : x[i] - curvature * (location - freq[i]) ** 2];
}

/** Return the zero of `x` between the points `i` and `i + 1`; NaN if `i` is -1. */
const interpolateZero = (freq, x, i) =>
  freq[i] + ((freq[i + 1] - freq[i]) * x[i]) / (x[i] - x[i + 1]);

function findEdge(freq, x, level, isUpper) {
  const excess = x.map((value, i) => value - level[i]);
  const peakIndex = findMaxIndex(x);
  const isEdge = (value, i) =>
    i + 1 < x.length && value > 0 !== excess[i + 1] > 0 && i >= peakIndex === isUpper;
  return interpolateZero(freq, excess, excess[isUpper ? "findIndex" : "findLastIndex"](isEdge));
}

const reduceBand = (reduce) => (freq, x, low, high) => {
  const values = x.filter((_, i) => freq[i] >= low[i] && freq[i] <= high[i]);
  return values.length ? reduce(...values) : Number.NaN;
};

export const REDUCTIONS = {
  peak: (freq, x) => interpolatePeak(freq, x)[1],
  peak_freq: (freq, x) => interpolatePeak(freq, x)[0],
  zero_freq: (freq, x) => {
    const index = x.findIndex((value, i) => value > 0 && x[i + 1] <= 0 && freq[i] > 0);
    return interpolateZero(freq, x, index);
  },
  lower_edge: (freq, x, level) => findEdge(freq, x, level, false),
  upper_edge: (freq, x, level) => findEdge(freq, x, level, true),
  band_max: reduceBand(Math.max),
  band_min: reduceBand(Math.min),
};

/** Apply the reduction `name` to the points at which its first argument is finite. */
export function reduceSweep(name, freq, args) {
  const columns = [freq, ...args].map((each) => each.filter((_, i) => Number.isFinite(args[0][i])));
  return columns[0].length < 2 ? Number.NaN : REDUCTIONS[name](...columns);
}
