// Complex quantities on a Smith chart.
import * as drawing from "#drawing";
import { formatNumber } from "#format";
import page from "#page";
import { findNearestSweep } from "#simulated";
import { state } from "#state";
import { findInput, inputs, predictGrid, quantities } from "#table";

const LEVELS = [0.2, 0.5, 1, 2, 5];
const MAX_RADIUS = 1.04;

/** Return a uPlot chart of the complex plane around the unit circle, on which `draw` draws. */
export function createPolarChart(panel, draw) {
  const getRange = (chart, side) => {
    const radius = (MAX_RADIUS * chart[side]) / Math.min(chart.width, chart.height);
    return [-radius, radius];
  };
  const options = {
    width: panel.width,
    height: drawing.HEIGHT,
    padding: [0, 0, 0, 0],
    legend: { show: false },
    cursor: { x: false, y: false, drag: { x: false }, points: { show: false } },
    scales: {
      x: { time: false, range: (chart) => getRange(chart, "width") },
      y: { range: (chart) => getRange(chart, "height") },
    },
    axes: [{ show: false }, { show: false }],
    series: [{}, { paths: () => null, points: { show: false } }],
    hooks: { draw: [(chart) => drawing.drawClipped(chart, draw)] },
  };
  return new uPlot(
    options,
    [
      [-1, 1],
      [-1, 1],
    ],
    panel.container,
  );
}

/** Draw the circles of constant normalized resistance and reactance. */
export function drawSmithGrid(ctx, toPixel, color = drawing.getColor("grid")) {
  const sweep = Array.from({ length: 61 }, (_, i) => Math.tan((i / 60.001) * (Math.PI / 2)));
  const locate = (r, x) => {
    const denominator = (r + 1) ** 2 + x ** 2;
    return toPixel((r * r + x * x - 1) / denominator, (2 * x) / denominator);
  };
  for (const level of [0, ...LEVELS]) {
    for (const sign of [-1, 1]) {
      const circle = sweep.map((t) => locate(level, sign * t * (1 + level)));
      drawing.strokeLine(ctx, circle, level ? color : drawing.getColor("muted"));
      drawing.strokeLine(
        ctx,
        sweep.map((r) => locate(r, sign * level)),
        color,
      );
    }
  }
}

export class SmithChart {
  constructor(plot, panel) {
    this.shown = plot.quantities.map((name) => quantities.get(name));
    Object.assign(this, {
      panel,
      x: findInput(plot.x),
      grid: drawing.createSweep(plot, this.shown),
    });
  }

  update() {
    const { shown, grid } = this;
    this.tables = [state.point, ...state.pins].map((point) => predictGrid(point, grid));
    this.marker = predictGrid(state.point);
    this.simulated = findNearestSweep(state.point, this.x, shown[0]);
    this.chart ??= createPolarChart(this.panel, this.#draw.bind(this));
    this.chart.batch(() => this.chart.setData(this.chart.data));
    const entries = shown.map((quantity, index) => {
      const text = formatReflection(quantity.name, this.marker.evaluate(quantity.node));
      return drawing.createLegendEntry(quantity, drawing.getSeriesColor(index), text);
    });
    this.panel.showLegend([...entries, drawing.formatMarker(inputs[this.x], state.point[this.x])]);
    this.panel.showNote(drawing.createNote(this.tables[0].findViolations(shown), this.simulated));
  }

  #draw(ctx, toPixel) {
    drawSmithGrid(ctx, toPixel);
    for (const r of LEVELS) {
      drawing.drawText(ctx, String(r), toPixel((r - 1) / (r + 1), 0.05), drawing.getColor("muted"));
    }
    const outsideRows = this.tables[0].findOutsideRows(this.shown);
    for (const [index, quantity] of this.shown.entries()) {
      const color = drawing.getSeriesColor(index);
      const toPixels = (table) => {
        const { re, im } = table.evaluate(quantity.node);
        return Array.from(re, (x, row) => toPixel(x, im[row]));
      };
      const [present, ...pinned] = this.tables.map(toPixels);
      const outside = present.map((pixel, row) => (outsideRows[row] ? pixel : [Number.NaN]));
      drawing.strokeLine(ctx, outside, drawing.getHatching(ctx), 16);
      this.#drawInterval(ctx, quantity, toPixel, color);
      drawing.strokeLine(ctx, present, color, 2);
      for (const [pin, pixels] of pinned.entries()) {
        drawing.strokeLine(ctx, pixels, color, 1.3, drawing.PIN_DASHES[pin]);
      }
      if (this.simulated) drawing.drawCircles(ctx, toPixels(this.simulated.table), color);
      drawing.drawCircles(ctx, toPixels(this.marker), color, true);
    }
  }

  /** Fill the box of the intervals of the real and imaginary part at each point. */
  #drawInterval(ctx, { name }, toPixel, color) {
    const parts = ["re", "im"].map((form) => quantities.get(`${name}_${form}`));
    const [re, im] = parts.map((part) => part && this.tables[0].computeInterval(part));
    if (!re || !im) return;
    ctx.beginPath();
    for (const row of re[0].keys()) {
      const [[left, bottom], [right, top]] = [0, 1].map((i) => toPixel(re[i][row], im[i][row]));
      ctx.rect(left, top, right - left, bottom - top);
    }
    Object.assign(ctx, { fillStyle: color, globalAlpha: 0.2 }).fill();
    ctx.globalAlpha = 1;
  }
}

/** Return the impedance of a single-ended reflection, and any other value in polar form. */
function formatReflection(name, { re: [re], im: [im] }) {
  if (!/^S(\d+)_?\1$/.test(name)) {
    const angle = (Math.atan2(im, re) * 180) / Math.PI;
    return `${formatNumber(Math.hypot(re, im), 3)} ∠ ${formatNumber(angle, 3)}°`;
  }
  const scale = page.reference / ((1 - re) ** 2 + im ** 2);
  const [r, x] = [scale * (1 - re * re - im * im), scale * 2 * im];
  return `${formatNumber(r, 3)} ${x < 0 ? "−" : "+"} j${formatNumber(Math.abs(x), 3)} Ω`;
}
