// What all views share: the overview, the reviewer, and saving and undoing decisions.

import { get, post } from "./api.js";
import { askText } from "./dialogs.js";
import { plural, toast } from "./dom.js";

const history = JSON.parse(sessionStorage.history ?? "[]");
const UNDO_DEPTH = 500;

export const session = {
  overview: null,
  /** Set by the app: show `overview` again. */
  changed: () => {},
  get reviewer() {
    return localStorage.reviewer || this.overview.reviewer;
  },
};

export async function refreshOverview() {
  session.overview = await get("overview");
  session.changed();
}

export async function askName() {
  const more = { value: session.reviewer, maxlength: 100 };
  const name = await askText("Who is reviewing?", "Your name", "Save decisions under this name", more);
  if (name) localStorage.reviewer = name;
  session.changed();
}

function keepHistory() {
  sessionStorage.history = JSON.stringify(history.slice(-UNDO_DEPTH));
}

/** Save changes as one action. `place` is where an undo returns to. */
export async function decide(changes, message, place, { reason, comment } = {}) {
  if (!changes.length) return toast("Nothing here is open");
  if (!session.reviewer) await askName();
  const { action, saved, skipped } = await post("decide", {
    reviewer: session.reviewer,
    changes,
    reason,
    comment,
  });
  if (saved) history.push({ action, message, place });
  keepHistory();
  if (skipped) toast(`${plural(skipped, "item")} left as someone else has just decided.`, true);
  else toast(message);
}

/** Undo this tab's last action, and return the place where it was made. */
export async function undo() {
  const last = history.at(-1);
  if (!last) return toast("Nothing to undo");
  await post("undo", { reviewer: session.reviewer, action: last.action });
  history.pop();
  keepHistory();
  toast(`Undone: ${last.message}`);
  return last.place;
}

// Each change says what the reviewer saw, so that the server can tell if that is out of date.

export const pasteChange = (sample, { id, status, horizon }, verdict) => ({
  kind: "paste",
  sample,
  paste: id,
  was: status,
  horizon,
  verdict,
});

export const sampleChange = ({ sample, verdict: was }, verdict) => ({ kind: "sample", sample, was, verdict });

export const donorChange = ({ donor, status }, verdict) => ({ kind: "donor", donor, was: status, verdict });

export const banChange = (sample, paste, verdict) => ({ kind: "donor", sample, paste: paste.id, verdict });

/** Accept what is still open in a sample or tile. */
export function acceptRest(item) {
  if (item.donor != null) return item.status === "open" ? [donorChange(item, "accepted")] : [];
  if (!item.pastes.length) return item.status === "open" ? [sampleChange(item, "accepted")] : [];
  const open = item.pastes.filter((paste) => paste.status === "open");
  return open.map((paste) => pasteChange(item.sample, paste, "accepted"));
}

/** The changes for a verdict on one paste. Reopening a banned one lifts the ban. */
export function judgePaste(sample, paste, verdict) {
  if (verdict === "banned" || (verdict === "open" && paste.status === "banned"))
    return [banChange(sample, paste, verdict)];
  if (verdict === "accepted" && paste.status === "banned")
    throw new Error("Its donor is banned. O lifts the ban.");
  if (verdict === "accepted" && paste.status === "displaced")
    throw new Error("It has no place under this horizon.");
  return [pasteChange(sample, paste, verdict)];
}

export function describe(verdict, subject, reason) {
  const verb = {
    accepted: "Accepted",
    rejected: "Rejected",
    banned: "Banned donor:",
    open: "Reopened",
    flagged: "Flagged",
  };
  return `${verb[verdict]} ${subject}${reason ? `: ${reason}` : ""}`;
}
