// Draws curves of [time, completion, state]. `percent` gives a time's place in the view, from 0 to 100.

import { $, clamp, element } from "./dom.js";

const BLIND = ["UNSURE", "LOST"];
const ROUNDING = 1e-6;

export function drawCurves(curves, percent) {
  const x = (time) => (10 * percent(time)).toFixed(1);
  let line = "", area = "";
  for (const curve of curves) {
    const points = curve.map(([time, completion, state]) => [time, completion, BLIND.includes(state)]);
    for (const run of runs(points, 2).filter((one) => !one.text)) {
      const path = run.points.map(([time, completion]) => `${x(time)},${(99 - 96 * completion).toFixed(1)}`).join("L");
      line += `M${path}`;
      area += `M${x(run.start)},100L${path}V100Z`;
    }
  }
  $("#curve").setAttribute("d", line);
  $("#area").setAttribute("d", area);
  const states = curves.flatMap((curve) => runs(curve, 2));
  $("#states").replaceChildren(...states.map((one) => over(percent, "i", one.start, one.end, { className: one.text, title: one.text })));
}

/** Returns an element over a stretch of the view, or nothing if that is out of sight. */
export function over(percent, tag, start, end, properties) {
  if (percent(end) < -ROUNDING || percent(start) > 100 + ROUNDING) return "";
  const [left, right] = [start, end].map((time) => clamp(percent(time), 0, 100));
  const made = element(tag, properties);
  made.style.left = `${left}%`;
  if (tag === "i" || end > start) made.style.width = `${right - left}%`;
  return made;
}

/** Returns the stretches over which one field of the points stays the same. */
export function runs(points, field, end = points.at(-1)?.[0]) {
  const found = [];
  for (const point of points) {
    if (found.at(-1)?.text !== point[field]) found.push({ text: point[field], start: point[0], end, points: [] });
    if (found.length > 1) found.at(-2).end = found.at(-1).start;
    found.at(-1).points.push(point);
  }
  return found.filter((one) => one.end > one.start);
}
