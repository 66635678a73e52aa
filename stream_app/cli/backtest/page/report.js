
// This follows draw.js in one script. Each list of occurrences gives way to its drawing.
for (const list of document.querySelectorAll("[data-drawing]")) {
  list.replaceWith(timeLines(JSON.parse(list.dataset.drawing), (time) => time.slice(5, 19).replace("T", " ")));
}

// Paper cannot be unfolded, and not every browser lets a style sheet do it.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((each) => (each.open = true)));
