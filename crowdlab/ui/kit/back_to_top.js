// Run All makes the last cell the active one and scrolls there. The reader wants to start here.

function render({ model, el }) {
  let tries = 100;
  const timer = setInterval(() => {
    const cells = el.closest(".jp-Notebook")?.querySelectorAll(".jp-Cell");
    if (cells || !tries--) clearInterval(timer);
    if (!cells || model.get("done")) return;
    model.set("done", true); // a view that is drawn again must not move the page
    model.save_changes();
    const last = cells[cells.length - 1];
    if (!last.matches(".jp-mod-active") || last.contains(el)) return;
    cells[0].focus({ preventScroll: true });
    cells[0].closest(".jp-WindowedPanel-outer")?.scrollTo(0, 0);
  }, 50);
  return () => clearInterval(timer);
}

export default { render };
