// Building the page. Strings only ever become text nodes and attribute values, so mail cannot add markup.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter(Boolean);

// `name` is "tag.class.class". An attribute that starts with "--" is a style variable.
function build(namespace, name, parts) {
  const [tag, ...classes] = name.split(".");
  const node = document.createElementNS(namespace, tag);
  const attributes = parts[0]?.constructor === Object ? parts.shift() : {};
  node.classList.add(...present(classes));
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("--")) node.style.setProperty(key, value);
    else if (value !== false && value != null) node.setAttribute(key, value);
  }
  for (const child of present(parts)) node.append(child);
  return node;
}

export const html = (name, ...parts) => build("http://www.w3.org/1999/xhtml", name, parts);
export const svg = (name, ...parts) => build("http://www.w3.org/2000/svg", name, parts);
export const icon = (name) => svg("svg.icon", { "aria-hidden": "true" }, svg("use", { href: `#i-${name}` }));

const keyOf = (node) => `${node.nodeName}#${node.id ?? ""}`;

// Makes `parent` hold `children`, keeping each node that it can. So a refresh takes away no focus, scroll, opened
// fold or click in progress. A node with an id is only ever reused for the same id.
export function fill(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const nodes = present(children).map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    return kept ? update(kept, child) : child;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, wanted) {
  if (node.isEqualNode(wanted)) return node;
  if (node.nodeType === Node.TEXT_NODE) return Object.assign(node, { data: wanted.data });
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "open") continue; // The person folds and unfolds.
    if (name === "style") node.style.cssText = wanted.style.cssText; // The content policy forbids the attribute.
    else if (wanted.hasAttribute(name)) node.setAttribute(name, wanted.getAttribute(name));
    else node.removeAttribute(name);
  }
  fill(node, [...wanted.childNodes]);
  return node;
}
