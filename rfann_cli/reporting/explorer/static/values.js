// The table of values at the present point, the pinned points and the nearest simulation.
import { PIN_DASHES } from "#drawing";
import { createButton, createElement, formatInput, formatQuantity } from "#format";
import { evaluateGoals, summarizeGoals } from "#goals";
import page from "#page";
import { findNearestRow } from "#simulated";
import { state, updateState } from "#state";
import { findInput, inputs, predictGrid, quantities } from "#table";

const table = document.getElementById("values");
const [head, body] = [table.createTHead(), table.createTBody()];
let shownPins;

/** Return the quantities that are plotted, and then the part's own figures. */
export function listShownQuantities() {
  const names = new Set([...state.plots.flatMap((plot) => plot.quantities), ...page.figures]);
  return [...names].map((name) => quantities.get(name)).filter(({ isComplex }) => !isComplex);
}

/** Return `pin` at the present value of the first plot's sweep, so that the columns compare. */
function alignPin(pin) {
  const index = findInput(state.plots.find(({ kind }) => kind !== "contours")?.x);
  const isAligned = (i) => inputs[i].isFrequency || (i === index && inputs[i].isSwept);
  return pin.map((value, i) => (isAligned(i) ? state.point[i] : value));
}

function createPinHeading(pin, index) {
  const remove = () => {
    updateState({ pins: state.pins.toSpliced(index, 1) });
    document.getElementById("pin").focus();
  };
  const name = `Pin ${index + 1}`;
  const sample = createElement("span", { className: "dashes" });
  let position = 0;
  const stops = PIN_DASHES[index].map((length, i) => {
    position += length;
    return `${i % 2 ? "transparent" : "currentColor"} 0 ${position}px`;
  });
  sample.style.background = `repeating-linear-gradient(90deg, ${stops})`;
  const restore = () => updateState({ point: alignPin(pin) });
  return [
    sample,
    createButton(name, restore, { className: "link", title: "Go to this design" }),
    createButton("×", remove, { className: "link", ariaLabel: `Remove ${name}` }),
  ];
}

/** Rebuild the headings only when they change, since their buttons may have the focus. */
function showHeadings() {
  if (shownPins === state.pins) return;
  shownPins = state.pins;
  const goToData = () => updateState({ point: findNearestRow(state.point).point });
  const properties = { className: "link", title: "Go to this design" };
  const dataHeadings = page.rows ? [[createButton("Nearest data", goToData, properties)]] : [];
  const headings = [[], ["This design"], ...state.pins.map(createPinHeading), ...dataHeadings];
  const cells = headings.map((children) => createElement("th", { scope: "col" }, ...children));
  head.replaceChildren(createElement("tr", {}, ...cells));
}

function createRow(heading, title, cells) {
  const note = createElement("small", {}, title === heading ? "" : title);
  const first = createElement("th", { scope: "row" }, heading, " ", note);
  return createElement("tr", {}, first, ...cells.map((cell) => createElement("td", {}, cell)));
}

/** Show the figures that describe a whole sweep, such as a bandwidth, above the plots. */
function showFigures(predicted) {
  const figures = page.figures.map((name) => quantities.get(name));
  const items = figures
    .filter(({ isPerDesign }) => isPerDesign)
    .map(({ name, title, node, unit }) => {
      const [value] = predicted.evaluate(node).re;
      const text = Number.isNaN(value) ? "not in the band" : formatQuantity(value, unit);
      return createElement(
        "div",
        {},
        createElement("small", {}, title || name),
        createElement("b", {}, text),
      );
    });
  document.getElementById("figures").replaceChildren(...items);
}

export function showValues() {
  const points = [state.point, ...state.pins.map(alignPin)];
  const predicted = points.map((point) => predictGrid(point));
  const simulated = findNearestRow(state.point)?.table;
  const tables = simulated ? [...predicted, simulated] : predicted;
  const rows = listShownQuantities().map((quantity) => {
    const cells = tables.map((each) => {
      if (each === simulated && quantity.needsSweep) return "";
      const text = formatQuantity(each.evaluate(quantity.node).re[0], quantity.unit);
      if (each === simulated || !each.findViolations([quantity]).length) return text;
      return createElement("span", { className: "warning" }, `${text} (outside)`);
    });
    return createRow(quantity.name, quantity.title, cells);
  });
  if (page.goals.length) {
    const cells = points.map((point) => createElement("b", summarizeGoals(evaluateGoals(point))));
    rows.push(createRow("Spec", "", cells));
  }
  for (const [index, input] of tables.length > 1 ? inputs.entries() : []) {
    const cells = tables.map((each) => formatInput(input, each.getPoint(0)[index]));
    rows.push(Object.assign(createRow(input.name, "", cells), { className: "input" }));
  }
  showFigures(predicted[0]);
  showHeadings();
  body.replaceChildren(...rows);
}
