// Whoever scans is looking at the bag, not at the screen.

let audio = null;

export function tone(frequency, seconds, type = "sine") {
  audio ??= new AudioContext();
  audio.resume();
  const note = new OscillatorNode(audio, { type, frequency });
  note.connect(new GainNode(audio, { gain: 0.1 })).connect(audio.destination);
  note.start();
  note.stop(audio.currentTime + seconds);
}

export const beep = () => tone(1320, 0.08);
export const chime = () => tone(880, 0.45);
export const buzz = () => tone(180, 0.3, "square");
