// Tables of the model's inputs and outputs, and the quantities that follow from them.
// A point is an array with a value for each input, in SI units.
import { convertMatrix, FORMULA_FUNCTIONS } from "#formulas";
import { evaluateGraph, GRAPH, OUTPUTS } from "#model";
import page from "#page";
import { REDUCTIONS, reduceSweep } from "#sweeps";

const MAX_CACHED_VALUES = 300_000; // of inputs and outputs; their tables hold many times that

export const { inputs } = page;
export const quantities = new Map(page.quantities.map((each) => [each.name, each]));
export const frequencyIndex = inputs.findIndex((input) => input.isFrequency);
export const findInput = (name) => inputs.findIndex((input) => input.name === name);

const dependencies = new Map();
const cache = new Map();
let cachedValueCount = 0;

/** Return the set of the column indices that the node `index` depends on. */
export function findDependencies(index) {
  if (!dependencies.has(index)) {
    const [op, ...args] = page.nodes[index];
    const columns = op === "number" ? [] : args.flatMap((arg) => [...getSources(op, arg)]);
    dependencies.set(index, new Set(columns));
  }
  return dependencies.get(index);
}

const getSources = (op, arg) => (op === "column" ? [arg] : findDependencies(arg));

export class Table {
  #values = new Map();
  #perturbations = new Map();
  #bounds;

  /** A column is a Float64Array of `length` values, or one number for all rows. */
  constructor(columns, length, base = null, changedColumn = -1) {
    Object.assign(this, { columns, length, base, changedColumn });
  }

  getColumn(index) {
    const column = this.columns[index];
    return typeof column === "number" ? new Float64Array(this.length).fill(column) : column;
  }

  getPoint(row) {
    return inputs.map((_, index) => this.columns[index][row] ?? this.columns[index]);
  }

  /** Return the node `index` in each row, as {re, im}. */
  evaluate(index) {
    if (this.base && !findDependencies(index).has(this.changedColumn)) {
      return this.base.evaluate(index);
    }
    if (!this.#values.has(index)) this.#values.set(index, this.#compute(...page.nodes[index]));
    return this.#values.get(index);
  }

  /**
   * Return the lower and upper bounds of the 95% interval of `quantity`; null if it has none.
   * The changes that each output's two bounds cause are added in quadrature.
   */
  computeInterval(quantity) {
    const columns = [...findDependencies(quantity.node)].filter((i) => i >= inputs.length);
    if (!page.intervalGraph || quantity.needsSweep || !columns.length) return null;
    if (columns.some((index) => index >= inputs.length + page.intervalOutputCount)) return null;
    const values = this.evaluate(quantity.node).re;
    const sums = [new Float64Array(this.length), new Float64Array(this.length)];
    for (const column of columns) {
      const [first, second] = this.#perturb(column).map((each) => each.evaluate(quantity.node).re);
      for (let i = 0; i < values.length; i++) {
        const a = computeChange(quantity, first[i], values[i]);
        const b = computeChange(quantity, second[i], values[i]);
        sums[0][i] += Math.min(a, b, 0) ** 2;
        sums[1][i] += Math.max(a, b, 0) ** 2;
      }
    }
    return sums.map((sum, side) => values.map((y, i) => y + (2 * side - 1) * Math.sqrt(sum[i])));
  }

  /** Return each reason for which some rows are outside the domain of `shown`, or of any output. */
  findViolations(shown = null) {
    const isShown = (name) => {
      const column = inputs.length + OUTPUTS.indexOf(name);
      return shown.some((quantity) => findDependencies(quantity.node).has(column));
    };
    return page.violations
      .filter(({ outputs }) => !shown || !outputs || outputs.some(isShown))
      .map((violation) => ({ ...violation, mask: this.evaluate(violation.node).re }))
      .filter(({ mask }) => mask.includes(1));
  }

  /** Return 1 for each row that is outside the domain of the quantities `shown`, and else 0. */
  findOutsideRows(shown = null) {
    const violations = this.findViolations(shown);
    return new Uint8Array(this.length).map((_, row) => violations.some(({ mask }) => mask[row]));
  }

  /** Return this table with the output `column` at its lower bound, and at its upper bound. */
  #perturb(column) {
    if (!this.#perturbations.has(column)) {
      const count = page.intervalOutputCount;
      this.#bounds ??= evaluateGraph(page.intervalGraph, this.columns);
      const tables = [0, count].map((offset) => {
        const bound = this.#bounds[offset + column - inputs.length];
        return new Table(this.columns.with(column, bound), this.length, this, column);
      });
      this.#perturbations.set(column, tables);
    }
    return this.#perturbations.get(column);
  }

