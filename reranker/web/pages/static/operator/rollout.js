// Who gets our order, and the form that changes it.

import { get, post } from "../common/api.js";
import { card, field, fill, h, select } from "../common/dom.js";
import { act } from "../common/states.js";

const MODES = [
  ["on", "On"],
  ["shadow", "Shadow: log and learn, but keep the engine's order"],
  ["off", "Off: keep the engine's order, and log nothing"],
];

export async function rollout() {
  const current = await get("api/mode");
  const told = h("p", `The mode is ${current.words}.`);
  const mode = select({}, MODES, current.mode);
  const [share, interleave] = [current.share, current.interleave].map(percentage);
  const pilot = h("input", { value: current.pilot.join(", ") });
  const reach = h(
    "fieldset.stacked",
    h("div.grid", field("People with our order, %", share), field("Searches interleaved, %", interleave)),
    field("Pilot: people who always get it, separated by commas", pilot),
  );
  const onchange = () => (reach.disabled = mode.value !== "on");

  async function change() {
    const limits = {
      share: share.value / 100,
      interleave: interleave.value / 100,
      pilot: pilot.value.split(",").flatMap((user) => user.trim() || []),
    };
    const { words } = await post("api/mode", { mode: mode.value, ...(mode.value === "on" && limits) });
    fill(told, `The mode is ${words}.`);
    return "Every worker has the new mode.";
  }
  const onsubmit = (event) => {
    event.preventDefault();
    act(change);
  };

  onchange();
  const submit = h("div.actions", h("button.primary", "Change the mode"));
  return card("Roll-out", told, h("form.stacked", { onsubmit, onchange }, field("Mode", mode), reach, submit));
}

function percentage(share) {
  const value = Number((100 * share).toPrecision(6));
  return h("input", { type: "number", min: 0, max: 100, step: "any", required: true, value });
}
