// Makes what is on the page equal to a fresh drawing by changing only what differs. A node that stays keeps
// its focus and selection, and a <details> stays open. Nodes are matched by `data-key` or id, or else in order.

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? node.id ?? ""}`;

export function patch(parent, fresh) {
  const unused = new Map();
  for (const node of parent.childNodes) unused.set(identity(node), [...(unused.get(identity(node)) ?? []), node]);
  const wanted = fresh.map((node) => update(unused.get(identity(node))?.shift(), node));
  for (const node of [...unused.values()].flat()) node.remove();
  // Moving a node takes its focus, so one that is in use stays and the others move around it.
  const inUse = (node) => node.contains(document.activeElement) || node.contains(getSelection().anchorNode);
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode === parent && inUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(old, fresh) {
  if (!old) return fresh;
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return old;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || old.getAttribute(name) === value) continue;
    // The page's policy forbids the attribute `style`, but not the property.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patch(old, [...fresh.childNodes]);
  return old;
}
