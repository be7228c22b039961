// The editor. Each change goes to the server, which answers with a scene or an error.
const { start, bundled, limit } = JSON.parse($("#data").textContent);
const texts = new Map(Object.values(bundled).flatMap(Object.entries));
const PATIENCE = 200, GIVE_UP = 1000; // milliseconds: for the model, and for an outdated request
const END = Number.MAX_SAFE_INTEGER;
const GONE = "The server does not answer. It has been stopped, or the text is far too long for it.";

// An `input` of null leaves the choice of a word to the server.
const state = { ...start, against: "python", other: "" };
if (address.has("text")) Object.assign(state, { input: null, name: "", split: "", target: "olmo2", alphabet: "", length: "" });
for (const key in state) if (address.has(key)) state[key] = address.get(key);
let edition = 0; // counts the changes, so that the answer to an earlier one can be dropped

async function ask(kind, more = {}, signal = undefined) {
  const { against, other, ...fields } = state;
  const body = JSON.stringify({ ...fields, input: state.input ?? undefined, example: $("#input").value, ...more });
  try {
    const response = await fetch(kind, { method: "POST", headers: { "Content-Type": "application/json" }, body, signal });
    const isFile = response.ok && response.headers.get("Content-Type") !== "application/json";
    return isFile ? { file: await response.blob() } : await response.json();
  } catch {
    return { error: { message: GONE } };
  }
}

// Sends one request at a time, and after it only the latest. A slow one that is outdated is dropped.
function lane(kind) {
  let running = null, waiting = null;
  async function run() {
    const receive = waiting, asked = edition;
    [running, waiting] = [new AbortController(), null];
    const reply = await ask(kind, {}, running.signal);
    clearTimeout(running.timer);
    running = null;
    if (waiting) run();
    else if (asked === edition) receive(reply);
  }
  return (receive) => {
    waiting = receive;
    if (running) running.timer ??= setTimeout(running.abort.bind(running), GIVE_UP);
    else run();
  };
}
const askTrace = lane("trace"), askScene = lane("scene");

// The whole scene usually comes at once. If its model is slow or is stopped, the trace goes first.
let slow, dimming, wasSlow = false;
function refresh() {
  let whole = false, traced = null, note = null;
  const asked = performance.now();
  edition++;
  $("main").ariaBusy = true;
  dimming ??= setTimeout(() => document.body.classList.add("slow"), 2 * PATIENCE);
  clearTimeout(slow);
  const showTrace = (reply) => {
    if (whole) return;
    if (note && !reply.error) reply.model.note = note;
    receive((traced = reply));
  };
  slow = setTimeout(() => askTrace(showTrace), wasSlow ? 0 : PATIENCE);
  askScene((reply) => {
    wasSlow = performance.now() - asked > PATIENCE;
    if (reply.error?.part === "limit") {
      note = `There is no model: ${reply.error.message}.`;
      return traced && showTrace(traced);
    }
    whole = true;
    clearTimeout(slow);
    receive(reply);
  });
}

function receive(reply) {
  const { error, live } = reply, inWord = error?.part === "word";
  say("#error", inWord ? null : error?.message);
  say("#word-error", inWord ? error.message : null);
  $("#input").ariaInvalid = inWord;
  if (error || $("#backdrop mark")) showText(error?.places ?? []);
  document.body.classList.toggle("stale", Boolean(error));
  document.body.classList.remove("slow");
  $("main").ariaBusy = false;
  clearTimeout(dimming);
  dimming = null;
  if (error) {
    reveal($("#backdrop mark"));
    return remember();
  }
  document.body.classList.remove("waiting");
  if (state.input === null) $("#input").value = live.input;
  state.input === null ? address.set("example", live.input) : address.delete("example");
  $("#source h2").textContent = `Source · ${reply.language}`;
  $("#name").parentNode.hidden = !live.sequences.length;
  $("#split").parentNode.hidden = !live.splits;
  $("#proof").hidden = $("#canonical").hidden = !live.canonical;
  $("#canonical pre").textContent = live.canonical;
  update($("#name"), [new Option("the last sequence", ""), ...live.sequences.map((name) => new Option(name))]);
  $("#name").value = live.sequences.includes(state.name) ? state.name : "";
  $("#length").parentNode.hidden = !live.bounds.includes("max_length");
  $("#alphabet").parentNode.hidden = !live.bounds.includes("alphabet");
  present(reply);
}

function say(selector, text, className) {
  Object.assign($(selector), { textContent: text ?? "", hidden: !text }, className === undefined ? {} : { className });
}

// Python counts columns in code points, after composing accents.
function showText(places) {
  const lines = state.text.split("\n").map((text, number) => {
    const item = element("li"), characters = [...text.normalize()];
    let done = 0;
    for (const { column, length } of places.filter(({ line }) => line === number + 1)) {
      if (column <= done) continue;
      const fault = characters.slice(column - 1, column - 1 + length).join("") || " ";
      item.append(characters.slice(done, column - 1).join(""), element("mark", {}, fault));
      item.className = "faulty";
      done = column - 1 + length;
    }
    item.append(characters.slice(done).join(""));
    item.dataset.line = number;
    return item;
  });
  update($("#backdrop"), lines);
}

