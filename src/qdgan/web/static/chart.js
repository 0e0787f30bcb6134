// Quality against diversity: each run's curve over temperature, its current point, and real text.

import { make } from "./pages.js";

const [HEIGHT, LEFT, BOTTOM, EDGE] = [270, 42, 24, 12];

/** From values to pixels, and round values for the grid. */
function scale(values, from, to) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = 0.08 * (most - least) || 0.05;
  const [low, span] = [least - margin, most - least + 2 * margin];
  const power = 10 ** Math.floor(Math.log10(span / 6));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => span / size <= 6);
  const ticks = Array.from({ length: 7 }, (_, i) => +((Math.ceil(low / step) + i) * step).toPrecision(6));
  const at = (value) => from + ((value - low) / span) * (to - from);
  return Object.assign(at, { ticks: ticks.filter((tick) => tick <= low + span) });
}

/** `runs` share their metrics. Each has `points`, a map from temperature to figures. */
export function chart(runs, temperature, width) {
  const { real, metrics: [quality, diversity] } = runs[0];
  const all = [real, ...runs.flatMap((run) => [...run.points.values()])];
  // As in the report, up and to the right is better.
  const axis = ({ name, direction }, ends) =>
    scale(all.map((point) => point[name]), ...(direction.startsWith("Lower") ? ends.reverse() : ends));
  const [x, y] = [axis(diversity, [LEFT, width - EDGE]), axis(quality, [HEIGHT - BOTTOM, EDGE])];
  const place = (point) => [x(point[diversity.name]), y(point[quality.name])];
  const grid = [
    ...x.ticks.flatMap((tick) => [
      make("line", { class: "grid", x1: x(tick), x2: x(tick), y1: EDGE, y2: HEIGHT - BOTTOM }),
      make("text", { x: x(tick), y: HEIGHT - 7, "text-anchor": "middle" }, `${tick}`),
    ]),
    ...y.ticks.flatMap((tick) => [
      make("line", { class: "grid", x1: LEFT, x2: width - EDGE, y1: y(tick), y2: y(tick) }),
      make("text", { x: LEFT - 7, y: y(tick) + 4, "text-anchor": "end" }, `${tick}`),
    ]),
  ];
  const curves = runs.map(({ points, colour }) => {
    const places = [...points].sort(([a], [b]) => a - b).map(([, point]) => place(point));
    return make(
      "g",
      { fill: colour },
      make("polyline", { points: places.join(" "), fill: "none", stroke: colour, "stroke-width": 1.7 }),
      places.map(([cx, cy]) => make("circle", { cx, cy, r: 2.3 })),
    );
  });
  const current = runs.filter((run) => run.points.has(temperature)).map(({ points, colour }) => {
    const [cx, cy] = place(points.get(temperature));
    return make("circle", { class: "current", cx, cy, r: 7.5, fill: colour, stroke: "#fff", "stroke-width": 2 });
  });
  const [across, up] = place(real);
  const label = { class: "real", x: Math.min(across + 4, width - 64), y: up - 10 };
  const star = [make("path", { class: "real", d: `M${across} ${up - 6}l6 6l-6 6l-6-6z` }), make("text", label, "real text")];
  const title = (metric) => [`${metric.title} `, make("span", { class: "aside" }, `${metric.name}. ${metric.direction}`)];
  const description = `${quality.title} against ${diversity.title}, over temperature`;
  return [
    make("p", { class: "axis", title: quality.meaning }, title(quality)),
    make("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": description }, grid, curves, current, star),
    make("p", { class: "axis across", title: diversity.meaning }, title(diversity)),
  ];
}
