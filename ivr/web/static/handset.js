// The browser's end of a trial call. The messages are described in ivr/web/handset.py.

const PROMPT_RATE = 8000;
const MICROPHONE = { channelCount: 1, echoCancellation: true, autoGainControl: true, noiseSuppression: false };
const METER_RANGE_DB = 60;
const HUNG_UP = { text: "You hung up." };
const NO_MICROPHONE = {
  NotAllowedError: "The microphone is blocked. Click the icon beside the page’s address, allow the microphone, and call again.",
  NotFoundError: "No microphone was found. Plug one in, and call again.",
  NotReadableError: "Another program has the microphone. Close that program, and call again.",
  Insecure: "Browsers allow the microphone only over HTTPS or on localhost. Use an SSH tunnel, or an HTTPS proxy.",
};

const form = document.getElementById("dial");
const [display, caption, phrase, details, level, hangUp, keypad] =
  ["display", "caption", "phrase", "details", "level", "hang-up", "keypad"].map((id) => document.getElementById(id));
let socket = null;

function show({ text = "", words = "", tone = "", link = "", label = "" }) {
  caption.textContent = text;
  phrase.textContent = words;
  display.className = `display ${tone}`;
  details.hidden = !link;
  details.href = link;
  details.textContent = label;
}

function setInCall(inCall) {
  for (const control of form.elements) control.disabled = inCall;
  for (const key of [hangUp, ...keypad.children]) key.disabled = !inCall;
  level.value = 0;
}

function press(key) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(key);
}

/** Returns a function that plays a prompt in place of the one before. */
function loudspeaker(context) {
  let playing = null;
  return (pcm) => {
    playing?.stop();
    playing = null;
    if (!pcm.length) return;
    const buffer = context.createBuffer(1, pcm.length, PROMPT_RATE);
    buffer.copyToChannel(Float32Array.from(pcm, (sample) => sample / 32768), 0);
    playing = new AudioBufferSourceNode(context, { buffer });
    playing.connect(context.destination);
    playing.start();
  };
}

function sendSound({ data: pcm }) {
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send(pcm);
  const peak = pcm.reduce((most, sample) => Math.max(most, Math.abs(sample)), 1) / 32768;
  level.value = Math.max(1 + (20 * Math.log10(peak)) / METER_RANGE_DB, level.value - 0.03);
}

/** Resolves with what to show once the call is over. */
function converse(context, choices) {
  const address = new URL(`/try/line?${choices}&rate=${context.sampleRate}`, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  socket = new WebSocket(address);
  socket.binaryType = "arraybuffer";
  const play = loudspeaker(context);
  let ending = { text: "The connection was lost.", tone: "bad" };
  hangUp.onclick = () => {
    ending = HUNG_UP;
    socket.close();
  };
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return play(new Int16Array(data));
    const message = JSON.parse(data);
    if (message.tone) ending = message;
    show(message);
  };
  return new Promise((resolve) => (socket.onclose = () => resolve(ending)));
}

/** Resolves with null if the caller hangs up first. The browser's question may stay open for ever. */
async function openMicrophone(context) {
  if (!navigator.mediaDevices) throw new DOMException("", "Insecure");
  const asked = navigator.mediaDevices.getUserMedia({ audio: MICROPHONE });
  const opened = Promise.all([asked, context.audioWorklet.addModule("/static/microphone.js")]).then(() => asked);
  const stream = await Promise.race([opened, new Promise((resolve) => (hangUp.onclick = () => resolve(null)))]);
  if (!stream) asked.then(release, () => {});
  return stream;
}

const release = (stream) => stream?.getTracks().forEach((track) => track.stop());

async function call(button) {
  const choices = new URLSearchParams(new FormData(form, button));
  const context = new AudioContext();
  let stream = null;
  setInCall(true);
  hangUp.focus();
  display.scrollIntoView({ block: "nearest" });
  show({ text: "Opening the microphone…" });
  try {
    stream = await openMicrophone(context);
    if (!stream) return show(HUNG_UP);
    const microphone = new AudioWorkletNode(context, "microphone", { channelCount: 1, channelCountMode: "explicit" });
    microphone.port.onmessage = sendSound;
    context.createMediaStreamSource(stream).connect(microphone).connect(context.destination);
    show(await converse(context, choices));
  } catch (error) {
    show({ text: NO_MICROPHONE[error.name] ?? `The microphone cannot be used: ${error.message}.`, tone: "bad" });
  } finally {
    release(stream);
    context.close();
    socket = hangUp.onclick = null;
    setInCall(false);
    button.focus();
  }
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  call(event.submitter);
});
keypad.addEventListener("click", ({ target }) => target.value && press(target.value));
document.addEventListener("keydown", ({ key, repeat }) => /^[0-9*#]$/.test(key) && !repeat && press(key));
