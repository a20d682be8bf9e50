// Every key. The footer, the help and the key handler are all made from these tables.
//
// A binding has `keys`, how they are `shown`, what it `does`, and `run(key, answer)`, which is queued.
// `ask` comes first and at once, so that what is typed next goes to its dialog. `short` puts the binding
// in the footer, and `once` ignores a key that is held down.

import { askReason, askText, showKeys } from "./dialogs.js";
import { $, toast } from "./dom.js";
import { askName, session } from "./session.js";

const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const SHIFTED = Object.keys(ARROWS).map((key) => `Shift+${key}`);
const direction = (key) => ARROWS[key.replace("Shift+", "")];
const PAN = 120;

const bind = (keys, shown, does, run, more = {}) => ({ keys, shown, does, run, ...more });

function judging(view, donors) {
  const { reasons } = session.overview;
  const digits = reasons.map((_, index) => `${index + 1}`);
  const legend = reasons.map((reason, index) => `${index + 1} ${reason}`).join(", ");
  const askComment = () => askText("Flag this sample for labelme", "What is wrong with its labels?", "Flag");
  const ofPastes = [
    bind(["r"], "R", "Reject, choosing a reason", (_, said) => view.judge("rejected", said), {
      short: "Reject",
      ask: () => askReason(reasons),
    }),
    bind(digits, `1–${digits.length}`, `Reject at once: ${legend}`, (key) =>
      view.judge("rejected", { reason: reasons[key - 1] }),
    ),
  ];
  return [
    bind(["a"], "A", "Accept", () => view.judge("accepted"), { short: "Accept" }),
    ...(donors ? [] : ofPastes),
    bind(donors ? ["b", "r"] : ["b"], "B", "Ban this donor everywhere", () => view.judge("banned"), {
      short: "Ban donor",
    }),
    bind(
      ["f"],
      "F",
      "Flag the sample's labels for labelme",
      (_, comment) => view.judge("flagged", { comment }),
      { short: "Flag", ask: askComment },
    ),
    bind(["o"], "O", "Reopen: withdraw a verdict, ban or flag", () => view.judge("open")),
  ].map((binding) => ({ ...binding, once: true }));
}

function inGrid(app) {
  const { grid } = app;
  // Asked at the key press, so that a second press cannot accept a page that no one has seen.
  const seen = () => {
    if (grid.shown) return grid.items[0]?.number ?? null;
    toast("Wait for the pictures");
    return null;
  };
  const acceptPage = (_, first) => first === grid.items[0]?.number && grid.acceptPage();
  const move = (key) => {
    const [across, down] = direction(key);
    if (grid.items[grid.cursor + across + down * grid.columns])
      grid.select(grid.cursor + across + down * grid.columns);
  };
  return [
    ...judging(grid, grid.name === "donors"),
    bind(["Shift+a"], "⇧A", "Accept what is open on this page, and turn it", acceptPage, {
      short: "Accept page",
      once: true,
      ask: seen,
    }),
    bind(Object.keys(ARROWS), "← ↑ ↓ →", "Move", move),
    bind(["n", "PageDown"], "N", "Next page", () => grid.turn(1), { short: "Next" }),
    bind(["p", "PageUp"], "P", "Previous page", () => grid.turn(-1), { short: "Back" }),
    bind(["Enter"], "Enter", "Open in detail", () => app.openDetail(), { short: "Detail" }),
    ...(grid.name === "donors"
      ? []
      : [bind([" "], "Space", "Flip between before and after", () => grid.flip(), { short: "Before" })]),
    bind(["g"], "G", "Hide or show the marks", () => $("tiles").classList.toggle("unmarked")),
    bind(["/"], "/", "Filter; Tab goes on and Enter returns", () => {}, {
      short: "Filter",
      ask: () => $("filters").elements[0].focus() ?? true,
    }),
  ];
}

