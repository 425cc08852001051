// What the user has chosen: the present point, pinned points and plots. The address holds it all.
//
// A plot is {kind, quantities, x}, with names. Its kind is "curves", "smith" or "contours".
// Contours also have the input y. Curves may have isLog, and an input to step through a family.
// xLow, xHigh, yLow and yHigh are optional limits, in SI units, and pointCount is that along x.
import page from "#page";
import { findInput, inputs, quantities } from "#table";

export const MAX_PINS = 4;
export const POINT_COUNTS = [201, 801, 3201];
const MAX_PLOTS = 24;
const [PINS_KEY, PLOTS_KEY] = ["_pins", "_plots"];
const ADDRESS_DELAY_MS = 200; // browsers limit the rate of changes to the history

export const state = {};
export const changes = new EventTarget();
export const isAxis = (input) =>
  input.low < input.high && !input.choices.length && !input.isInteger;
let addressTimer;

export function updateState(fields) {
  Object.assign(state, fields);
  changes.dispatchEvent(new Event("change"));
  clearTimeout(addressTimer);
  addressTimer = setTimeout(writeAddress, ADDRESS_DELAY_MS);
}

/** Set the inputs in `values`, which are pairs of an index and a value. */
export function setInputs(...values) {
  updateState({ point: Object.assign([...state.point], Object.fromEntries(values)) });
}

export function replacePlot(plot, replacement) {
  updateState({
    plots: state.plots.flatMap((each) => (each === plot ? (replacement ?? []) : each)),
  });
}

/** Return whether `value` exists for `input`. It may be outside the training range. */
export function isAllowed(input, value) {
  if (input.choices.length) return input.choices.some((choice) => choice.value === value);
  if (input.isInteger && !Number.isInteger(value)) return false;
  return Number.isFinite(value) && (value > 0 || !input.isLog);
}

function writeAddress() {
  const parameters = new URLSearchParams();
  for (const [index, input] of inputs.entries()) {
    const value = state.point[index];
    const label = input.choices.find((choice) => choice.value === value)?.label;
    parameters.set(input.name, input.isText ? label : value);
  }
  if (state.pins.length) parameters.set(PINS_KEY, JSON.stringify(state.pins));
  if (state.plots !== page.plots) parameters.set(PLOTS_KEY, JSON.stringify(state.plots));
  history.replaceState(null, "", `#${parameters}`);
}

/** Return the state in the address `fragment`. What is absent or invalid takes its default. */
export function parseAddress(fragment) {
  const parameters = new URLSearchParams(fragment.slice(1));
  const point = inputs.map((input) => {
    const text = parameters.get(input.name);
    const option = input.choices.find((choice) => choice.label === text)?.value;
    const value = input.isText ? option : Number(text || Number.NaN);
    return isAllowed(input, value) ? value : input.value;
  });
  const pins = parseList(parameters.get(PINS_KEY))?.filter(isPoint).slice(0, MAX_PINS);
  const plots = parseList(parameters.get(PLOTS_KEY))?.filter(isPlot).slice(0, MAX_PLOTS);
  return { point, pins: pins ?? [], plots: plots ?? page.plots };
}

function parseList(text) {
  try {
    const value = JSON.parse(text);
    return Array.isArray(value) ? value : null;
  } catch {
    return null;
  }
}

const isPoint = (point) =>
  Array.isArray(point) &&
  point.length === inputs.length &&
  point.every((value, index) => isAllowed(inputs[index], value));

function isPlot(plot) {
  const isAxisName = (name) => inputs.some((input) => input.name === name && isAxis(input));
  const isListed = (name) => quantities.get(name)?.isComplex === (plot.kind === "smith");
  const limits = [plot?.xLow, plot?.xHigh, plot?.yLow, plot?.yHigh];
  return (
    ["curves", "smith", "contours"].includes(plot?.kind) &&
    Array.isArray(plot.quantities) &&
    plot.quantities.length > 0 &&
    plot.quantities.every(isListed) &&
    isAxisName(plot.x) &&
    (plot.kind !== "contours" || (isAxisName(plot.y) && plot.y !== plot.x)) &&
    (!plot.step || findInput(plot.step) >= 0) &&
    [undefined, ...POINT_COUNTS].includes(plot.pointCount) &&
    limits.every((limit) => limit === undefined || Number.isFinite(limit))
  );
}