  #compute(op, ...args) {
    if (op === "column") return { re: this.getColumn(args[0]) };
    if (op === "number") {
      const [re, im] = args.map((part) => new Float64Array(this.length).fill(part));
      return { re, im };
    }
    if (op === "delay") return { re: this.#computeDelay(args[0]) };
    if (op in REDUCTIONS) return { re: this.#reduceSweeps(op, args) };
    const values = args.map((arg) => this.evaluate(arg));
    const [source, target] = op.split("_to_");
    return target ? convertMatrix(source, target, values) : FORMULA_FUNCTIONS[op](...values);
  }

  /** Return the reduction `name` of each row's design, over the model's whole band. */
  #reduceSweeps(name, args) {
    const grid = createGrid([{ index: frequencyIndex, count: page.sweepPointCount }]);
    const reduceRow = (row) => {
      const sweep = predictGrid(this.getPoint(row), grid);
      const columns = args.map((arg) => sweep.evaluate(arg).re);
      return reduceSweep(name, sweep.getColumn(frequencyIndex), columns);
    };
    const isShared = (_, i) => i === frequencyIndex || typeof this.columns[i] === "number";
    const results = new Float64Array(this.length);
    if (inputs.every(isShared)) return results.fill(reduceRow(0));
    return results.map((_, row) => reduceRow(row));
  }

  /** Return the group delay of the node `index`, from two frequencies close to each row's. */
  #computeDelay(index) {
    const step = page.delayStep * inputs[frequencyIndex].high;
    this.neighbors ??= [-step, step].map((offset) => {
      const freq = this.getColumn(frequencyIndex).map((f) => Math.max(f, step) + offset);
      return predictTable(this.columns.slice(0, inputs.length).with(frequencyIndex, freq));
    });
    const [below, above] = this.neighbors.map((table) => table.evaluate(index));
    const { deg, conj, "*": multiply } = FORMULA_FUNCTIONS;
    return deg(multiply(above, conj(below))).re.map((angle) => -angle / (360 * 2 * step));
  }
}

function computeChange(quantity, value, reference) {
  const change = value - reference;
  return quantity.unit === "deg" ? change - 360 * Math.round(change / 360) : change;
}

function predictTable(x) {
  const length = x.find((column) => typeof column !== "number")?.length ?? 1;
  return new Table([...x, ...evaluateGraph(GRAPH, x)], length);
}

/** Return the value at `fraction` of the way from `low` to `high`, on the scale of `input`. */
export function interpolateInput(input, fraction, low = input.low, high = input.high) {
  if (fraction === 1) return high;
  return input.isLog ? low * (high / low) ** fraction : low + (high - low) * fraction;
}

/** Invert `interpolateInput` on the training range. */
export function normalizeInput({ low, high, isLog }, value) {
  return isLog ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low);
}

/**
 * Return every combination of `axes`, each {index, count, low, high}; the first changes fastest.
 * A grid has a `key` for the cache, and `columns` by input index.
 */
export function createGrid(axes) {
  const length = axes.reduce((product, { count }) => product * count, 1);
  let stride = 1;
  const columns = axes.map(({ index, count, low, high }) => {
    const values = new Float64Array(length).map((_, row) => {
      const fraction = (Math.floor(row / stride) % count) / (count - 1);
      return interpolateInput(inputs[index], fraction, low, high);
    });
    stride *= count;
    return [index, values];
  });
  return { key: JSON.stringify(axes), columns: new Map(columns) };
}

/** Return the predictions at `point`, with the columns of `grid` in place of its values. */
export function predictGrid(point, grid = createGrid([])) {
  const key = grid.key + point.filter((_, index) => !grid.columns.has(index));
  const countValues = ({ length, columns }) => (length + 10) * (columns.length + 10);
  let table = cache.get(key);
  if (!cache.delete(key)) {
    table = predictTable(point.map((value, index) => grid.columns.get(index) ?? value));
    cachedValueCount += countValues(table);
  }
  for (const [oldestKey, oldest] of cache) {
    if (cachedValueCount <= MAX_CACHED_VALUES) break;
    cachedValueCount -= countValues(oldest);
    cache.delete(oldestKey);
  }
  cache.set(key, table);
  return table;
}
