// @ts-check

const firstReconnect = 500;
const lastReconnect = 8000;
/** The server speaks on the live socket at least every 15 seconds. */
const silenceLimit = 40000;
const normalClosure = 1000;

/**
 * @typedef {object} SocketPlan
 * @property {() => string} path where to connect, asked anew each time
 * @property {(data: string) => void} onMessage
 * @property {(open: boolean) => void} [onState] also makes a long silence count as a loss
 */

/**
 * Keeps a websocket open until the server closes it normally.
 * @param {SocketPlan} plan
 * @param {number} delay before the next try, if this one fails
 */
function keepOpen(plan, delay = firstReconnect) {
  const address = new URL(plan.path(), location.href);
  address.protocol = address.protocol.replace("http", "ws");
  const socket = new WebSocket(address);
  let silence = 0;
  const lose = () => {
    clearTimeout(silence);
    socket.onclose = socket.onmessage = null;
    socket.close();
    plan.onState?.(false);
    setTimeout(() => keepOpen(plan, Math.min(2 * delay, lastReconnect)), delay * (1 + Math.random()));
  };
  socket.onmessage = (message) => {
    delay = firstReconnect;
    clearTimeout(silence);
    if (plan.onState) silence = setTimeout(lose, silenceLimit);
    plan.onState?.(true);
    plan.onMessage(message.data);
  };
  socket.onclose = (closing) => {
    if (closing.code !== normalClosure) lose();
  };
}

/** @param {string} path */
function followChanges(path) {
  keepOpen({
    path: () => path,
    onMessage(data) {
      edition = JSON.parse(data).edition ?? "";
      refresh();
    },
    onState(open) {
      // The server closes the socket when the session ends or its role changes, which can also happen while it is down.
      if (!open || trouble.socket) followCaller();
      trouble.socket = !open;
      showConnection();
      if (!open) refresh();
    },
  });
}

/**
 * @typedef {object} DrainEvent
 * @property {number} seq
 * @property {?{uid: string, state: string, message: string}} pod
 */

/**
 * Shows each pod's new state as it arrives, and leaves the sums and the order of rows to a refresh.
 * @param {HTMLElement} drain
 */
function followDrain(drain) {
  let seq = Number(drain.dataset.seq);
  keepOpen({
    path: () => `${drain.dataset.stream}?after=${seq}`,
    onMessage(data) {
      /** @type {DrainEvent} */
      const event = JSON.parse(data);
      seq = event.seq;
      if (seq <= Number(drain.dataset.seq)) return;
      drain.dataset.seq = String(seq);
      const row = document.getElementById(`pod-${event.pod?.uid}`);
      const mark = document.querySelector(`#pod-marks [data-state="${event.pod?.state}"]`);
      if (event.pod && row && mark) {
        row.querySelector("[data-state]")?.replaceWith(mark.cloneNode(true));
        row.querySelector("[data-message]")?.replaceChildren(event.pod.message);
        localizeTimes(row);
      }
      refresh();
    },
  });
}

if (document.body.dataset.socket) followChanges(document.body.dataset.socket);
const streamed = document.querySelector("[data-stream]");
if (streamed instanceof HTMLElement) followDrain(streamed);

const followed = document.querySelector("[data-follows]");
if (followed instanceof HTMLElement) {
  const path = followed.dataset.follows ?? "";
  keepOpen({ path: () => path, onMessage: refresh });
}
