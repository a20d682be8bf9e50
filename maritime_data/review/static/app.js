// The page as a whole: its views, its header and footer, and the queue that runs key presses in order.

import { Detail } from "./detail.js";
import { $, barPart, count, fill, h, toast } from "./dom.js";
import { Grid } from "./grid.js";
import { bindings, dialogsAhead, keyName } from "./keys.js";
import { askName, refreshOverview, session, undo } from "./session.js";
import { showStatistics } from "./statistics.js";

const POLL_MS = 2000;
const TITLES = { pastes: "Pastes", samples: "Samples", donors: "Donors", statistics: "Progress" };

let queue = Promise.resolve();
let waiting = 0;

/** Run work after all that came before it, so that quick fingers lose nothing. */
function run(work) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(work)
    .catch((error) => toast(error.message, true))
    .finally(() => {
      if (session.overview) showChrome();
      document.body.ariaBusy = --waiting > 0;
    });
}

const app = {
  view: "grid",

  get tabs() {
    return ["pastes" in session.overview.grids ? "pastes" : "donors", "samples", "statistics"];
  },

  get tab() {
    return this.view === "statistics" ? this.view : this.grid.name;
  },

  setView(view) {
    this.view = view;
    for (const name of ["grid", "detail", "statistics"]) $(`${name}-view`).hidden = name !== view;
    if (view !== "detail") Object.assign(this.detail, { sample: null, trial: null });
    showChrome(); // the footer's height settles the grid's
  },

  async showTab(tab) {
    if (tab !== "statistics") this.grid.name = tab;
    this.setView(tab === "statistics" ? tab : "grid");
    await (tab === "statistics" ? refreshOverview().then(showStatistics) : this.grid.show(tab));
  },

  nextTab() {
    return this.showTab(this.tabs[(this.tabs.indexOf(this.tab) + 1) % this.tabs.length]);
  },

  async openDetail(chosen) {
    this.setView("detail");
    await this.detail.show(chosen);
  },

  closeDetail() {
    this.setView("grid");
    this.grid.refit();
  },

  async undo() {
    const place = await undo();
    if (!place) return;
    const { chosen, ...page } = place;
    await this.grid.restore(page);
    if (chosen !== undefined) return this.openDetail(chosen);
    this.closeDetail();
  },
};
app.grid = new Grid(run, () => app.openDetail());
app.detail = new Detail(app.grid, run, () => app.closeDetail());

const find = (key, among = bindings(app)) => among.find((binding) => binding.keys.includes(key));

function press(key, repeated = false) {
  const now = find(key) ?? (waiting ? find(key, dialogsAhead(app)) : undefined);
  if (repeated && (now?.once || waiting > 1)) return;
  const asking = now?.ask ? Promise.resolve(now.ask()) : undefined;
  run(async () => {
    const answer = await asking;
    // Earlier presses may have changed the view since, and with it what this key means.
    const binding = find(key);
    const answered = answer !== null && binding?.does === now?.does;
    if (binding && (binding.ask || asking ? answered : true)) await binding.run(key, answer);
  });
}

function showChrome() {
  const { name, grids, working, trouble, complete } = session.overview;
  const measured = app.tab in grids ? app.tab : Object.keys(grids)[0];
  const { total, counts } = grids[measured];
  document.title = `${name} · Review`;
  fill($("name"), name);
  fill($("reviewer"), session.reviewer || "Your name");
  fill(
    $("bar"),
    Object.entries(counts).map(([status, number]) => status !== "open" && barPart(status, number / total)),
  );
  fill($("progress-text"), `${count(total - counts.open)} of ${count(total)} ${measured}`);
  const notice = complete
    ? working && `${working}…`
    : trouble || "Indexing: until it ends, this is the start of the dataset only…";
  fill($("notice"), notice).hidden = !notice;
  const keys = bindings(app).filter((binding) => binding.short);
  const state = JSON.stringify([app.tabs, app.tab, keys.map((binding) => binding.short)]);
  if ($("keys").dataset.state === state) return;
  $("keys").dataset.state = state;
  const tabButton = (tab) =>
    h("button", { "aria-current": tab === app.tab, onclick: () => run(() => app.showTab(tab)) }, TITLES[tab]);
  const keyButton = ({ keys: [key], shown, short, does, passive }) =>
    h("button", { title: does, onclick: () => passive || press(key) }, h("kbd", {}, shown), ` ${short}`);
  fill($("tabs"), app.tabs.map(tabButton));
  fill($("keys"), keys.map(keyButton));
}

/** Take in what other reviewers and the server's background work have changed. */
async function poll() {
  const before = session.overview;
  await refreshOverview();
  const { revision, complete, working } = session.overview;
  const grown = complete !== before.complete || !working !== !before.working;
  if (grown) app.grid.showFilters();
  if (app.view === "statistics") return revision !== before.revision && showStatistics();
  if (app.view !== "grid") return;
  if (!app.tabs.includes(app.tab)) return app.showTab(app.tabs[0]);
  // Pictures are never swapped under a reviewer's eyes, except on a page that shows nothing.
  if (!app.grid.items.length && (grown || revision !== before.revision)) await app.grid.load();
}

document.addEventListener("keydown", (event) => {
  const { target, key } = event;
  if (!session.overview || $("dialog").open) return;
  if (target.matches("select, input")) {
    if (key !== "Enter" && key !== "Escape") return;
    event.preventDefault();
    return target.blur();
  }
  const name = keyName(event);
  const activates = target.matches(":is(button, a):focus-visible") && (key === "Enter" || key === " ");
  if (!name || name === "Tab" || activates || !(find(name) || (waiting && !/^F\d/.test(name)))) return;
  event.preventDefault();
  press(name, event.repeat);
});

// After a click, the keys go on working on the items and not on the control.
document.addEventListener(
  "click",
  ({ target, detail }) => detail && target.closest("header button, footer button")?.blur(),
);
$("filters").addEventListener("pointerdown", ({ target }) =>
  target.addEventListener("change", () => target.blur(), { once: true }),
);
$("reviewer").onclick = askName;

let resizing;
new ResizeObserver(() => {
  clearTimeout(resizing);
  resizing = setTimeout(() => run(() => app.view === "grid" && app.grid.refit()), 150);
}).observe($("tiles"));

session.changed = showChrome;
run(async () => {
  await refreshOverview();
  await app.showTab(app.tabs[0]);
  setInterval(() => waiting || run(poll), POLL_MS);
});
