// A node's value is an array of rows. A row is a Float64Array with a value for each sample, or one
// number if all samples share it, so what depends on the design alone is computed once per sweep.

const BLOCK_SAMPLE_COUNT = 1024;
// The smallest accepted pivot, relative to the largest entry in its column: when a pivot order is
// chosen, and when it is reused for the next sample.
const [PIVOT_THRESHOLD, REUSED_PIVOT_THRESHOLD] = [0.1, 0.01];

export const FUNCTIONS = {
  tanh: Math.tanh,
  atan: Math.atan,
  exp: Math.exp,
  log: Math.log,
  sin: Math.sin,
  cos: Math.cos,
  sqrt: Math.sqrt,
  sinh: Math.sinh,
  asinh: Math.asinh,
  reciprocal: (x) => 1 / x,
  softplus: (x) => Math.max(x, 0) + Math.log1p(Math.exp(-Math.abs(x))),
};

const OPERATIONS = {
  constant: (data) => data,
  take: (data, [x]) => data.map((index) => x[index]),
  concat: (_, parts) => parts.flat(),
  add: (_, [a, b]) => a.map((row, index) => addRows(row, b[index])),
  multiply: (_, [a, b]) => a.map((row, index) => multiplyRows(row, b[index])),
  affine: (data, [x]) => data.map((weights) => sumWeightedRows(weights, x)),
  solve: ([size, columnCount], [system]) => solveSystems(system, size, columnCount),
};

const isShared = (row) => typeof row === "number";

/** Return the output rows of the graph `nodes` for the input rows `x`. */
export function evaluateGraph(nodes, x) {
  const values = [x];
  for (const [op, argumentIndices, data] of nodes) {
    const args = argumentIndices.map((index) => values[index]);
    const apply = FUNCTIONS[op];
    values.push(apply ? args[0].map((row) => mapRow(row, apply)) : OPERATIONS[op](data, args));
  }
  return values.at(-1);
}

function mapRow(row, apply) {
  if (isShared(row)) return apply(row);
  const y = new Float64Array(row.length);
  for (let i = 0; i < y.length; i++) y[i] = apply(row[i]);
  return y;
}

function addRows(a, b) {
  if (isShared(a)) return isShared(b) ? a + b : addRows(b, a);
  const y = a.slice();
  if (isShared(b)) for (let i = 0; i < y.length; i++) y[i] += b;
  else for (let i = 0; i < y.length; i++) y[i] += b[i];
  return y;
}

function multiplyRows(a, b) {
  if (isShared(a)) return isShared(b) ? a * b : multiplyRows(b, a);
  const y = a.slice();
  if (isShared(b)) for (let i = 0; i < y.length; i++) y[i] *= b;
  else for (let i = 0; i < y.length; i++) y[i] *= b[i];
  return y;
}

/** Return the sum of `rows` times `weights`, whose last element is the bias. */
function sumWeightedRows(weights, rows) {
  let sharedSum = weights[rows.length];
  let y = null;
  for (let index = 0; index < rows.length; index++) {
    const weight = weights[index];
    const row = rows[index];
    if (weight === 0) continue;
    if (isShared(row)) {
      sharedSum += weight * row;
      continue;
    }
    y ??= new Float64Array(row.length);
    for (let i = 0; i < y.length; i++) y[i] += weight * row[i];
  }
  if (!y) return sharedSum;
  for (let i = 0; i < y.length; i++) y[i] += sharedSum;
  return y;
}

/**
 * Return the rows of X in A X = B, where `entries` are those of [A B], row by row.
 * This is Gaussian elimination on the entries that are not always zero.
 */
export function solveSystems(entries, size, columnCount) {
  // Most entries are the same row: a zero that was multiplied by the frequency.
  const isZero = (row) => !isShared(row) && row.every((value) => value === 0);
  const zeroRows = new Set([...new Set(entries)].filter(isZero));
  const system = entries.map((row) => (zeroRows.has(row) ? 0 : row));
  const rightCount = columnCount - size;
  const template = new Float64Array(system.length);
  const [varyingIndices, varyingRows] = [[], []];
  for (let index = 0; index < system.length; index++) {
    if (isShared(system[index])) template[index] = system[index];
    else varyingIndices[varyingRows.push(system[index]) - 1] = index;
  }
  const sampleCount = varyingRows[0]?.length ?? 1;
  const solution = Array.from({ length: size * rightCount }, () => new Float64Array(sampleCount));
  const [matrix, x] = [new Float64Array(system.length), new Float64Array(solution.length)];
  const loadSample = (sample) => {
    matrix.set(template);
    for (let k = 0; k < varyingRows.length; k++) matrix[varyingIndices[k]] = varyingRows[k][sample];
  };
  let steps = null;
  for (let sample = 0; sample < sampleCount; sample++) {
    loadSample(sample);
    if (!steps?.every((step) => eliminateColumn(matrix, step))) {
      loadSample(sample);
      steps = planElimination(matrix, system, size, columnCount);
    }
    for (let k = size - 1; k >= 0; k--) substituteRow(matrix, steps[k], x, size, rightCount);
    for (let index = 0; index < x.length; index++) solution[index][sample] = x[index];
  }
  return varyingRows.length ? solution : solution.map((row) => row[0]);
}

