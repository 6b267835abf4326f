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

// Replaces only the children that differ, so a refresh takes away neither focus nor a click in progress.
export function fill(parent, ...children) {
  const wanted = present(children);
  wanted.forEach((child, place) => {
    const shown = parent.children[place];
    if (!shown) parent.append(child);
    else if (!shown.isEqualNode(child)) shown.replaceWith(child);
  });
  while (parent.children.length > wanted.length) parent.lastElementChild.remove();
}
