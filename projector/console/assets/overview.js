import { badge, code, duration, html, muted, number, parts, show, svg, table } from "./dom.js";
import { action } from "./repair.js";

function chart(title, unit, tone, values) {
  const peak = Math.max(...values);
  const points = values.map((value, i) => `${i},${100 - (100 * value) / (peak || 1)}`).join(" ");
  const last = values.length - 1;
  return html("section", {},
    html("h2", { class: "muted" }, title),
    html("div", {}, html("span", { class: "figure" }, number(values[last])), muted(` ${unit}`)),
    svg("svg", { class: `chart ${tone}`, viewBox: `0 0 ${last} 100`, preserveAspectRatio: "none", role: "img", "aria-label": title },
      svg("polygon", { points: `0,100 ${points} ${last},100` }), svg("polyline", { points })),
    html("div", { class: "axis" }, html("span", {}, "2 min ago"), html("span", {}, `peak ${number(peak)}`), html("span", {}, "now")));
}

function shardRow(shard, admin) {
  const { name, failure } = shard;
  const barrier = (b) => html("div", { title: [b.by, b.reason].join(": ") },
    badge(b.kind), code(b.table || "whole shard"), muted(` ${duration(b.age_seconds)}${b.in_force ? "" : ", not yet in force"}`),
    admin && action("Allow", { action: "allow", shard: name, table: b.table, barrier: b.position }));
  return [
    html("strong", {}, name),
    [badge(shard.health), muted(shard.why), failure && html("div", {}, code(failure.evidence))],
    code(shard.primary),
    shard.epoch,
    duration(shard.lag_seconds),
    shard.barriers.length ? shard.barriers.map(barrier) : muted("none"),
    admin && html("div", { class: "buttons" },
      ["failed", "down"].includes(shard.health) && action("Retry", { action: "retry", shard: name }),
      failure && action("Accept", { action: "accept", shard: name, gtid: failure.gtid, code: failure.code, loss: failure.loss })),
  ];
}

const openRow = (open, admin) => [
  html("a", { href: `#${open.id}` }, open.id), badge(open.state), duration(open.age_seconds), parts(open.shards), open.blocker,
  admin && !open.decided && html("div", { class: "buttons" }, action("Abort", { action: "abort", gtid: open.gtid })),
];

export function showOverview({ user, series, shards, unresolved, lock_waits, fallbacks, log, active }) {
  show("charts",
    chart("Commits", "a second", "blue", series.map((p) => p.committed)),
    chart("Commit time", "ms, mean", "good", series.map((p) => p.mean_ms)),
    chart("Aborts", "a second", "warn", series.map((p) => p.aborted)));
  show("shards", table(["Shard", "Health", "Primary", "Epoch", "Lag", "Barriers", ""], shards.map((s) => shardRow(s, user.admin)), "None."));
  const more = unresolved.matching - unresolved.list.length;
  show("unresolved",
    table(["Id", "State", "Age", "Shards", "Blocked because", ""], unresolved.list.map((open) => openRow(open, user.admin)), "None that old."),
    more > 0 && html("p", { class: "muted" }, `and ${number(more)} more`));
  show("waits", table(["Shard", "Waiter", "Its age", "Holder"], lock_waits.map((w) => [w.shard, w.waiter, duration(w.age_seconds), w.holder]), "Nobody waits."));
  show("fallbacks", table(["Group", "At", "Shard", "Why"],
    fallbacks.toReversed().map((f) => [f.gtid, new Date(f.time).toLocaleTimeString(), f.shard, f.why]), "No recent one-phase commit did."));
  show("log", `Log: messages ${number(log.first)} to ${number(log.last)}, ${number(log.bytes / 2 ** 20)} MiB, ${number(log.unread)} unread. `,
    `Groups so far: ${number(active.highest)}. Open transactions: ${number(unresolved.count)}.`);
}
