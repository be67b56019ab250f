import { api, byId, html, show } from "./dom.js";

const wording = {
  abort: (o) => [`Abort group ${o.gtid}?`, "It ends with no effect. Its intents run again in other groups, and an interactive transaction is rolled back. A group that has been decided meanwhile is left alone."],
  retry: (o) => [`Retry shard ${o.shard}?`, "Its participant tries to recover again now."],
  accept: (o) => [`Accept ${o.code} on shard ${o.shard}?`, "The shard goes on with its rows as they are, and transactions keep the outcomes that the log decided. Mend the rows first: this cannot be taken back."],
  allow: (o) => [`Allow ${o.table || "every table"} on shard ${o.shard}?`, "Transactions use it again at once. Make sure that no schema change, move or reparent still relies on this barrier."],
};

export const action = (label, order) => html("button", { "data-action": order.action, "data-order": JSON.stringify(order) }, label);

export function confirmRepairs(done) {
  let order;
  document.addEventListener("click", ({ target }) => {
    if (!target.dataset?.order) return;
    order = JSON.parse(target.dataset.order);
    const [question, effect] = wording[order.action](order);
    show("question", question);
    show("effect", effect);
    show("refusal");
    byId("order").reset();
    byId("confirm").showModal();
  });
  byId("cancel").addEventListener("click", () => byId("confirm").close());
  byId("order").addEventListener("submit", async (event) => {
    event.preventDefault();
    byId("go").disabled = true;
    try {
      await api("repairs", { method: "POST", body: JSON.stringify({ ...order, reason: byId("reason").value }) });
      byId("confirm").close();
      done();
    } catch (error) {
      show("refusal", error.message);
    }
    byId("go").disabled = false;
  });
}
