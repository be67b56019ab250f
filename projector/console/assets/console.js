import { api, badge, byId, html, show } from "./dom.js";
import { showOverview } from "./overview.js";
import { confirmRepairs } from "./repair.js";
import { showTransaction } from "./transaction.js";

let latest = 0;
let timer;
// finished is the id on show, if nothing more will happen to it.
let finished;

const get = async (path) => (await api(path)).json();

function showHeader({ name, user, problems }) {
  document.title = `${problems.length ? "(!) " : ""}${name} · Lockstep`;
  show("health", badge(problems.length ? "needs attention" : "healthy"));
  show("user", `${user.name} on ${name}${user.admin ? "" : ", read only"}`);
  show("problems", problems.map((problem) => html("p", {}, problem)));
}

async function draw(current) {
  const id = decodeURIComponent(location.hash.slice(1));
  const overview = await get(`overview?older_than=${byId("age").value}`);
  if (!current()) return;
  showHeader(overview);
  showOverview(overview);
  if (!id || id === finished) return;
  const txn = await get(`transactions/${encodeURIComponent(id)}`);
  if (!current()) return;
  showTransaction(txn, overview.user);
  if (txn.state !== "failed" && txn.timeline?.at(-1).type === "release") finished = id;
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest;
  const current = () => turn === latest;
  const failure = await draw(current).catch((error) => error);
  if (!current()) return;
  show("offline", failure && `This page is not up to date: ${failure.message}`);
  timer = setTimeout(refresh, 1000);
}

function navigate() {
  finished = undefined;
  show("transaction");
  byId("transaction").hidden = !location.hash;
  byId("overview").hidden = Boolean(location.hash);
  refresh();
}

byId("find").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = byId("id").value.trim();
});
byId("age").addEventListener("change", refresh);
addEventListener("hashchange", navigate);
confirmRepairs(refresh);
navigate();
