// An audio worklet that hands the microphone's sound to the page as 16-bit samples, 20 ms at a time.

registerProcessor("microphone", class extends AudioWorkletProcessor {
  packet = new Int16Array(Math.round(sampleRate / 50));
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.packet[this.filled++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.filled === this.packet.length) {
        this.port.postMessage(this.packet);
        this.filled = 0;
      }
    }
    return true;
  }
});
