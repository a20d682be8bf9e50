// The few questions that the page asks. Each resolves to its answer, or to null if it was dismissed.

import { $, fill, h } from "./dom.js";

const MAX_COMMENT = 2000;
let settle = () => {};

function ask(title, build) {
  const dialog = $("dialog");
  return new Promise((resolve) => {
    settle = (answer) => {
      dialog.close();
      resolve(answer);
    };
    dialog.oncancel = () => resolve(null);
    dialog.onclick = ({ target }) => {
      if (target === dialog) settle(null);
    };
    const { children, submit, keydown } = build();
    const onsubmit = (event) => {
      event.preventDefault();
      submit();
    };
    fill(dialog, h("form", { onsubmit, onkeydown: keydown }, h("h2", {}, title), ...children)).showModal();
  });
}

const field = (placeholder, more = {}) =>
  h("input", { type: "text", placeholder, "aria-label": placeholder, maxlength: MAX_COMMENT, ...more });

export function askText(title, placeholder, action, more = {}) {
  return ask(title, () => {
    const input = field(placeholder, more);
    queueMicrotask(() => input.select());
    const children = [input, h("button", {}, h("kbd", {}, "Enter"), ` ${action}`)];
    return { children, submit: () => settle(input.value.trim()) };
  });
}

/** Resolves to {reason, comment}. A comment alone has the last reason, "other". */
export function askReason(reasons) {
  return ask("Why reject it?", () => {
    const input = field("Comment, if you like (C), then Enter");
    const choose = (reason) => settle({ reason, comment: input.value.trim() });
    const buttons = reasons.map((reason, index) =>
      h(
        "button",
        { type: "button", onclick: () => choose(reason) },
        h("kbd", {}, `${index + 1}`),
        ` ${reason}`,
      ),
    );
    const keydown = (event) => {
      if (event.target === input || !/^[\dc]$/.test(event.key)) return;
      event.preventDefault();
      event.stopPropagation();
      if (event.key === "c") input.focus();
      else buttons[event.key - 1]?.click();
    };
    return { children: [...buttons, input], submit: () => choose(reasons.at(-1)), keydown };
  });
}

export function showKeys(bindings) {
  const rows = bindings.map(({ shown, does }) => h("li", {}, h("kbd", {}, shown), does));
  const close = h("button", {}, h("kbd", {}, "Esc"), " Close");
  return ask("Keys", () => ({ children: [h("ul.help", {}, rows), close], submit: () => settle(null) }));
}
