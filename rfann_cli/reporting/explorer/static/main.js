// Builds the page, and redraws it when the state changes.
import { createControl } from "#controls";
import { downloadText, formatCsv, formatTouchstone } from "#downloads";
import { convertPlot } from "#editor";
import { showGoals } from "#goals";
import { OUTPUTS } from "#model";
import page from "#page";
import { Panel } from "#panel";
import { changes, MAX_PINS, parseAddress, state, updateState } from "#state";
import { inputs, predictGrid } from "#table";
import { showValues } from "#values";

const MAX_IMMEDIATE_MS = 30; // costly views that take longer wait until the input pauses
const PAUSE_MS = 120;

const getElement = (id) => document.getElementById(id);
const controls = inputs.map(createControl);
const valuesView = { element: getElement("values"), update: showValues, isCostly: true };
const goalsView = { element: getElement("spec"), update: showGoals };
export const panels = [];
let frameRequest;
let pauseTimer;
let costlyDuration = 0;

/** Make `panels` match the state's plots. A panel whose plot was edited keeps its open editor. */
function updatePanels() {
  if (panels.length > state.plots.length) {
    const unused = panels.filter(({ plot }) => !state.plots.includes(plot));
    for (const panel of unused.slice(0, panels.length - state.plots.length)) {
      panel.view.chart?.destroy();
      panels.splice(panels.indexOf(panel), 1)[0].element.remove();
    }
  }
  for (const [index, plot] of state.plots.entries()) {
    panels[index] ??= new Panel();
    if (!panels[index].element.isConnected) getElement("plots").append(panels[index].element);
    if (panels[index].plot !== plot) panels[index].setPlot(plot);
  }
}

function showDomain() {
  const table = predictGrid(state.point);
  const sentences = table.findViolations().map(({ description, outputs }) => {
    const isPartial = outputs && outputs.length < OUTPUTS.length;
    return `${description}${isPartial ? `, for ${outputs.slice(0, 3).join(", ")}` : ""}`;
  });
  const text = sentences.length
    ? `Do not trust the model here: this is ${sentences.join("; ")}.`
    : "";
  if (getElement("domain").textContent !== text) getElement("domain").textContent = text;
  getElement("download-touchstone").disabled = table.columns.some(Number.isNaN);
}

function drawCostlyViews(views) {
  const start = performance.now();
  for (const view of views) {
    view.update();
    view.element.ariaBusy = false;
  }
  costlyDuration = performance.now() - start;
}

function drawPage() {
  clearTimeout(pauseTimer);
  updatePanels();
  for (const control of controls) control.update();
  getElement("pin").disabled = state.pins.length >= MAX_PINS;
  showDomain();
  const views = [...panels, ...(page.goals.length ? [goalsView] : []), valuesView];
  const costlyViews = views.filter(({ isCostly }) => isCostly);
  const isDeferred = costlyDuration > MAX_IMMEDIATE_MS;
  for (const view of views) {
    view.element.ariaBusy = isDeferred && Boolean(view.isCostly);
    if (!view.isCostly) view.update();
  }
  if (isDeferred) pauseTimer = setTimeout(drawCostlyViews, PAUSE_MS, costlyViews);
  else drawCostlyViews(costlyViews);
}

function requestDrawing() {
  cancelAnimationFrame(frameRequest);
  frameRequest = requestAnimationFrame(drawPage);
}

function rebuildCharts() {
  for (const panel of panels) panel.setPlot(panel.plot);
  requestDrawing();
}

function addPlot() {
  updateState({ plots: [...state.plots, convertPlot({ quantities: [] }, "curves")] });
  updatePanels();
  panels.at(-1).toggleEditor();
}

const actions = {
  pin: () => updateState({ pins: [...state.pins, state.point] }),
  reset: () => updateState(parseAddress("")),
  "add-plot": addPlot,
  "download-csv": () => downloadText(formatCsv(), "csv"),
  "download-touchstone": () => downloadText(formatTouchstone(), `s${page.sMatrix.length}p`),
  verdict: (event) => {
    event.preventDefault(); // the fragment holds the design
    Object.assign(getElement("about"), { open: true }).scrollIntoView();
  },
};
for (const [id, action] of Object.entries(actions)) getElement(id).onclick = action;
getElement("download-touchstone").hidden = !page.sMatrix;
getElement("add-plot").hidden = !convertPlot({ quantities: [] }, "curves");
getElement("spec").hidden = !page.goals.length;
getElement("controls").append(...controls.map(({ element }) => element));

Object.assign(state, parseAddress(location.hash));
changes.addEventListener("change", requestDrawing);
addEventListener("hashchange", () => updateState(parseAddress(location.hash)));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", rebuildCharts);
new ResizeObserver(() => {
  for (const { view, width } of panels) view.chart?.setSize({ width, height: view.chart.height });
  requestDrawing();
}).observe(getElement("plots"));
drawPage();
