// The part of the address after # says what is shown: #problem=ID, #incident=ID, #source=NAME, #drops, or the
// overview with #search=TEXT. Each list adds its page, as in &sources_page=2.

export const here = () => new URLSearchParams(location.hash.slice(1));

export const to = (parameters) => `#${new URLSearchParams(parameters)}`;

// This view, with some parameters changed. An empty one is left out.
export const changed = (changes) =>
  to(Object.entries({ ...Object.fromEntries(here()), ...changes }).filter(([name, value]) => value || !(name in changes)));

const VIEWS = [["problem", "id"], ["incident", "id"], ["source", "name"], ["drops", "all"]];

// Where the view's JSON is. Relative, to work behind a proxy.
export function request() {
  const parameters = here();
  const [view, name] = VIEWS.find(([each]) => parameters.has(each)) ?? ["search", "source"];
  const subject = parameters.get(view) ?? "";
  parameters.delete(view);
  parameters.set(name, subject);
  return `${view === "search" ? "state" : view}.json?${parameters}`;
}
