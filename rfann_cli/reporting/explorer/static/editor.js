// The form that chooses what a plot shows.
import { createField } from "#controls";
import { createButton, createElement, formatLabel, formatNumber, selectPrefix } from "#format";
import page from "#page";
import { isAxis, POINT_COUNTS } from "#state";
import { findInput, inputs, quantities } from "#table";

const KINDS = { curves: "Curves", smith: "Smith chart", contours: "Contours" };
const axisNames = inputs.filter(isAxis).map(({ name }) => name);

const listQuantities = (kind) =>
  page.quantities.filter(({ isComplex }) => isComplex === (kind === "smith"));

/** Return a valid plot of `kind` that keeps what it can of `plot`; null if the model has none. */
export function convertPlot(plot, kind) {
  const available = listQuantities(kind).map(({ name }) => name);
  const kept = plot.quantities.filter((name) => available.includes(name));
  const names = kept.length ? kept : available.slice(0, 1);
  const x = plot.x ?? axisNames.find((name) => inputs[findInput(name)].isFrequency) ?? axisNames[0];
  if (!names.length || !x) return null;
  if (kind !== "contours") return { kind, quantities: names, x };
  const y = plot.y && plot.y !== x ? plot.y : axisNames.find((name) => name !== x);
  return y ? { kind, quantities: names.slice(0, 1), x, y } : null;
}

function createList(name, options, value, onValue) {
  const onchange = ({ target }) => onValue(target.value);
  const list = createElement("select", { name, onchange }, ...options);
  return Object.assign(list, { value });
}

function createQuantityOptions(kind) {
  return Array.from(
    Map.groupBy(listQuantities(kind), ({ group }) => group),
    ([label, members]) => {
      const options = members.map(
        ({ name, title }) => new Option(title ? `${name}: ${title}` : name, name),
      );
      return createElement("optgroup", { label }, ...options);
    },
  );
}

const addLabel = (text, control) => createElement("label", {}, text, control);
const createOptions = (names) => names.map((name) => new Option(name, name));

/** Return the controls of `plot`, which call `onChange` with its replacement; null to remove it. */
export function createEditor(plot, onChange) {
  const change = (fields) => onChange({ ...plot, ...fields });
  const kinds = Object.keys(KINDS).filter((kind) => convertPlot(plot, kind));
  const kindOptions = kinds.map((kind) => new Option(KINDS[kind], kind));
  const setKind = (kind) => onChange(convertPlot(plot, kind));
  const controls = [addLabel("Kind", createList("kind", kindOptions, plot.kind, setKind))];

  const slots = plot.kind === "contours" ? plot.quantities : [...plot.quantities, ""];
  for (const [index, name] of slots.entries()) {
    const options = createQuantityOptions(plot.kind);
    if (!name || plot.quantities.length > 1) options.unshift(new Option("none", ""));
    const setQuantity = (value) =>
      change({ quantities: [...new Set(slots.with(index, value).filter(Boolean))] });
    const list = createList(`quantity-${index}`, options, name, setQuantity);
    controls.push(addLabel(index ? "and" : "Quantity", list));
  }

  const setX = (x) => onChange(convertPlot({ ...plot, x }, plot.kind));
  controls.push(addLabel("Against", createList("x", createOptions(axisNames), plot.x, setX)));
  if (plot.kind === "contours") {
    const options = createOptions(axisNames.filter((name) => name !== plot.x));
    controls.push(
      addLabel(
        "and",
        createList("y", options, plot.y, (y) => change({ y })),
      ),
    );
  } else {
    controls.push(...createLimitFields(plot, "x", inputs[findInput(plot.x)], change));
    const setCount = (count) => change({ pointCount: Number(count) });
    const count = plot.pointCount ?? POINT_COUNTS[0];
    controls.push(
      addLabel("Points", createList("points", createOptions(POINT_COUNTS), count, setCount)),
    );
  }
  if (plot.kind === "curves") controls.push(...createCurveControls(plot, change));
  return [...controls, createButton("Remove this plot", () => onChange(null))];
}

function createCurveControls(plot, change) {
  const names = inputs.filter(({ name, low, high }) => name !== plot.x && low < high);
  const options = [new Option("none", ""), ...createOptions(names.map(({ name }) => name))];
  const step = createList("step", options, plot.step ?? "", (name) => change({ step: name }));
  const shown = plot.quantities.map((name) => quantities.get(name));
  const checked = plot.isLog ?? shown.every(({ isLog }) => isLog);
  const log = createElement("input", { type: "checkbox", name: "log", checked });
  log.onchange = () => change({ isLog: log.checked, yLow: undefined, yHigh: undefined });
  const { unit } = shown[0];
  const prefixes = Array.from({ length: 10 }, (_, i) => selectPrefix(1000 ** (i - 5), unit));
  const unitFactors = prefixes.map((each) => [
    each.unit.replace("µ", "u").replace("Ω", "ohm"),
    each.factor,
  ]);
  const axis = { name: "Value", unit, factor: 1, unitFactors, choices: [], value: 1 };
  return [
    ...createLimitFields(plot, "y", axis, change),
    addLabel("Family of", step),
    addLabel("Logarithmic", log),
  ];
}

function createLimitFields(plot, axisName, input, change) {
  return Object.entries({ Low: "from", High: "to" }).map(([side, word]) => {
    const name = axisName + side;
    const value =
      name in plot && plot[name] !== undefined ? formatNumber(plot[name] / input.factor, 6) : "";
    const setLimit = (limit) => change({ [name]: limit });
    const field = createField(input, setLimit, { name, value, placeholder: "auto" });
    return addLabel(formatLabel(`${input.name} ${word}`, input.unit), field);
  });
}
