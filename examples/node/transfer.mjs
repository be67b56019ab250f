// Moves 30 from an account on shard a to one on shard b. Try it, in this folder, with Node.js 26 or later:
//
//   npm install && lockstep dev -- node transfer.mjs
import { setTimeout as sleep } from "node:timers/promises";
import { connect } from "@nats-io/transport-node";

// Silence and `pending` say nothing about the money. Sending the same intent
// again is always safe, since an id never runs twice.
async function submit(nc, intent) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(250)) {
    try {
      const reply = await nc.request("lockstep.submit", JSON.stringify(intent), { timeout: 12_000 });
      const outcome = reply.json();
      if (outcome.state !== "pending") return outcome;
      console.error(`trying again: ${outcome.error?.message}`);
    } catch (error) {
      console.error(`trying again: ${error.message}`);
    }
  }
  throw new Error(`${intent.id} may or may not have committed: send it again later`);
}

const { NATS_URL: servers, NATS_USER: user, NATS_PASSWORD: pass } = process.env;
const nc = await connect({ servers, user, pass, maxReconnectAttempts: -1 });
try {
  const outcome = await submit(nc, {
    id: "order-1042", // from your own data, so that a restart of this program sends the same one
    statements: [
      { shard: "a", sql: "UPDATE account SET balance = balance - ? WHERE id = ? AND balance >= ?", args: [30, 1, 30], expect_rows: 1 },
      { shard: "b", sql: "UPDATE account SET balance = balance + ? WHERE id = ?", args: [30, 2], expect_rows: 1 },
    ],
  });
  console.log(outcome.state === "committed" ? "moved 30" : `${outcome.state}: ${outcome.error.message}`);
  process.exitCode = outcome.state === "committed" ? 0 : 1;
} finally {
  await nc.close();
}
