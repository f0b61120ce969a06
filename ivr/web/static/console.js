// Every page but the handset works without this script. It adds live updates and small conveniences.

const REFRESH_MS = 3000;
const DRAFT = "voicelatch draft";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

async function refresh(part) {
  if (document.hidden || part.contains(document.activeElement)) return;
  const response = await fetch(part.dataset.live).catch(() => null);
  if (response?.redirected) return location.reload(); // the session has ended
  document.getElementById("offline").hidden = Boolean(response?.ok);
  if (response?.ok) part.innerHTML = await response.text();
}

for (const part of all("[data-live]")) setInterval(refresh, REFRESH_MS, part);

// What was typed outlives a session that turns out to have ended.
const typedIn = (form) => all("input:not([type=hidden], [type=password], [type=file]), select", form);
const stateOf = (field) => (field.type === "checkbox" ? "checked" : "value");

function keepDraft(form) {
  const values = typedIn(form).map((field) => field[stateOf(field)]);
  sessionStorage.setItem(DRAFT, JSON.stringify({ action: form.getAttribute("action"), values }));
}

function restoreDraft() {
  const draft = JSON.parse(sessionStorage.getItem(DRAFT));
  sessionStorage.removeItem(DRAFT);
  if (!draft) return;
  if (location.pathname === "/sign-in") return sessionStorage.setItem(DRAFT, JSON.stringify({ ...draft, lost: true }));
  const form = all("form[method=post]").find((each) => each.getAttribute("action") === draft.action);
  if (!draft.lost || !form || typedIn(form).length !== draft.values.length) return;
  typedIn(form).forEach((field, place) => (field[stateOf(field)] = draft.values[place]));
  form.closest("details")?.setAttribute("open", "");
}

restoreDraft();

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || event.defaultPrevented) return;
  if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return event.preventDefault();
  if (!("download" in form.dataset)) form.ariaBusy = "true";
  if (!form.getAttribute("action").startsWith("/sign-")) keepDraft(form);
});
addEventListener("pageshow", () => all("form[aria-busy]").forEach((form) => (form.ariaBusy = null)));

for (const field of all("[data-most-bytes]")) {
  const most = Number(field.dataset.mostBytes);
  const problem = `This file is larger than ${most / 2 ** 20} MB.`;
  field.addEventListener("change", () => field.setCustomValidity(field.files[0]?.size > most ? problem : ""));
}

for (const button of all("[data-copy]")) {
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(document.getElementById(button.dataset.copy).textContent);
    button.textContent = "Copied";
  });
}

for (const button of all("[data-back]")) {
  button.hidden = history.length < 2;
  button.addEventListener("click", () => history.back());
}

const boxes = all("input[type=checkbox][name=who]");
const everybody = document.querySelector("[data-select-all]");

function showSelection(event) {
  const count = boxes.filter((box) => box.checked).length;
  everybody.checked = count === boxes.length;
  everybody.indeterminate = count > 0 && !everybody.checked;
  for (const button of all("[data-needs-selection]")) button.disabled = !count;
  for (const label of all("[data-selected]")) label.textContent = `${count} selected`;
  for (const whom of event ? all("select[name=whom]") : []) whom.value = "selected";
}

if (everybody) {
  everybody.hidden = false;
  everybody.addEventListener("change", () => boxes.forEach((box) => (box.checked = everybody.checked)));
  for (const box of [everybody, ...boxes]) box.addEventListener("change", showSelection);
  showSelection();
}
