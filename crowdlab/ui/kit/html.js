// Shows markup that markup.py has escaped, and reports clicks on anything with a data-action.

function render({ model, el }) {
  const actionOf = (node) => node?.closest?.("[data-action]")?.dataset.action;
  const withAction = (action) => el.querySelectorAll(`[data-action="${CSS.escape(action)}"]`);
  const mark = () => {
    for (const node of el.querySelectorAll("[aria-current]")) node.ariaCurrent = null;
    for (const node of withAction(model.get("current"))) node.ariaCurrent = "true";
  };
  const draw = () => {
    const hadFocus = el.contains(document.activeElement);
    const focused = hadFocus && actionOf(document.activeElement);
    el.innerHTML = model.get("value");
    mark();
    if (hadFocus) ((focused && withAction(focused)[0]) || el).focus({ preventScroll: true });
  };
  // JupyterLab takes keys for its own commands, unless the focus stays in here.
  el.dataset.lmSuppressShortcuts = "true";
  el.tabIndex = -1;
  el.style.outline = "none";
  el.addEventListener("click", ({ target, detail }) => {
    if (!el.contains(document.activeElement)) el.focus({ preventScroll: true });
    // The second half of a double click would land on whatever the first one brought up.
    if (actionOf(target) === undefined || (detail > 1 && !target.closest("[data-repeat]"))) return;
    // A text box holds back its last keystrokes while the kernel is busy, so the click brings them.
    const typed = el.closest(".cl-form")?.querySelector("input[type=text]").value;
    model.send({ action: actionOf(target), subject: model.get("subject"), typed });
  });
  el.addEventListener("keydown", (event) => {
    const presses = ["Enter", " "].includes(event.key) && event.target !== el;
    if (presses && event.target.matches("tr[data-action]")) event.target.click();
    const view = el.closest(".cl-keyboard")?.querySelector(".cl-span-view");
    if (view && !presses && !view.dispatchEvent(new KeyboardEvent("keydown", event))) {
      event.preventDefault();
    }
  });
  model.on("msg:custom", () => el.scrollIntoView({ block: "center", behavior: "smooth" }));
  model.on("change:value", draw);
  model.on("change:current", mark);
  draw();
}

export default { render };
