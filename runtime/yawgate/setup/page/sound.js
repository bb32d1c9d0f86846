// Beeps, for an installer who cannot see the screen during a turn.

const FREQUENCIES_HZ = { turn: 880, success: 1320, failure: 220 };
const DURATION_S = 0.25;
const context = new AudioContext();

// After every page load, browsers keep audio suspended until the user's next gesture.
for (const name of ["pointerup", "click", "keydown"]) addEventListener(name, () => context.resume());

export const isMuted = () => context.state !== "running";

export function playBeep(name) {
  if (isMuted()) return; // a suspended context would play it later, at the wrong moment
  navigator.vibrate?.(1000 * DURATION_S);
  const oscillator = new OscillatorNode(context, { frequency: FREQUENCIES_HZ[name] });
  oscillator.connect(new GainNode(context, { gain: 0.3 })).connect(context.destination);
  oscillator.start();
  oscillator.stop(context.currentTime + DURATION_S);
}
