// Talking to the server.

const token = new URLSearchParams(location.search).get("token");
const RETRY_MS = 1000;

/** Whether the server was there for the latest request, and took the token. */
let isReachable = true;

/** The server's no. `field` names the field of a form that it is about. */
export class Refusal extends Error {
  constructor(message, field) {
    super(message);
    this.field = field;
  }
}

/** The server is not there, or is another one by now. */
export class Disconnected extends Error {}

/** Requests that all name the same things, such as one thread and one goal, and that end with their view. */
export class Api {
  constructor(query = {}, signal = new AbortController().signal) {
    this.query = query;
    this.signal = signal;
  }

  about(query, signal = this.signal) {
    return new Api({ ...this.query, ...query }, signal);
  }

  address(path, query) {
    const given = Object.entries({ token, ...this.query, ...query }).filter(([, value]) => value != null);
    return `/api/${path}?${new URLSearchParams(given)}`;
  }

  get(path, query) {
    return request(this.address(path, query), { signal: this.signal });
  }

  /** It is not cut short when its view ends, since it may have taken effect. */
  post(path, body = {}) {
    return request(this.address(path), { method: "POST", body: JSON.stringify(body) });
  }

  /**
   * Passes on what the server pushes, until `signal`. `query` is asked for again whenever it reconnects,
   * and `onLoss` gets the error that keeps it from doing so.
   */
  follow(path, { query = () => ({}), onNews, onLoss = () => {}, signal = this.signal }) {
    let socket;
    const retry = async () => {
      if (signal.aborted) return;
      await this.get("threads").catch(onLoss);
      setTimeout(connect, RETRY_MS);
    };
    const connect = () => {
      if (signal.aborted) return;
      // After sockets have failed, Firefox holds back those of every tab, each for up to a minute.
      if (!isReachable) return retry();
      socket = new WebSocket(`ws://${location.host}${this.address(path, query())}`);
      socket.onmessage = ({ data }) => signal.aborted || onNews(JSON.parse(data));
      socket.onclose = retry;
    };
    signal.addEventListener("abort", () => socket?.close());
    connect();
  }
}

async function request(address, options) {
  const response = await fetch(address, options).catch((error) => {
    if (error.name === "AbortError") throw error;
    isReachable = false;
    throw new Disconnected("The server has stopped. Run `goalgraph serve` again, and open the address that it prints.");
  });
  isReachable = response.status !== 401;
  if (!isReachable) {
    throw new Disconnected("The server has restarted. Open the new address that `goalgraph serve` printed.");
  }
  if (!response.ok) throw new Refusal(await response.text(), response.headers.get("Refused-Field"));
  return response.headers.get("Content-Type").includes("json") ? response.json() : response.text();
}
