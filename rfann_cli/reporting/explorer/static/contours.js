// One quantity over two inputs; on a Smith chart if those are a reflection coefficient.
import * as drawing from "#drawing";
import { formatQuantity } from "#format";
import page from "#page";
import { createPolarChart, drawSmithGrid } from "#smith";
import { setInputs, state } from "#state";
import { createGrid, findInput, inputs, predictGrid, quantities } from "#table";

const POINT_COUNT = 33; // on each axis
const REDUCED_POINT_COUNT = 9; // for a figure that needs a whole sweep at each point
const MAX_LEVEL_COUNT = 12;
const LABEL_SPACING = 42; // in pixels

export class ContoursChart {
  constructor(plot, panel) {
    this.panel = panel;
    this.quantity = quantities.get(plot.quantities[0]);
    this.reflection = page.reflectionInputs.find(({ x, y }) => x === plot.x && y === plot.y);
    this.indices = [plot.x, plot.y].map(findInput);
    this.count = this.quantity.hasReduction ? REDUCED_POINT_COUNT : POINT_COUNT;
    this.grid = createGrid(this.indices.map((index) => ({ index, count: this.count })));
  }

  update() {
    const { quantity } = this;
    const table = predictGrid(state.point, this.grid);
    const [xs, ys] = this.indices.map((index) => table.getColumn(index));
    this.positions = Array.from(xs, (x, row) => this.#toPlane(x, ys[row]));
    this.values = table.evaluate(quantity.node).re;
    this.outsideRows = table.findOutsideRows([quantity]);
    this.chart ??= this.#createChart();
    this.chart.batch(() => this.chart.setData(this.chart.data));
    const [value] = predictGrid(state.point).evaluate(quantity.node).re;
    const range = this.#findRange().map((each) => formatQuantity(each, quantity.unit));
    const entry = drawing.createLegendEntry(quantity, drawing.getColor("text"), value);
    this.panel.showLegend([entry, `from ${range.join(" to ")}`]);
    this.panel.showNote(drawing.createNote(table.findViolations([quantity]), null));
  }

  /** Return the chart's coordinates of two values of the inputs. */
  #toPlane(x, y) {
    const { form = "re", period } = this.reflection ?? {};
    if (form === "re") return [x, y];
    const [radius, angle] = [form === "db" ? 10 ** (x / 20) : x, (2 * Math.PI * y) / period];
    return [radius * Math.cos(angle), radius * Math.sin(angle)];
  }

