// Numbers and units as text, and the elements that hold text.

const PREFIXED_UNITS = new Set(["m", "s", "Hz", "V", "A", "W", "F", "H", "C", "S", "ohm", "J"]);
const PREFIXES = ["a", "f", "p", "n", "µ", "m", "", "k", "M", "G", "T"];
const UNIT_INDEX = PREFIXES.indexOf("");

/** Return an element. A child that is a string stays text, whatever it contains. */
export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const createButton = (text, onclick, properties = {}) =>
  createElement("button", { type: "button", onclick, ...properties }, text);

export const formatUnit = (unit) => unit.replace(/^u(?=[A-Zmso])/, "µ").replace(/^(.?)ohm$/, "$1Ω");

export function formatNumber(value, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const rounded = Number(value.toPrecision(digits));
  const isExtreme = rounded && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e7);
  return isExtreme ? rounded.toExponential() : String(rounded);
}

/** Return {factor, unit}, with the SI prefix that suits `magnitude` if `unit` takes one. */
export function selectPrefix(magnitude, unit) {
  const isScalable = PREFIXED_UNITS.has(unit) && magnitude > 0 && Number.isFinite(magnitude);
  const index = isScalable ? UNIT_INDEX + Math.floor(Math.log10(magnitude) / 3 + 1e-9) : UNIT_INDEX;
  if (!(index in PREFIXES)) return { factor: 1, unit: formatUnit(unit) };
  return { factor: 1000 ** (index - UNIT_INDEX), unit: PREFIXES[index] + formatUnit(unit) };
}

export function formatQuantity(value, siUnit, digits = 4) {
  if (!Number.isFinite(value)) return "–";
  const { factor, unit } = selectPrefix(Math.abs(value), siUnit);
  return `${formatNumber(value / factor, digits)} ${unit}`.trim();
}

/** Return a `value` of `input`: its option, or a number in the user's unit. */
export function formatInput(input, value, digits = 5) {
  if (input.isText) return input.choices.find((choice) => choice.value === value)?.label ?? "–";
  return `${formatNumber(value / input.factor, digits)} ${formatUnit(input.unit)}`.trim();
}

export const formatLabel = (name, unit) => (unit ? `${name} (${formatUnit(unit)})` : name);

/** Return the SI value of a typed `text`, such as "2.4", "2400 MHz" or "2.4G"; NaN if invalid. */
export function parseInput(input, text) {
  const match = /^([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*(\S*)$/i.exec(
    text.trim().replace("−", "-"),
  );
  if (!match) return Number.NaN;
  const suffix = match[2].replace(/[µμ]/, "u").replace(/[ΩΩ]/, "ohm");
  const factors = new Map([...input.unitFactors, ["", input.factor]]);
  // Letter case decides only between milli and mega.
  const similar = [...factors.keys()].filter((key) => key.toLowerCase() === suffix.toLowerCase());
  const factor = factors.get(similar.length === 1 ? similar[0] : suffix);
  return Number((match[1] * factor).toPrecision(15));
}