function showState() {
  for (const key of ["text", "target", "length", "alphabet", "against", "other"]) {
    if ($(`#${key}`).value !== state[key]) $(`#${key}`).value = state[key];
  }
  if (state.input !== null && $("#input").value !== state.input) $("#input").value = state.input;
  $("#split").checked = Boolean(state.split);
  $("#other").hidden = texts.has(state.against);
  $("#other").placeholder = state.against === "program" ? "Paste a program" : "such as (ab)*";
  $("#proof").classList.toggle("program", state.against === "program");
  $("#menu").value = texts.get(state.title) === state.text ? state.title : "";
  $("h1").textContent = state.title;
  document.title = `${state.title} · crasp`;
  for (const [key, value] of Object.entries(state)) {
    value || (value === "" && (key === "input" || key === "text")) ? address.set(key, value) : address.delete(key);
  }
  clearTimeout(retry);
  retry = setTimeout(remember, PATIENCE); // It slows the browser, so the answer usually comes first.
}

// A proof is about one text, so its report goes when either side changes.
let proof = null, typing;
function change(changes) {
  if ($("#text").value !== state.text) changes = { text: $("#text").value, ...changes }; // just typed
  clearTimeout(typing);
  Object.assign(state, changes);
  if (["text", "against", "other"].some((key) => key in changes)) {
    proof?.abort();
    say("#report", null);
  }
  if ("text" in changes) showText([]);
  if ("text" in changes || "input" in changes) view.grown = 0;
  if (!("against" in changes || "other" in changes)) refresh();
  showState();
}

async function prove(event) {
  event.preventDefault();
  proof?.abort();
  const own = (proof = new AbortController());
  say("#report", "Proving…", "");
  const reply = await ask("prove", { against: state.against, other: texts.get(state.against) ?? state.other }, own.signal);
  if (own.signal.aborted) return;
  say("#report", reply.error?.message ?? reply.report, reply.status ?? "error");
  if (typeof reply.input !== "string") return;
  Object.assign(view, { from: END, row: null, position: null });
  change({ input: reply.input });
}

function download(file, ending) {
  const anchor = element("a", { href: URL.createObjectURL(file), download: state.title + ending });
  anchor.click();
  setTimeout(() => URL.revokeObjectURL(anchor.href), 60_000);
}

async function save(kind, ending) {
  const button = $(`#save-${kind}`);
  if (button.ariaDisabled === "true") return;
  button.ariaDisabled = true;
  const { file, error } = await ask(kind);
  button.ariaDisabled = false;
  if (file) download(file, ending);
  else say("#word-error", `Nothing was saved: ${error.message}`);
}

function open(title) {
  const isOwn = ![...texts.values(), start.text].includes(state.text);
  if (isOwn) history.pushState(null, "", location.href); // The browser's Back restores what was typed.
  Object.assign(view, USUAL, { dark: view.dark });
  $("#input").value = "";
  change({ title, text: texts.get(title), input: null, name: "", split: "", length: "", alphabet: "" });
}

for (const part of [...$("#live").content.children]) {
  if (part.dataset.in) $(part.dataset.in).append(part);
  else $(part.dataset.precedes).before(part);
}
const group = (label, names) => element("optgroup", { label }, ...Object.keys(names).map((name) => new Option(name)));
$("#menu").append(...Object.entries(bundled).map(([language, programs]) => group(language, programs)));
$("#against").append(group("a bundled program", bundled["C-RASP"]));
$("#input").oninput = ({ target }) => {
  if (target.selectionStart === target.value.length) view.from = END; // The trace follows the typing.
  change({ input: target.value });
};
// Text can arrive as an event for each of its lines, and is then taken once.
$("#text").oninput = () => {
  $("main").ariaBusy = true;
  edition++;
  clearTimeout(typing);
  typing = setTimeout(() => change({ text: $("#text").value }));
};
// A text that the server would refuse is not let in, as it could stall the browser.
$("#text").onbeforeinput = (event) => {
  const { value, selectionStart, selectionEnd } = event.target;
  if (!event.data || value.length - (selectionEnd - selectionStart) + event.data.length <= limit) return;
  event.preventDefault();
  say("#error", `This was not inserted, as the live page takes at most ${limit.toLocaleString("en")} characters.`);
};
for (const key of ["name", "target", "length", "alphabet", "against", "other"]) {
  $(`#${key}`).oninput = ({ target }) => change({ [key]: target.value });
}
$("#split").oninput = ({ target }) => change({ split: target.checked ? "1" : "" });
$("#menu").onchange = ({ target }) => target.value && open(target.value);
$("#example").onclick = () => {
  $("#input").value = "";
  change({ input: null });
};
$("#proof").onsubmit = prove;
$("#other").onkeydown = (event) => {
  if (event.key === "Enter" && (state.against !== "program" || event.ctrlKey || event.metaKey)) prove(event);
};
$("#text").onscroll = ({ target }) => (target.scrollTop = 0);
$("#save-source").onclick = () => download(new Blob([state.text]), scene?.language === "RASP" ? ".rasp" : ".crasp");
$("#save-page").onclick = () => save("page", ".html");
$("#save-checkpoint").onclick = () => save("checkpoint", "-model.zip");
$("#input").value = address.get("example") ?? "";
document.body.classList.add("waiting");
listen();
showState();
showText([]);
refresh();