/**
 * Eliminate `matrix`, and return the steps, which suit any similar sample of `system`.
 * The sparsest columns come first, each with its sparsest stable pivot row, to limit the fill-in.
 */
function planElimination(matrix, system, size, columnCount) {
  const isEntry = new Uint8Array(system.length);
  const [rowCounts, columnCounts] = [new Int32Array(system.length), new Int32Array(columnCount)];
  const addEntry = (start, column) => {
    rowCounts[start] += 1 - isEntry[start + column];
    isEntry[start + column] = 1;
  };
  let starts = Array.from({ length: size }, (_, row) => row * columnCount);
  for (const start of starts) {
    for (let column = 0; column < columnCount; column++) {
      if (system[start + column] === 0) continue;
      addEntry(start, column);
      columnCounts[column]++;
    }
  }
  const getRank = (column) => (column < size ? columnCounts[column] : size + 1);
  const columns = [...columnCounts.keys()].sort((a, b) => getRank(a) - getRank(b));
  return columns.slice(0, size).map((column, k) => {
    const candidates = starts.filter((start) => isEntry[start + column]);
    const getMagnitude = (start) => Math.abs(matrix[start + column]);
    const threshold = PIVOT_THRESHOLD * Math.max(...candidates.map(getMagnitude));
    const stable = candidates.filter((start) => !(getMagnitude(start) < threshold));
    const pivotStart = stable.sort((a, b) => rowCounts[a] - rowCounts[b])[0] ?? starts[0];
    const otherColumns = columns.slice(k + 1).filter((each) => isEntry[pivotStart + each]);
    const rowStarts = candidates.filter((start) => start !== pivotStart);
    starts = starts.filter((start) => start !== pivotStart);
    for (const start of rowStarts) {
      rowCounts[start]--;
      for (const each of otherColumns) addEntry(start, each);
    }
    const step = { column, pivotStart, rowStarts, otherColumns };
    eliminateColumn(matrix, step, 0);
    return step;
  });
}

/** Apply `step` to `matrix`. Stop and return false if its pivot is below `threshold`. */
function eliminateColumn(matrix, step, threshold = REUSED_PIVOT_THRESHOLD) {
  const { column, pivotStart, rowStarts, otherColumns } = step;
  for (let i = 0; i < rowStarts.length; i++) {
    const start = rowStarts[i];
    const factor = matrix[start + column] / matrix[pivotStart + column];
    if (Math.abs(factor) * threshold > 1) return false;
    for (let n = 0; n < otherColumns.length; n++) {
      matrix[start + otherColumns[n]] -= factor * matrix[pivotStart + otherColumns[n]];
    }
  }
  return true;
}

/** Compute the row of `x` that `step` eliminated, from the rows of the later steps. */
function substituteRow(matrix, { column, pivotStart, otherColumns }, x, size, rightCount) {
  for (let j = 0; j < rightCount; j++) {
    let sum = matrix[pivotStart + size + j];
    for (let n = 0; n < otherColumns.length; n++) {
      const k = otherColumns[n];
      if (k < size) sum -= matrix[pivotStart + k] * x[k * rightCount + j];
    }
    x[column * rightCount + j] = sum / matrix[pivotStart + column];
  }
}

/** Return the function `predict` of a model. `options` has the options of each text input. */
export function createPredictor(nodes, inputNames, outputNames, options) {
  function encodeValue(name, value) {
    const choices = Object.hasOwn(options, name) ? options[name] : null;
    if (choices?.includes(value)) return choices.indexOf(value);
    if (typeof value === "number" && (!choices || value in choices)) return value;
    const expected = choices ? `one of ${choices.join(", ")}` : "a number";
    throw new TypeError(`the input ${name} must be ${expected}, not ${value}`);
  }

  return (inputs) => {
    const x = inputNames.map((name) => {
      const values = inputs[name];
      const isArray = Array.isArray(values) || ArrayBuffer.isView(values);
      const encode = (value) => encodeValue(name, value);
      return isArray ? Float64Array.from(values, encode) : encode(values);
    });
    const lengths = [...new Set(x.filter((row) => !isShared(row)).map((row) => row.length))];
    if (lengths.length > 1) throw new RangeError(`the inputs have the lengths ${lengths}`);
    const y = lengths.length ? evaluateBlocks(x, lengths[0]) : evaluateGraph(nodes, x);
    return Object.fromEntries(outputNames.map((name, index) => [name, y[index]]));
  };

  function evaluateBlocks(x, sampleCount) {
    const y = outputNames.map(() => new Float64Array(sampleCount));
    for (let start = 0; start < sampleCount; start += BLOCK_SAMPLE_COUNT) {
      const end = start + BLOCK_SAMPLE_COUNT;
      const block = x.map((row) => (isShared(row) ? row : row.subarray(start, end)));
      for (const [index, row] of evaluateGraph(nodes, block).entries()) {
        if (isShared(row)) y[index].fill(row, start, end);
        else y[index].set(row, start);
      }
    }
    return y;
  }
}
