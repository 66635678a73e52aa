// Elements and drawings. A string becomes a text node, so a name can never be markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(2).filter(Boolean));
  return node;
}

export const html = (tag, classes, ...children) =>
  fill(document.createElement(tag), classes ? { class: classes } : {}, children);

const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A name in right-to-left script must not turn the arrows around it.
export const name = (text) => html("bdi", "", text);

export const chain = (episode) =>
  html("span", "chain", episode.map((type, step) => [step > 0 && html("span", "arrow", " → "), name(type)]));

const LANE = 24;
const RADIUS = 8;

// One lane a step, and one panel an occurrence. The panels share a scale, so their gaps can be compared.
export function timeLines({ episode, occurrences }, clock) {
  const offsets = occurrences.map((events) => events.map((e) => Date.parse(e.time) - Date.parse(events[0].time)));
  const longest = Math.max(1, ...offsets.flat());
  const lanes = episode.map((type, step) => html("li", "", html("b", "", `${step + 1}`), name(type)));
  const panels = occurrences.map((events, n) =>
    html("figure", "", occurrence(events, offsets[n].map((offset) => offset / longest)),
      html("figcaption", "", html("span", "", clock(events[0].time)), html("span", "", span(offsets[n].at(-1))))));
  return html("div", "time-lines", html("ol", "lanes", lanes), panels);
}

function span(milliseconds) {
  return milliseconds < 1000 ? `+${milliseconds} ms` : `+${(milliseconds / 1000).toFixed(1)} s`;
}

// Each event is a pie of its probability: a dashed stroke that is as wide as the pie's radius.
function occurrence(events, shares) {
  const x = (step) => `${100 * shares[step]}%`;
  const y = (step) => LANE * (step + 0.5);
  const links = events.slice(1).map((_, step) =>
    svg("line", { class: "link", x1: x(step), y1: y(step), x2: x(step + 1), y2: y(step + 1) }));
  const dots = events.map(({ type, time, probability }, step) =>
    svg("g", {},
      svg("title", {}, `${type} at ${time}, probability ${probability}`),
      svg("circle", { class: "ring", cx: x(step), cy: y(step), r: RADIUS }),
      svg("circle", { class: "pie", cx: x(step), cy: y(step), r: RADIUS / 2, "stroke-width": RADIUS,
        pathLength: 1, "stroke-dasharray": `${probability} 1` }),
      svg("text", { x: x(step), y: y(step), dx: RADIUS + 4, dy: 4 }, `${Math.round(100 * probability)}%`)));
  return svg("svg", { height: LANE * events.length }, links, dots);
}

// The newest value is at the right edge. A short history is stretched, up to fourfold.
export function sparkline(values, most) {
  const top = Math.max(...values) || 1;
  const slots = Math.max(values.length, most / 4) - 1;
  const x = (n) => 100 - (100 * (values.length - 1 - n)) / slots;
  const line = values.map((value, n) => `${x(n)},${29 - (26 * value) / top}`).join(" ");
  return svg("svg", { class: "spark", viewBox: "0 0 100 30", preserveAspectRatio: "none", "aria-hidden": true },
    values.length > 1 && [svg("polygon", { points: `${x(0)},30 ${line} 100,30` }), svg("polyline", { points: line })]);
}

export function bar(share) {
  const filled = html("span", "");
  filled.style.width = `${100 * share}%`;
  return html("span", "bar", filled);
}
