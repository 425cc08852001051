// A list, or a slider with a typed field, for each input.
import { createElement, formatInput, formatNumber, formatUnit, parseInput } from "#format";
import { isAllowed, setInputs, state } from "#state";
import { interpolateInput, normalizeInput } from "#table";

const STEP_COUNT = 200;
const FIELD_DIGITS = 7;

/** Return the value at `fraction` of the range, without the digits that a step does not resolve. */
export function roundInput(input, fraction) {
  const value = interpolateInput(input, fraction);
  if (input.isInteger) return Math.round(value);
  if (fraction === 0 || fraction === 1) return value;
  const step = interpolateInput(input, fraction + 1 / STEP_COUNT) - value;
  const resolution = input.factor * 10 ** Math.floor(Math.log10((1.001 * step) / input.factor));
  return Number((Math.round(value / resolution) * resolution).toPrecision(12));
}

/** Return a text field for a value of `input`. It calls `onValue` for a valid one. */
export function createField(input, onValue, properties = {}) {
  const field = createElement("input", { type: "text", spellcheck: false, ...properties });
  field.oninput = () => field.setCustomValidity("");
  field.onchange = () => {
    const value = parseInput(input, field.value);
    if (isAllowed(input, value)) return onValue(value);
    if (!field.value.trim() && !field.required) return onValue(undefined);
    const kind = `${input.isLog ? "positive " : ""}${input.isInteger ? "whole " : ""}number`;
    field.setCustomValidity(`Enter a ${kind}, such as ${formatInput(input, input.value)}.`);
    field.reportValidity();
  };
  return field;
}

/** Return {element, update} of the control of `input`, whose index is `index`. */
export function createControl(input, index) {
  const id = `input-${index}`;
  const label = createElement("label", { htmlFor: id, title: input.name }, input.name);
  const element = createElement("div", { className: "control" }, label);
  const setValue = (value) => setInputs([index, value]);
  if (input.choices.length) {
    const options = input.choices.map(({ value }) => new Option(formatInput(input, value), value));
    const list = createElement("select", { id, onchange: () => setValue(Number(list.value)) });
    list.append(...options);
    element.append(list);
    return { element, update: () => Object.assign(list, { value: state.point[index] }) };
  }
  const field = createField(input, setValue, { id, required: true });
  const max = input.isInteger ? Math.min(STEP_COUNT, input.high - input.low) : STEP_COUNT;
  const slider = createElement("input", { type: "range", id: `slider-${index}`, max });
  Object.assign(slider, { ariaLabel: input.name, hidden: input.low === input.high });
  slider.oninput = () => setValue(roundInput(input, slider.value / max));
  element.append(field, createElement("span", {}, formatUnit(input.unit)), slider);

  function update() {
    const value = state.point[index];
    const fraction = normalizeInput(input, value);
    field.value = formatNumber(value / input.factor, FIELD_DIGITS);
    field.setCustomValidity("");
    // Rounding must not move a slider back, or the arrow keys could not advance it.
    if (roundInput(input, slider.value / max) !== value) slider.value = fraction * max;
    slider.ariaValueText = formatInput(input, value);
    element.classList.toggle("outside", fraction < -1e-9 || fraction > 1 + 1e-9);
  }
  return { element, update };
}
