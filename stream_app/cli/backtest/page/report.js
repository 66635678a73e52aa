
// This follows draw.js in one script. Each list of occurrences gives way to its drawing.
for (const list of document.querySelectorAll("[data-drawing]")) {
  list.replaceWith(timeLines(JSON.parse(list.dataset.drawing), (time) => time.slice(5, 19).replace("T", " ")));
}
