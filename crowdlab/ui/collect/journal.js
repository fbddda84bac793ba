// The browser's side of journal.py: records gestures, keeps them, and says where they stand.

const RETRY = 3000; // ms without a reply, after which the journal is sent again
const REPEAT = 500; // ms after a new task, or a handing in, in which another is taken for a slip
const PREFIX = "crowdlab-journal:";
const LATEST = "crowdlab-window:"; // names the one window that may write an owner's journal
const WINDOW = String(Math.random());
const KEPT = "Your answer is kept in this browser, and will be sent again by itself.";
const MISMATCH = { Enter: "nothing is marked", n: "something is marked" };

const handsIn = ({ key, action }) =>
  ["Enter", "n"].includes(key) || /^(submit|nothing|quiz|next)$/.test(action);
const edits = ({ type }) => !["clear", "drag", "word"].includes(type);
const serverIsDown = () => document.documentElement.dataset.server === "down"; // see watch.js
const covered = () => document.documentElement.hasAttribute("data-covered"); // likewise

function stored(name) {
  return JSON.parse(localStorage.getItem(name));
}

/** The owner's journal, or one that they began on the same task under an earlier link. */
function restore({ owner, ticket, task }) {
  const names = Object.keys(localStorage).filter((name) => name.startsWith(PREFIX));
  const earlier = task && names.find((name) => stored(name).ticket === ticket);
  if (earlier && !stored(PREFIX + owner)) {
    localStorage.setItem(PREFIX + owner, localStorage.getItem(earlier));
    localStorage.removeItem(earlier);
  }
  return stored(PREFIX + owner) ?? { ticket, gestures: [] };
}

function render({ model, el }) {
  const reply = () => model.get("_reply");
  const name = PREFIX + reply().owner;
  let journal = restore(reply());
  localStorage.setItem(LATEST + reply().owner, WINDOW);
  let [sentAt, silentSince, calmSince, hint] = [0, null, performance.now(), ""];
  const line = el.appendChild(document.createElement("div"));
  line.role = "status";

  const open = () => journal.ticket === reply().ticket;
  const unsent = () => journal.gestures.slice(open() ? reply().applied : 0);
  const handedIn = () => !open() || unsent().some(handsIn);
  const superseded = () => (localStorage.getItem(LATEST + reply().owner) ?? WINDOW) !== WINDOW;
  const silence = () => (silentSince === null ? 0 : performance.now() - silentSince);

  function standing() {
    const { outcome, problem, task } = reply();
    const cutOff = serverIsDown() || silence() > RETRY;
    if (superseded()) return ["waiting", "warning", "Reload this page to continue in this window."];
    if (problem) return ["waiting", "warning", `${problem} Your work is kept in this browser.`];
    if (hint) return [cutOff ? "waiting" : "draft", "warning", hint];
    if (handedIn() && (task || !open())) {
      if (cutOff) return ["waiting", "warning", `Waiting for the server. ${KEPT}`];
      return ["waiting", "plain", "Sending your answer…"];
    }
    if (cutOff) {
      const marks = task ? " Your marks are kept in this browser; new ones appear when it answers." : "";
      return ["waiting", "warning", `Waiting for the server.${marks}`];
    }
    if (outcome.state === "refused") return ["refused", "error", `Not saved. ${outcome.reason}`];
    if (task && journal.gestures.some(edits)) {
      return ["draft", "plain", "Not submitted yet. Your marks are kept in this browser."];
    }
    if (outcome.state === "saved") return ["saved", "good", "Your last answer is saved."];
    return ["draft", "plain", task ? "Not submitted yet." : ""];
  }

  function draw() {
    const [state, kind, words] = standing();
    line.className = `cl cl-saving ${words && `cl-note cl-${kind}`}`;
    if (line.textContent !== words) line.textContent = words;
    Object.assign(line.dataset, { state, ticket: reply().ticket, silence: Math.round(silence()) });
    line.toggleAttribute("data-handed-in", handedIn());
  }

  function send() {
    sentAt = performance.now();
    silentSince ??= sentAt;
    model.send(journal);
  }

  /** Why a handing in must not count, if it may be meant for something that is not on screen. */
  function objection({ key }, deliberate) {
    if (serverIsDown() && unsent().some(edits)) {
      return "Waiting for the server. Your latest marks are kept: submit once they have appeared.";
    }
    const button = box().querySelector(`[data-action=${key === "n" ? "nothing" : "submit"}]`);
    if (serverIsDown() && key && button?.disabled) {
      return `Waiting for the server. Nothing was handed in, because ${MISMATCH[key]}.`;
    }
    const hasty = performance.now() - calmSince < REPEAT && !journal.gestures.some(edits);
    return hasty && !deliberate ? "That came too soon after the last task, and was ignored." : "";
  }

  function record(gesture, deliberate) {
    if (superseded() || covered()) return; // it would overwrite what another window has done
    hint = handsIn(gesture) && !handedIn() ? objection(gesture, deliberate) : "";
    if (handsIn(gesture)) calmSince = performance.now();
    if (!hint && !handedIn()) {
      journal.gestures.push(gesture);
      localStorage.setItem(name, JSON.stringify(journal));
      send();
    }
    draw();
  }

  model.on("change:_reply", () => {
    const { ticket, outcome, problem } = reply();
    if (!open() && (outcome.ticket === journal.ticket || !journal.gestures.length)) {
      if (stored(name)?.ticket === journal.ticket) localStorage.removeItem(name);
      journal = { ticket, gestures: [] };
      calmSince = performance.now();
    }
    silentSince = unsent().length && !problem ? performance.now() : null;
    hint = "";
    draw();
  });
  const timer = setInterval(() => {
    draw();
    if (unsent().length && performance.now() - sentAt > RETRY) send();
  }, 250);

  // Listening on the document spares waiting until this widget has been put into its box.
  const box = () => el.closest(".cl-task");
  const listening = new AbortController();
  const listen = (type, listener) =>
    addEventListener(type, listener, { capture: true, signal: listening.signal });
  listen("cl-gesture", (event) => {
    if (!box()?.contains(event.target)) return;
    event.preventDefault();
    record(event.detail, false);
  });
  listen("click", (event) => {
    const action = event.target.closest?.("[data-action]")?.dataset.action;
    if (action === undefined || !box()?.contains(event.target)) return;
    event.stopPropagation();
    record({ action }, event.detail === 1);
  });
  // Keys work wherever the focus is, but a notebook keeps those pressed outside the page.
  listen("keydown", (event) => {
    const view = box()?.querySelector(".cl-span-view");
    const ours = "voila" in document.body.dataset || el.closest(".cl-annotator")?.contains(event.target);
    const pressesButton = event.target.matches?.("button, a") && ["Enter", " "].includes(event.key);
    if (!view?.offsetParent || !ours || pressesButton || view.contains(event.target)) return;
    if (!view.dispatchEvent(new KeyboardEvent("keydown", event))) event.preventDefault();
  });

  if (unsent().length) send();
  draw();
  return () => {
    clearInterval(timer);
    listening.abort();
  };
}

export default { render };
