// Every page but the handset works without this script. It keeps the parts marked data-live up to date.

const REFRESH_MS = 3000;

async function refresh(part) {
  if (document.hidden || part.contains(document.activeElement)) return;
  const response = await fetch(part.dataset.live).catch(() => null);
  if (response?.redirected) return location.reload(); // the session has ended
  document.getElementById("offline").hidden = Boolean(response?.ok);
  if (response?.ok) part.innerHTML = await response.text();
}

for (const part of document.querySelectorAll("[data-live]")) {
  setInterval(refresh, REFRESH_MS, part);
}
