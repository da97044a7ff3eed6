// One open thread, kept up to date from the server.

export class Feed extends EventTarget {
  state = null;
  #after = 0;

  constructor(api) {
    super();
    this.api = api;
  }

  /** The news are `page` (the latest entries, once), `entries`, `state`, `live` and `gone`. */
  on(kind, listener, signal = this.api.signal) {
    this.addEventListener(kind, (event) => listener(event.detail), { signal });
    if (kind === "state" && this.state) listener(this.state);
  }

  async start() {
    const { state, ...page } = await this.api.get("messages");
    this.api = this.api.about({ key: state.key });
    this.#after = page.entries.at(-1)?.seq ?? 0;
    this.#take({ page, state });
    this.#followWhileSeen();
  }

  /** A hidden tab needs only the list of threads, and catches up when it is looked at. */
  #followWhileSeen() {
    const { signal } = this.api;
    let seen = null;
    const adjust = () => {
      seen?.abort();
      if (document.hidden) return;
      seen = new AbortController();
      this.api.follow("events", {
        query: () => ({ after: this.#after }),
        onNews: (news) => this.#take(news),
        signal: AbortSignal.any([signal, seen.signal]),
      });
    };
    document.addEventListener("visibilitychange", adjust, { signal });
    adjust();
  }

  #take(news) {
    this.#after = news.entries?.at(-1).seq ?? this.#after;
    this.state = news.state ?? this.state;
    for (const kind of ["page", "entries", "state", "live", "gone"]) {
      if (kind in news) this.dispatchEvent(new CustomEvent(kind, { detail: news[kind] }));
    }
  }
}
