// Polls state.json and redraws the sections that changed. Addresses are relative, to work behind a proxy.

import { bar, chain, html, name, sparkline, timeLines } from "./draw.js";

const STATUS = {
  healthy: ["Healthy", "good"],
  standby: ["Standing by", "good"],
  behind: ["Catching up", "warn"],
  starting: ["Not ready", "warn"],
  stalled: ["Stalled", "bad"],
  lost: ["No connection", "bad"],
};

const byId = (id) => document.getElementById(id);
const count = new Intl.NumberFormat("en", { maximumFractionDigits: 0 }).format;
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 }).format;
const amount = (value) => (value < 0.01 && value > 0 ? "< 0.01" : value < 10 ? rough(value) : count(value));
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const clock = (time) => time.slice(11, 19);
const tag = (text, tone) => html("span", `tag ${tone}`, text);
const heading = (text, note) => html("h2", "", text, note && html("span", "quiet", note));

let today = "";
const moment = (time) => `${time.startsWith(today) ? "" : `${time.slice(0, 10)} `}${time.slice(11, 16)}`;

function tiles({ firing_count, rates, read, dropped, lag, source_count, buffered }) {
  const tile = (label, value, note, tone, drawing) =>
    html("div", `card tile ${tone}`, html("span", "quiet", label), html("strong", "", value), drawing,
      html("span", "quiet note", note));
  const [reads, drops] = [0, 1].map((column) => rates.points.map((point) => point[column]));
  const recent = reads.slice(-5);
  const rate = recent.length ? amount(recent.reduce((a, b) => a + b) / recent.length) : "–";
  const lost = Object.values(dropped).reduce((a, b) => a + b, 0);
  const reasons = Object.entries(dropped).map(([reason, n]) => `${count(n)} ${reason.replaceAll("_", " ")}`);
  return [
    tile("Firing", count(firing_count), `among ${plural(source_count, "source")}`, firing_count ? "bad" : ""),
    tile("Events a second", rate, `${count(read)} read`, "", sparkline(reads, rates.most)),
    tile("Dropped", count(lost), reasons.join(", ") || "none since the start", lost ? "warn" : "",
      drops.some(Boolean) && sparkline(drops, rates.most)),
    tile("Records behind", count(lag), `${plural(buffered, "event")} in memory`, ""),
  ];
}

// A record's figures are those of the window in which its chain last changed, and so they carry that time.
function figures({ expected_count, usual_count, chance_count, window_end }, window) {
  const baseline = usual_count ? `${amount(usual_count)} usually` : `${amount(chance_count)} by chance`;
  return `${amount(expected_count)} times in the ${window} to ${moment(window_end)}, against ${baseline}`;
}

const evidence = (record, sentence) => [
  html("p", "quiet", sentence),
  record.occurrences.length > 0 && timeLines(record, clock),
];

function firing({ firing: records, firing_count, window, search }) {
  const cards = records.map((record) =>
    html("article", "card incident",
      html("div", "title", html("h3", "", name(record.source)), html("span", "quiet", `since ${moment(record.started)}`)),
      html("p", "headline", chain(record.episode)),
      evidence(record, figures(record, window))));
  const note = records.length < firing_count && `${records.length} of ${count(firing_count)}`;
  const none = search ? "No incident of a matching source is firing." : "Nothing is firing.";
  return [heading("Firing incidents", note), cards.length ? cards : html("p", "card empty quiet", none)];
}

const opened = new Set();

function resolved({ resolved: records }) {
  for (const incident of opened) if (!records.some((r) => r.incident === incident)) opened.delete(incident);
  const rows = records.map((record) => {
    const times = html("span", "quiet", `${moment(record.started)} to ${moment(record.window_end)}`);
    const row = html("details", "",
      html("summary", "", html("b", "", name(record.source)), " ", times, " ", chain(record.episode)),
      evidence(record, record.summary));
    row.open = opened.has(record.incident);
    row.addEventListener("toggle", () => (row.open ? opened.add(record.incident) : opened.delete(record.incident)));
    return row;
  });
  return rows.length ? [heading("Recently resolved"), html("div", "card rows", rows)] : [];
}

function sources({ sources: views, source_count, window, search }) {
  const rows = views.map((view) =>
    html("article", "source",
      html("div", "",
        html("div", "title", html("h3", "", name(view.name)),
          view.firing > 0 && tag("firing", "bad"), view.over_budget && tag("over budget", "warn")),
        html("p", "quiet", `${plural(view.buffered, "event")} · ${plural(view.episodes, "episode")}`),
        view.newest && html("p", "quiet", `newest at ${moment(view.newest)}`)),
      html("ul", "", view.top.map(({ episode, expected_count, status }) =>
        html("li", "", tag(status, status === "incident" ? "bad" : ""),
          html("span", "figure", amount(expected_count)), chain(episode))))));
  const shown = views.length < source_count ? `${views.length} of ${count(source_count)}, with` : "with";
  const none = search ? "No source matches." : "No events have arrived yet.";
  return [
    heading("Sources", rows.length > 0 && `${shown} their top episodes and counts in the last ${window}`),
    rows.length ? html("div", "card rows", rows) : html("p", "card empty quiet", none),
  ];
}

function patterns({ patterns: records }) {
  const rows = records.map(({ source, attribute, pattern, support }) =>
    html("div", "pattern",
      html("span", "", html("b", "", name(source)), html("span", "quiet", " by ", name(attribute))),
      html("code", "", pattern), bar(support),
      html("span", "figure", `${(100 * support).toFixed(1)}% of plans`)));
  const key = "X+ is one or more steps of X, and [X] is optional";
  return rows.length ? [heading("Plan patterns", key), html("div", "card rows", rows)] : [];
}

// Each section, with the fields that it shows. Leaving an unchanged one alone keeps a selection in it.
const SECTIONS = [
  [tiles, ["firing_count", "rates", "read", "dropped", "lag", "source_count", "buffered"]],
  [firing, ["firing", "firing_count", "window", "search"]],
  [resolved, ["resolved"]],
  [sources, ["sources", "source_count", "window", "search"]],
  [patterns, ["patterns"]],
];
const drawn = new Map();

function showStatus(status) {
  const [text, tone] = STATUS[status];
  if (byId("status").textContent !== text) byId("status").replaceChildren(tag(text, tone));
  document.body.classList.toggle("stale", status === "lost");
}

function show(state) {
  today = state.now.slice(0, 10);
  document.title = `${state.firing_count ? `(${state.firing_count}) ` : ""}${state.name}`;
  byId("name").textContent = state.name;
  byId("clock").textContent = `${today} ${clock(state.now)} UTC`;
  byId("scope").textContent = `This worker holds ${plural(state.partitions.length, "partition")}, and shows those alone.`;
  showStatus(state.status);
  for (const [section, fields] of SECTIONS) {
    const key = JSON.stringify([today, fields.map((field) => state[field])]);
    if (drawn.get(section) !== key) byId(section.name).replaceChildren(...section(state).flat());
    drawn.set(section, key);
  }
}

async function load(search) {
  const address = `state.json?${new URLSearchParams({ source: search })}`;
  try {
    return { ...(await (await fetch(address, { signal: AbortSignal.timeout(5000) })).json()), search };
  } catch {
    return null;
  }
}

for (;;) {
  const state = await load(byId("search").value.trim());
  if (state) show(state);
  else showStatus("lost");
  await new Promise((wake) => setTimeout(wake, document.hidden ? 10000 : 1000));
}
