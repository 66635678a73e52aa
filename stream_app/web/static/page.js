// Polls the view that the address names. When a poll fails, the last answer stays, under a notice of its age.

import { changed, here, request, to } from "./address.js";
import { html } from "./draw.js";
import { tag } from "./parts.js";
import { patch } from "./patch.js";
import * as views from "./views.js";
import { clock, duration, plural } from "./words.js";

const byId = (id) => document.getElementById(id);
const write = (id, text) => patch(byId(id), [document.createTextNode(text)]);

let last = null;
let failure = null;
let wake = () => {};

function scope({ partitions, partition_count }) {
  if (partitions.length >= partition_count) return "Times are in UTC.";
  return `Times are in UTC. Problems, incidents and forecasts are those of all workers. The rest is of this one, which holds ${partitions.length} of ${plural(partition_count, "partition")}.`;
}

function showConcerns(concerns) {
  patch(byId("status"), [tag(concerns[0].label, concerns[0].tone)]);
  patch(byId("notices"), concerns.filter(({ text }) => text).map(({ text, tone }) => html("p", `notice ${tone}`, text)));
}

function show(answer, age) {
  const trusted = !failure && !answer.concerns.some(({ status }) => ["no_broker", "stale"].includes(status));
  const state = { ...answer, trusted, time: Date.parse(answer.now) + age };
  patch(document.querySelector("main"), views[state.view](state).filter(Boolean));
  if (byId("type") && byId("type") !== document.activeElement) byId("type").value = here().get("type") ?? "";
  write("name", state.name);
  write("clock", `${state.now.slice(0, 10)} ${clock(state.now)} UTC`);
  write("scope", scope(state));
}

function redraw() {
  const age = last && failure ? Date.now() - last.at : 0;
  const shown = last ? `This is how things stood ${duration(age)} ago, at ${clock(last.answer.now)}.` : "Nothing is known yet.";
  const concerns = failure ? [{ label: "No connection", tone: "bad", text: `${failure}. ${shown}` }] : last.answer.concerns;
  showConcerns(concerns);
  const { problem_count, name } = last?.answer ?? { name: "pfse" };
  document.title = `${problem_count ? `(${problem_count}) ` : ""}${concerns[0].text ? `${concerns[0].label} · ` : ""}${name}`;
  if (last) show(last.answer, age);
}

// Whatever goes wrong, also an answer that is not the worker's or cannot be drawn, is a failed poll.
async function poll() {
  const [asked, before] = [request(), last];
  let cause = "The worker does not answer";
  try {
    const response = await fetch(asked, { signal: AbortSignal.timeout(5000) });
    cause = response.ok ? "The answer is not the worker's" : `The answer had status ${response.status}`;
    const answer = await response.json();
    if (asked !== request()) return;
    if (!response.ok || !answer.concerns) throw new Error(cause);
    [last, failure] = [{ answer, at: Date.now() }, null];
    redraw();
  } catch {
    [last, failure] = [before, cause];
    redraw();
  }
}

function fillSearch() {
  if (byId("search").value.trim() !== (here().get("search") ?? "")) byId("search").value = here().get("search") ?? "";
}

// Typing changes the address without filling the history.
addEventListener("input", ({ target }) => {
  const text = target.value.trim();
  if (target.id === "type") history.replaceState(null, "", changed({ type: text, episodes_page: "" }));
  else history[here().has("search") ? "replaceState" : "pushState"](null, "", text ? to({ search: text }) : "#");
  wake();
});

addEventListener("hashchange", ({ newURL }) => {
  if (!newURL.includes("_page=") && !document.activeElement.closest(".pager")) scrollTo(0, 0);
  document.activeElement.closest(".pager.below")?.closest("section").scrollIntoView();
  fillSearch();
  wake();
});

// The clipboard's own interface needs HTTPS, which a worker does not have.
addEventListener("click", ({ target }) => {
  if (!target.matches(".copy")) return;
  getSelection().selectAllChildren(target.previousElementSibling);
  if (document.execCommand("copy")) target.textContent = "Copied";
});

document.addEventListener("visibilitychange", () => wake());

fillSearch();
for (;;) {
  const asked = request();
  await poll().catch(reportError);
  if (asked !== request()) continue;
  await new Promise((resolve) => {
    wake = resolve;
    setTimeout(resolve, document.hidden ? 10000 : 1000);
  });
}
