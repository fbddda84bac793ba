// Watches the server, and loads the page again when its kernel is gone. The annotator's work is in
// local storage (see ui/collect/journal.js), so a reload loses nothing.

const POLL = 1500; // ms
const UNANSWERED = 45000; // ms after which a kernel behind a healthy server is given up
const UNDRAWN = 180000; // the same for a page that has not appeared

// anywidget gives a widget's script two seconds to load. On a busy computer it takes longer, and
// the widget then ignores its kernel for good, so it could go on showing an earlier task.
const timeout = AbortSignal.timeout.bind(AbortSignal);
AbortSignal.timeout = (ms) => timeout(ms === 2000 ? UNDRAWN : ms);

function cover(id) {
  for (const each of document.querySelectorAll(".cover")) each.hidden = each.id !== id;
  document.documentElement.toggleAttribute("data-covered", id !== null);
}

/** Returns whether the page needs loading again. */
async function look() {
  const config = document.getElementById("jupyter-config-data")?.textContent;
  const mine = config && JSON.parse(config).kernelId;
  if (!mine && document.readyState === "loading") return false;
  const reply = await fetch(new URL("../kernel", new URL(document.body.dataset.baseUrl, location)), {
    signal: AbortSignal.timeout(10000),
  }).catch(() => null);
  const kernel = reply?.ok && (await reply.json().catch(() => null));
  const saving = document.querySelector(".cl-saving");
  const silence = Number(saving?.dataset.silence);
  document.documentElement.dataset.server = kernel && kernel.id === mine ? "up" : "down";
  if (!kernel) {
    cover(reply?.status === 403 ? "refused" : null);
    return false;
  }
  if (mine && kernel.id && kernel.id !== mine) {
    cover("elsewhere");
    return false;
  }
  // After a restart, a window in the background leaves the kernel to the one in front.
  if (!mine || !kernel.id) return !document.hidden || silence > 0;
  if (!saving) return performance.now() > UNDRAWN;
  return silence > (kernel.alive ? UNANSWERED : 0);
}

async function watch() {
  if (await look().catch(() => false)) location.reload();
  else setTimeout(watch, POLL);
}

watch();
