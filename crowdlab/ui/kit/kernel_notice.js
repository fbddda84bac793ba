// A widget outlives its kernel, and then looks alive but answers nothing. This one says so.

const STOPPED =
  "The kernel has stopped, so this panel no longer responds. Everything that it showed as saved " +
  "is on disk. Choose Run ▸ Run All Cells to go on.";
const OFFLINE = "The connection to the kernel is lost. Check that JupyterLab is still running.";

function render({ model, el }) {
  const kernel = model.widget_manager.kernel; // only Jupyter's own pages have one
  if (!kernel?.statusChanged) return undefined;
  let stopped = false;
  const update = () => {
    stopped ||= kernel.isDisposed || /dead|restarting|terminating/.test(kernel.status);
    const words = stopped ? STOPPED : kernel.connectionStatus === "connected" ? "" : OFFLINE;
    el.className = words && "cl cl-note cl-kernel-notice cl-error";
    el.role = words ? "alert" : null;
    el.textContent = words;
  };
  const signals = [kernel.statusChanged, kernel.connectionStatusChanged, kernel.disposed];
  for (const signal of signals) signal.connect(update);
  return () => signals.forEach((signal) => signal.disconnect(update));
}

export default { render };
