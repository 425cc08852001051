// The frame of one plot: its legend, its chart, a note and its editor.
import { ContoursChart } from "#contours";
import { CurvesChart } from "#curves";
import { createEditor } from "#editor";
import { createButton, createElement } from "#format";
import { SmithChart } from "#smith";
import { replacePlot } from "#state";
import { quantities } from "#table";

const CHARTS = { curves: CurvesChart, smith: SmithChart, contours: ContoursChart };

export class Panel {
  #legend = createElement("div", { className: "legend" });
  #note = createElement("div", { className: "note" });
  #editor = createElement("div", { className: "editor", hidden: true });
  #editButton = createButton("Edit", () => this.toggleEditor(), {
    ariaExpanded: false,
    className: "edit",
  });
  container = createElement("div", { className: "chart", role: "img" });
  element = createElement(
    "figure",
    {},
    createElement("figcaption", {}, this.#legend, this.#editButton),
    this.#editor,
    this.container,
    this.#note,
  );

  get width() {
    return this.container.clientWidth;
  }

  /** Show `plot`, from the next `update` on. */
  setPlot(plot) {
    this.plot = plot;
    this.view?.chart?.destroy();
    this.view = new CHARTS[plot.kind](plot, this);
    this.isCostly =
      plot.kind === "contours" || plot.quantities.some((name) => quantities.get(name).hasReduction);
    this.container.ariaLabel = `${plot.quantities.join(", ")} against ${plot.x}`;
    if (!this.#editor.hidden) this.#fillEditor();
  }

  update() {
    this.view.update();
  }

  toggleEditor() {
    this.#editor.hidden = !this.#editor.hidden;
    this.#editButton.ariaExpanded = !this.#editor.hidden;
    if (this.#editor.hidden) return;
    this.#fillEditor();
    this.#editor.querySelector("[name=quantity-0]").focus();
  }

  showLegend(children) {
    this.#legend.replaceChildren(...children);
  }

  showNote(children) {
    const hadFocus = this.#note.contains(document.activeElement);
    this.#note.replaceChildren(...children);
    if (hadFocus) this.#note.querySelector("button")?.focus();
  }

  #fillEditor() {
    const active = this.#editor.contains(document.activeElement) ? document.activeElement : null;
    const items = createEditor(this.plot, (plot) => replacePlot(this.plot, plot));
    const index = items.findIndex(({ control }) => active && control?.name === active.name);
    if (index < 0 || active.type !== "select-one") {
      this.#editor.replaceChildren(...items);
      items[index]?.control.focus();
      return;
    }
    // The list that has the focus stays, since a new one would restart a search by typing.
    const [label, { onchange, value }] = [active.parentElement, items[index].control];
    for (const child of [...this.#editor.children]) if (child !== label) child.remove();
    label.before(...items.slice(0, index));
    label.after(...items.slice(index + 1));
    Object.assign(active, { onchange, value });
  }
}
