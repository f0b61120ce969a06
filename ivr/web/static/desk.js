// Keeps the agent's page up to date. The service answers each request as soon as something has changed.

const PATIENCE_MS = 8000;
const RETRY_MS = 1000;
const desk = document.getElementById("desk");
const all = (selector, within = desk) => [...within.querySelectorAll(selector)];
const controls = () => all("button, input[type=search]");
const keyOf = (control) => `${control.closest("[data-call]").dataset.call} ${control.name} ${control.textContent}`;
let shown = "";

function show(html) {
  if (html === shown) return;
  shown = html;
  const before = new Map(controls().map((control) => [keyOf(control), control]));
  const focused = document.activeElement;
  desk.innerHTML = html;
  // What the agent is typing, and where the keyboard is, outlive the update.
  for (const control of controls()) {
    const old = before.get(keyOf(control));
    if (old) control.replaceWith(old);
    if (old === focused) old.focus();
  }
  const calls = all("[data-call]").map((each) => each.dataset.call);
  for (const search of all("[data-about]", document)) search.hidden = !calls.includes(search.dataset.about);
  const spoken = document.getElementById("spoken");
  const news = all("[data-spoken]").map((each) => each.textContent).join(" ");
  if (spoken.textContent !== news) spoken.textContent = news;
}

async function next() {
  const seen = desk.querySelector("[data-version]")?.dataset.version ?? "";
  const response = await fetch(`/desk/now?seen=${seen}`, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.redirected) location.assign("/desk"); // the session has ended
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return response.text();
}

for (;;) {
  const html = await next().catch(() => null);
  // An old "Verified" must not stay on show for the next caller.
  show(html ?? '<p class="notice bad" data-spoken>The service does not answer. Treat every caller as not verified.</p>');
  if (html === null) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
}
