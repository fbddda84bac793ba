// Shows markup that markup.py has escaped, and reports clicks on anything with a data-action.

function render({ model, el }) {
  const actionOf = (node) => node?.closest?.("[data-action]")?.dataset.action;
  const mark = () => {
    for (const node of el.querySelectorAll("svg [data-action]")) {
      node.classList.toggle("cl-current", node.dataset.action === model.get("current"));
    }
  };
  const draw = () => {
    const focused = el.contains(document.activeElement) && actionOf(document.activeElement);
    el.innerHTML = model.get("value");
    mark();
    if (focused) {
      el.querySelector(`[data-action="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
    }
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