function inDetail(app) {
  const { detail } = app;
  return [
    ...judging(detail, app.grid.name === "donors"),
    bind(["Shift+a"], "⇧A", "Accept the sample's open pastes", () => detail.acceptRest(), {
      short: "Accept all",
      once: true,
    }),
    bind(["ArrowUp", "ArrowDown"], "↑ ↓", "Choose a paste", (key) =>
      detail.choose(detail.chosen + direction(key)[1]),
    ),
    bind(["n", "ArrowRight"], "N", "Next (or →)", () => detail.step(1), { short: "Next" }),
    bind(["p", "ArrowLeft"], "P", "Previous (or ←)", () => detail.step(-1)),
    bind([" "], "Space", "Flip between before and after", () => detail.flip(), { short: "Before" }),
    bind(["z"], "Z", "Zoom to the paste, or out again", () => detail.zoom(), { short: "Zoom" }),
    bind(["+", "=", "-"], "+ −", "Zoom (or the wheel)", (key) =>
      detail.viewer.zoomBy(key === "-" ? 1 / 1.5 : 1.5),
    ),
    bind(SHIFTED, "⇧ ← ↑ ↓ →", "Pan (or drag)", (key) =>
      detail.viewer.pan(...direction(key).map((step) => -PAN * step)),
    ),
    bind(["m"], "M", "Mask opacity", () => detail.cycleMask(), { short: "Mask" }),
    bind(["g"], "G", "Hide or show the marks", () => detail.toggleMarks()),
    bind(["h"], "H", "Move the horizon (or drag it)", () => detail.startHorizon(), { short: "Horizon" }),
    bind(["Escape"], "Esc", "Back to the grid", () => app.closeDetail(), { short: "Grid" }),
  ];
}

function onHorizon({ detail }) {
  const nudge = (key) => {
    const [across, down] = direction(key).map((step) => step * (key.startsWith("Shift") ? 10 : 1));
    detail.nudge(down, across);
  };
  return [
    bind(["ArrowUp"], "↑", "Raise", nudge, { short: "Raise" }),
    bind(["ArrowDown"], "↓", "Lower", nudge, { short: "Lower" }),
    bind(["ArrowLeft"], "←", "Tilt left", nudge, { short: "Tilt left" }),
    bind(["ArrowRight"], "→", "Tilt right", nudge, { short: "Tilt right" }),
    bind(SHIFTED, "⇧", "With an arrow: ten pixels at a time", nudge, { short: "Ten pixels", passive: true }),
    bind(["Enter"], "Enter", "Save the horizon", () => detail.saveHorizon(), { short: "Save" }),
    bind(["o"], "O", "Go back to the estimated horizon", () => detail.withdrawHorizon(), { short: "Reset" }),
    bind(["Escape"], "Esc", "Cancel", () => detail.cancelHorizon(), { short: "Cancel" }),
  ];
}

/** The bindings that hold in the app's present state. */
export function bindings(app) {
  if (app.view === "detail" && app.detail.trial) return onHorizon(app);
  const download = bind(["d"], "D", "Download all decisions as CSV", () => $("csv").click(), {
    short: "Download CSV",
  });
  const all = [
    ...{ grid: inGrid, detail: inDetail, statistics: () => [download] }[app.view](app),
    bind(["u"], "U", "Undo", () => app.undo(), { short: "Undo", once: true }),
    bind(["t"], "T", "Next tab", () => app.nextTab(), { short: app.view !== "detail" && "Tab" }),
    bind(["w"], "W", "Change who is reviewing", () => {}, { ask: askName }),
    bind(["?"], "?", "Show these keys", () => {}, { short: "All keys", ask: () => showKeys(all) }),
  ];
  return all;
}

/** The dialogs that a key may open ahead of its view. Otherwise a comment's letters would act as keys. */
export const dialogsAhead = (app) =>
  judging(app.grid, app.grid.name === "donors").filter((binding) => binding.ask);

/** The name that bindings know a key press by, whatever the state of Caps Lock. */
export function keyName({ key, shiftKey, ctrlKey, metaKey, altKey }) {
  if (ctrlKey || metaKey || altKey) return !altKey && !shiftKey && key === "z" ? "u" : null;
  const name = key.length === 1 ? key.toLowerCase() : key;
  return shiftKey && /^([a-z]|Arrow.*)$/.test(name) ? `Shift+${name}` : name;
}
