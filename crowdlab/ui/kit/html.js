// Shows markup that markup.py has escaped, and reports clicks on anything with a data-action.

function render({ model, el }) {
  const actionOf = (node) => node?.closest?.("[data-action]")?.dataset.action;
  const withAction = (action) => el.querySelectorAll(`[data-action="${CSS.escape(action)}"]`);
  const mark = () => {
    for (const node of el.querySelectorAll("[aria-current]")) node.ariaCurrent = null;
    for (const node of withAction(model.get("current"))) node.ariaCurrent = "true";
  };
  const draw = () => {
    const focused = el.contains(document.activeElement) && actionOf(document.activeElement);
    el.innerHTML = model.get("value");
    mark();
    if (focused) withAction(focused)[0]?.focus({ preventScroll: true });
  };
  el.dataset.lmSuppressShortcuts = "true"; // or JupyterLab takes Enter for its own
  el.addEventListener("click", ({ target }) => {
    if (actionOf(target) !== undefined) model.send({ action: actionOf(target) });
  });
  el.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("tr[data-action]")) event.target.click();
  });
  model.on("change:value", draw);
  model.on("change:current", mark);
  draw();
}

export default { render };
