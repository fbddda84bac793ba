// Run All makes the last cell the active one and scrolls there. The reader wants to start here.

function render({ model, el }) {
  if (model.get("done")) return; // a view that is drawn again must not move the page
  model.set("done", true);
  model.save_changes();
  // A busy JupyterLab draws its last cell late, so keep looking until the reader does anything.
  const watching = new AbortController();
  const stop = () => (clearInterval(timer), watching.abort());
  let tries = 200;
  const timer = setInterval(() => {
    if (!tries-- || document.activeElement?.closest(".jp-OutputArea")) return stop();
    const cells = [...(el.closest(".jp-Notebook")?.querySelectorAll(".jp-Cell") ?? [])];
    const last = cells.at(-1);
    if (!last?.matches(".jp-mod-active") || last.contains(el)) return;
    cells[0].focus({ preventScroll: true });
    cells[0].closest(".jp-WindowedPanel-outer")?.scrollTo(0, 0);
    tries = Math.min(tries, 10); // its own scroll may still be under way
  }, 50);
  for (const input of ["pointerdown", "keydown", "wheel"]) {
    document.addEventListener(input, stop, { capture: true, passive: true, signal: watching.signal });
  }
  return stop;
}

export default { render };
