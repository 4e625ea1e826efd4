// The functions that a script is given. `host` is the interpreter's side: see interpreter.go.
(function (host, startJSON) {
  "use strict";
  const { parse, stringify } = JSON;
  const start = parse(startJSON);
  const waiting = new Map();
  // Items that a pilot has vouched for, whose own maps need none.
  const vouched = new Set();
  let calls = [];
  let ending = null;

  function send(op, input, identity = stringify(input)) {
    const call = { id: host.identify(op + identity), item: host.item(), op, input };
    calls.push(stringify(call));
    return call.id;
  }

  function request(op, input, identity) {
    const failure = new Error(); // made here, so that its stack has the script's line
    return new Promise((resolve, reject) => {
      waiting.set(send(op, input, identity), { resolve, reject, failure });
    });
  }

  function expect(ok, usage) {
    if (!ok) throw new TypeError(usage);
  }

  const isText = (value) => typeof value === "string" && value.trim() !== "";
  const isOptions = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

  function show(value) {
    if (typeof value === "string") return value;
    if (value instanceof Error) return String(value);
    try {
      return stringify(value) ?? String(value);
    } catch {
      return String(value);
    }
  }

  function describe(error) {
    const place = error instanceof Error ? String(error.stack).split(start.name + ":")[1] : undefined;
    const line = parseInt(place, 10);
    const text = error instanceof Error && error.name === "Error" ? error.message : show(error);
    return line ? `${start.name}:${line}: ${text}` : text;
  }

  const step = (op, usage) => async (text, options = {}) => {
    expect(isText(text) && isOptions(options), usage);
    return request(op, { text, options });
  };

  async function merge(goals, options = {}) {
    const runs = Array.isArray(goals) ? goals.map((goal) => goal?.run) : [null];
    expect(runs.every(isText) && isOptions(options), "merge(goals, {checks}) needs an array of what goal() returned");
    return request("merge", { runs, options }, stringify([goals.map((goal) => [goal.run, goal.outcome]), options]));
  }

  async function map(list, fn) {
    expect(typeof list !== "string" && list?.[Symbol.iterator] && typeof fn === "function",
      "map(items, fn) needs an array and a function");
    const values = Array.from(list);
    const parent = host.item();
    const items = values.map((value) => {
      const text = show(value);
      return { id: parent + "/" + host.identify("item" + text), label: text.slice(0, 200) };
    });
    const id = send("map", { items }, items.map((item) => item.id).join());
    const results = values.map(() => null);
    const errors = [];
    let next = 0;

    async function work(end, isVouched) {
      while (next < end) {
        const i = next++;
        if (isVouched) vouched.add(items[i].id);
        let error = "";
        try {
          results[i] = await host.within(items[i].id, () => fn(values[i], i));
        } catch (thrown) {
          errors[i] = thrown;
          error = describe(thrown) || "an empty error";
        }
        calls.push(stringify({ id: items[i].id, op: "item", input: { error } }));
      }
    }
    const upTo = (end, isVouched) =>
      Promise.all(Array.from({ length: Math.min(start.concurrency, end - next) }, () => work(end, isVouched)));

    const piloted = !vouched.has(parent) && start.pilot > 0 && values.length > Math.max(start.pilot, start.pilot_above);
    if (piloted) {
      await upTo(start.pilot, false);
      await request("pilot", { map: id });
    }
    await upTo(values.length, piloted || vouched.has(parent));
    if (errors.length === 0) return results;
    const thrown = errors.filter(() => true);
    const failure = new AggregateError(thrown, `${thrown.length} of ${values.length} items failed`);
    throw Object.assign(failure, { results });
  }

  function log(...parts) {
    send("log", { text: parts.map(show).join(" ") });
  }

  function payload() {
    try {
      return parse(start.event || "null");
    } catch {
      return start.event;
    }
  }

  Object.assign(globalThis, {
    agent: step("agent", "agent(prompt, {schema, model}) needs a prompt"),
    goal: step("goal", "goal(task, {checks}) needs a task"),
    sh: step("sh", "sh(command, {stdin}) needs a command"),
    merge, map, log,
    quote: (word) => "'" + String(word).replaceAll("'", "'\\''") + "'",
    console: { log, info: log, warn: log, error: log },
    event: payload(),
  });

  return {
    async run(script) {
      try {
        const value = await script();
        ending = { text: typeof value === "string" ? value : stringify(value) ?? "" };
      } catch (error) {
        ending = { error: describe(error) || "an empty error" };
      }
    },
    answer(answerJSON) {
      const { id, value, error } = parse(answerJSON);
      const { resolve, reject, failure } = waiting.get(id);
      waiting.delete(id);
      if (error) reject(Object.assign(failure, { message: error }));
      else resolve(value);
    },
    // turn reports what the script has done since it was last asked.
    turn(...unhandled) {
      const stray = unhandled.length > 0 ? describe(unhandled[0]) : "";
      const text = `{"calls":[${calls.join()}],"ending":${stringify(ending)},"stray":${stringify(stray)}}`;
      calls = [];
      return text;
    },
  };
})