  /** Invert `#toPlane`. A phase is within half a turn of the middle of its range. */
  #fromPlane(x, y) {
    const { form = "re", period } = this.reflection ?? {};
    if (form === "re") return [x, y];
    const { low, high } = inputs[this.indices[1]];
    const [radius, phase] = [Math.hypot(x, y), (Math.atan2(y, x) * period) / (2 * Math.PI)];
    const turns = Math.round((phase - (low + high) / 2) / period);
    return [form === "db" ? 20 * Math.log10(radius) : radius, phase - turns * period];
  }

  /** Return the extremes within the domain, or of all values if none is inside. */
  #findRange() {
    const finite = this.values.filter(Number.isFinite);
    const inside = this.values.filter((y, row) => Number.isFinite(y) && !this.outsideRows[row]);
    return [Math.min, Math.max].map((reduce) => reduce(...(inside.length ? inside : finite)));
  }

  #createChart() {
    const draw = this.#draw.bind(this);
    const chart = this.reflection ? createPolarChart(this.panel, draw) : this.#createAxes(draw);
    chart.over.onclick = ({ offsetX, offsetY }) => {
      const values = this.#fromPlane(chart.posToVal(offsetX, "x"), chart.posToVal(offsetY, "y"));
      setInputs(...this.indices.map((index, i) => drawing.snapInput(index, values[i])));
    };
    return chart;
  }

  #createAxes(draw) {
    const [x, y] = this.indices.map((index) => inputs[index]);
    const createScale = ({ low, high, isLog }) => ({
      time: false,
      distr: isLog ? 3 : 1,
      range: () => [low, high],
    });
    const options = {
      width: this.panel.width,
      height: drawing.HEIGHT,
      padding: [8, 14, 0, 0],
      legend: { show: false },
      cursor: { drag: { x: false }, points: { show: false } },
      scales: { x: createScale(x), y: createScale(y) },
      axes: [drawing.createInputAxis(x, 24), drawing.createInputAxis(y, 48)],
      series: [{}, { paths: () => null, points: { show: false } }],
      hooks: { draw: [(chart) => drawing.drawClipped(chart, draw)] },
    };
    const data = [x, y].map(({ low, high }) => [low, high]);
    return new uPlot(options, data, this.panel.container);
  }

  #draw(ctx, toPixel) {
    const { count, values } = this;
    const pixels = this.positions.map((position) => toPixel(...position));
    const cells = [...values.keys()]
      .filter((row) => row % count < count - 1 && row + count < values.length)
      .map((row) => [row, row + 1, row + count + 1, row + count])
      .filter((corners) => corners.every((row) => Number.isFinite(values[row])))
      .filter((corners) => !this.reflection || this.#isOnChart(corners));
    const [insideCells, outsideCells] = [false, true].map((isOutside) =>
      cells.filter((corners) => corners.some((row) => this.outsideRows[row]) === isOutside),
    );
    const [low, high] = this.#findRange();
    const levels = high > low ? drawing.listLinearTicks(low, high, MAX_LEVEL_COUNT) : [];
    const toPolygon = (corners) => corners.map((row) => [...pixels[row], values[row]]);
    const polygons = (insideCells.length ? insideCells : cells).map(toPolygon);
    // Each level adds a translucent layer where the quantity is above it.
    const color = drawing.getSeriesColor(0);
    const layers = levels.map((level) => polygons.map((polygon) => clipPolygon(polygon, level)));
    ctx.globalAlpha = 0.07;
    for (const layer of [polygons, ...layers]) fillPolygons(ctx, layer, color);
    ctx.globalAlpha = 1;
    fillPolygons(ctx, outsideCells.map(toPolygon), drawing.getHatching(ctx));
    if (this.reflection) drawSmithGrid(ctx, toPixel, drawing.getColor("overlay"));
    this.#drawLevels(ctx, levels, layers, color);
    const locate = (point) => toPixel(...this.#toPlane(...this.indices.map((i) => point[i])));
    const textColor = drawing.getColor("text");
    for (const [index, pin] of state.pins.entries()) {
      drawing.drawText(ctx, String(index + 1), locate(pin), textColor);
    }
    drawing.drawCircles(ctx, [locate(state.point)], textColor, true);
  }

  #isOnChart(corners) {
    return corners.every((row) => Math.hypot(...this.positions[row]) <= 1.001);
  }

  /** Draw the contour lines, and label each one where no other label is near. */
  #drawLevels(ctx, levels, layers, color) {
    const labels = [];
    const isFree = ([x, y]) =>
      labels.every(([[u, v]]) => Math.hypot(x - u, y - v) > LABEL_SPACING * uPlot.pxRatio);
    for (const [index, level] of levels.entries()) {
      const segments = layers[index]
        .map((polygon) => polygon.filter((vertex) => vertex[2] === level).map((v) => v.slice(0, 2)))
        .filter((segment) => segment.length > 1);
      drawing.strokeLine(
        ctx,
        segments.flatMap((segment) => [...segment, [Number.NaN]]),
        color,
      );
      const pixel = segments.slice(segments.length / 2).find(([start]) => isFree(start))?.[0];
      if (pixel) labels.push([pixel, formatQuantity(level, this.quantity.unit, 8)]);
    }
    for (const [pixel, text] of labels)
      drawing.drawText(ctx, text, pixel, drawing.getColor("text"));
  }
}

/** Return the part of `polygon`, whose vertices are [x, y, value], that is above `level`. */
function clipPolygon(polygon, level) {
  const clipped = [];
  for (const [index, vertex] of polygon.entries()) {
    const next = polygon[(index + 1) % polygon.length];
    if (vertex[2] > level) clipped.push(vertex);
    if (vertex[2] > level === next[2] > level) continue;
    const fraction = (level - vertex[2]) / (next[2] - vertex[2]);
    clipped.push([...[0, 1].map((i) => vertex[i] + fraction * (next[i] - vertex[i])), level]);
  }
  return clipped;
}

function fillPolygons(ctx, polygons, fillStyle) {
  ctx.beginPath();
  for (const polygon of polygons) {
    for (const [index, [x, y]] of polygon.entries()) ctx[index ? "lineTo" : "moveTo"](x, y);
  }
  Object.assign(ctx, { fillStyle }).fill();
}
