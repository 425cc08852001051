// The run's data, if the page has it: the row or the sweep that is nearest to a point.
import page from "#page";
import { findDependencies, inputs, normalizeInput, Table } from "#table";

const MIN_SWEEP_POINTS = 3;

const { rowCount = 0, columns: encodedColumns = [] } = page.rows ?? {};
const columns = encodedColumns.map(decodeColumn);
const allRows = Array.from({ length: rowCount }, (_, row) => row);
const coordinates = inputs.map((input, i) => columns[i]?.map((x) => normalizeInput(input, x)));
const sweepCache = new Map();

function decodeColumn(text) {
  if (text === null) return new Float64Array(rowCount).fill(Number.NaN);
  return new Float64Array(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)).buffer);
}

function takeRows(rows) {
  const taken = columns.map((column) => Float64Array.from(rows, (row) => column[row]));
  return new Table(taken, rows.length);
}

/** Return the index in `rows` of the one nearest to `point`. An input that a row lacks is ignored. */
function findNearestIndex(point, rows, ignoredInput = -1) {
  const distances = new Float64Array(rows.length);
  for (const [index, input] of inputs.entries()) {
    if (index === ignoredInput) continue;
    const coordinate = normalizeInput(input, point[index]);
    for (let i = 0; i < rows.length; i++) {
      const difference = coordinates[index][rows[i]] - coordinate || 0;
      distances[i] += input.isText && difference ? 1 : difference ** 2;
    }
  }
  return distances.reduce((best, distance, i) => (distance < distances[best] ? i : best), 0);
}

/** Return `table` with the `point` of its first row, which takes from `point` what it lacks. */
function describeMatch(table, point, ignoredInput = -1) {
  const isKnown = (value, index) => index !== ignoredInput && !Number.isNaN(value);
  return { table, point: table.getPoint(0).map((x, i) => (isKnown(x, i) ? x : point[i])) };
}

/** Return {table, point} of the row nearest to `point`; null without data. */
export function findNearestRow(point) {
  return rowCount ? describeMatch(takeRows([findNearestIndex(point, allRows)]), point) : null;
}

/** Return {table, point} of the nearest sweep of the input `x` that has `quantity`, or null. */
export function findNearestSweep(point, x, quantity) {
  if (!rowCount || quantity.needsSweep) return null;
  const key = `${x} ${quantity.node}`;
  if (!sweepCache.has(key)) sweepCache.set(key, listSweeps(x, quantity));
  const sweeps = sweepCache.get(key);
  if (!sweeps.length) return null;
  const firstRows = sweeps.map(([row]) => row);
  return describeMatch(takeRows(sweeps[findNearestIndex(point, firstRows, x)]), point, x);
}

/** Return the groups of rows that differ in the input `x` alone, and have what `quantity` needs. */
function listSweeps(x, quantity) {
  const required = [x, ...findDependencies(quantity.node)].map((index) => columns[index]);
  const others = columns.slice(0, inputs.length).toSpliced(x, 1);
  const rows = allRows.filter((row) => required.every((column) => !Number.isNaN(column[row])));
  const groups = Map.groupBy(rows, (row) => others.map((column) => column[row]).join());
  const countPoints = (group) => new Set(group.map((row) => columns[x][row])).size;
  return [...groups.values()].filter((group) => countPoints(group) >= MIN_SWEEP_POINTS);
}
