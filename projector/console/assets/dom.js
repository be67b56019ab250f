// Strings only ever become text nodes, so users' text cannot become markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
export const byId = (id) => document.getElementById(id);
export const code = (text) => html("code", {}, text);
export const muted = (text) => html("span", { class: "muted" }, text);

// show changes only what differs, so that a selection or a click outlasts a refresh.
export const show = (id, ...children) => patch(byId(id), html("div", {}, ...children));

function patch(old, fresh) {
  const wanted = [...fresh.childNodes];
  while (old.childNodes.length > wanted.length) old.lastChild.remove();
  wanted.forEach((node, i) => {
    const there = old.childNodes[i];
    if (!there) old.append(node);
    else if (there.cloneNode().isEqualNode(node.cloneNode())) patch(there, node);
    else there.replaceWith(node);
  });
}

const tones = {
  good: ["serving", "committed", "applied", "healthy"],
  bad: ["failed", "down", "silent", "other_version", "aborted", "deny", "needs attention"],
  blue: ["prepared", "voted", "committing"],
};

export const tone = (state) => Object.keys(tones).find((name) => tones[name].includes(state)) ?? "warn";
export const badge = (state, text = state) => html("span", { class: `badge ${tone(state)}` }, text);
export const parts = (shards = []) => shards.map((part) => badge(part.state, `${part.shard} ${part.state}`));

export function table(headings, rows, empty) {
  if (!rows.length) return html("p", { class: "muted" }, empty);
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("table", {}, html("thead", {}, row("th", headings)), html("tbody", {}, rows.map((cells) => row("td", cells))));
}

export const number = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 100 ? 1 : 0 });

export function duration(seconds = 0) {
  if (seconds < 1) return `${number(seconds * 1000)}\u00a0ms`;
  if (seconds < 120) return `${number(seconds)}\u00a0s`;
  return seconds < 7200 ? `${number(seconds / 60)}\u00a0min` : `${number(seconds / 3600)}\u00a0h`;
}

export async function api(path, options) {
  const response = await fetch(new URL(`api/${path}`, location.origin + location.pathname), { signal: AbortSignal.timeout(20000), ...options });
  if (!response.ok) throw new Error(await response.text());
  return response;
}
