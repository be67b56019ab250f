import { badge, code, duration, html, muted, parts, show, svg, table } from "./dom.js";
import { action } from "./repair.js";

const tones = { group: "muted", decision: "warn", applied: "good", release: "muted", failed: "bad" };

// Each step's bar starts at the step that it had to wait for.
function timeline(steps) {
  const at = (step) => step.after_seconds;
  const x = (step) => `${(100 * at(step)) / (at(steps.at(-1)) || 1)}%`;
  const cause = (step, i) => steps.slice(0, i).findLast((s) => !step.shard || !s.shard || s.shard === step.shard) ?? step;
  return steps.map((step, i) => [
    html("strong", {}, step.type), step.shard, duration(at(step)),
    svg("svg", { class: `track ${tones[step.type] ?? "blue"}`, "aria-hidden": "true" },
      svg("line", { x1: x(cause(step, i)), x2: x(step), y1: 6, y2: 6 }), svg("circle", { cx: x(step), cy: 6, r: 5 })),
    step.note, muted(step.position),
  ]);
}

export function showTransaction(txn, user) {
  const fact = (name, value) => value && html("p", {}, muted(`${name} `), value);
  const missing = txn.gap ?? "The log has none.";
  show("transaction",
    html("section", {},
      html("h2", {}, txn.id, badge(txn.state),
        user.admin && txn.blocker && !txn.decided && action("Abort", { action: "abort", gtid: txn.gtid })),
      fact("Group", txn.gtid && `${txn.gtid}, logged ${duration(txn.age_seconds)} ago`),
      fact("Shards", txn.shards && parts(txn.shards)),
      fact("Blocked because", txn.blocker),
      fact("Cause", txn.error && code(`${txn.error.code}: ${txn.error.message}`))),
    html("section", {}, html("h2", {}, "Timeline"), table(["Event", "Shard", "After", "", "", "Position"], timeline(txn.timeline ?? []), missing)),
    html("section", {}, html("h2", {}, "Statements"), table(["Shard", "SQL", "Arguments"],
      (txn.statements ?? []).map((s) => [s.shard, code(s.sql), user.admin ? code(s.args?.join(", ")) : muted("for admins")]), missing)));
}
