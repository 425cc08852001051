// A spec's goals at the present point: their worst values, their masks, and pass or fail.
import { createElement, formatQuantity } from "#format";
import page from "#page";
import { state } from "#state";
import { predictGrid, quantities } from "#table";

const goals = page.goals.map((goal) => {
  const columns = goal.points.map(([index, values]) => [index, Float64Array.from(values)]);
  // Goals that have the same points share one prediction.
  const firstIndex = page.goals.findIndex(({ points }) => `${points}` === `${goal.points}`);
  return { ...goal, grid: { key: `goal ${firstIndex}:`, columns: new Map(columns) } };
});

/** Return the goal's worst value and smallest margin at `point`. NaN has the margin -Infinity. */
function evaluateGoal(goal, point) {
  const table = predictGrid(point, goal.grid);
  let worst = { margin: Infinity };
  for (const [bound, sign] of goal.bounds) {
    for (const [row, value] of table.evaluate(goal.node).re.entries()) {
      const margin = Number.isNaN(value) ? -Infinity : sign * (value - bound);
      if (margin < worst.margin) worst = { margin, value, row, sign };
    }
  }
  return { ...worst, table, isMet: goal.isObjective || worst.margin >= 0 };
}

export const evaluateGoals = (point) => goals.map((goal) => evaluateGoal(goal, point));

/** Return the limits on `quantity`, each with its extent along the input `x`. */
export function listMasks(quantity, x) {
  return goals
    .filter((goal) => !goal.isObjective && goal.quantity === quantity.name)
    .flatMap((goal) => {
      const { isMet } = evaluateGoal(goal, state.point);
      const values = goal.grid.columns.get(x);
      if (!values || quantity.isPerDesign) return [];
      const [low, high] = [Math.min(...values), Math.max(...values)];
      return goal.bounds.map(([bound, sign]) => ({ low, high, bound, sign, isMet }));
    });
}

/** Return the text and the class of the whole spec's outcome, from `evaluateGoals`. */
export function summarizeGoals(results) {
  const missedCount = results.filter(({ isMet }) => !isMet).length;
  const limitCount = goals.filter(({ isObjective }) => !isObjective).length;
  if (missedCount)
    return { textContent: `fails ${missedCount} of ${limitCount}`, className: "fail" };
  const isOutside = ({ table }, index) =>
    table.findViolations([quantities.get(goals[index].quantity)]).length;
  if (results.some(isOutside)) return { textContent: "outside the domain", className: "fail" };
  return { textContent: limitCount ? "passes" : "", className: "pass" };
}

export function showGoals() {
  const results = evaluateGoals(state.point);
  const items = results.map(({ value, margin, row, sign, table, isMet }, index) => {
    const { text, isObjective, quantity: name } = goals[index];
    const quantity = quantities.get(name);
    const details = [formatQuantity(value, quantity.unit)];
    const bound = table.computeInterval(quantity)?.[sign > 0 ? 0 : 1][row];
    const uncertainty = Math.abs(bound - table.evaluate(quantity.node).re[row]);
    if (uncertainty) details.push(`± ${formatQuantity(uncertainty, quantity.unit, 2)}`);
    const outcome = isMet ? (uncertainty > margin ? "marginal" : "pass") : "fail";
    const mark = isObjective ? "" : createElement("b", { className: outcome }, outcome);
    const worst = createElement("span", {}, details.join(" "), " ", mark);
    return createElement("li", {}, createElement("span", {}, text), worst);
  });
  document.getElementById("goals").replaceChildren(...items);
  Object.assign(document.getElementById("outcome"), summarizeGoals(results));
}
