// The kept generations with their lift, training, and rollback.

import { get, post } from "../common/api.js";
import { button, card, fill, h, table } from "../common/dom.js";
import { act, confirmed } from "../common/states.js";
import { moment, number, signed, withCode } from "../common/words.js";
import { internals } from "./internals.js";

const BLENDS = { fitted: "Fitted", prior: "Prior weights", engine: "Engine's order" };
const HEADINGS = ["Generation", "Visits", "Blend", "nDCG@10 lift (95% interval)", "State"];
const TRAINING = "Training is under way. If it does not end, run `reranker train` to see why.";
const POLL_MS = 1500;

export async function generations() {
  const [list, inside] = [h("div"), h("div")];
  const folded = h("details.wide.internals", h("summary", "Inside the model"), inside);
  const train = button("Train now", () => act(async () => show(await post("api/train"))));
  let poll;

  function serveButton(id, serving) {
    const serve = async () => {
      show(await post("api/rollback", { generation: id }));
      return `Generation ${id} is now serving.`;
    };
    return button(id < serving ? "Roll back" : "Serve", confirmed(`Serve generation ${id}?`, serve));
  }

  function show({ serving, training, notice, generations: kept }) {
    const row = ({ id, trained_at, report: { visits, check } }) => [
      [moment(trained_at), h("small", id)],
      number(visits),
      BLENDS[check.blend],
      check.lift ? lift(check.lift) : "Not measured",
      id === serving ? h("span.move.up", "Serving") : serveButton(id, serving),
    ];
    fill(
      list,
      notice && h("p.warning", withCode(notice)),
      kept.length ? table(HEADINGS, kept.map(row).reverse(), "table.stacking") : h("p", "There is no generation yet."),
      training && h("p.quiet", { role: "status" }, withCode(TRAINING)),
    );
    const report = kept.find(({ id }) => id === serving)?.report;
    fill(inside, report && internals(report));
    folded.hidden = !report;
    train.disabled = training;
    clearTimeout(poll);
    if (training) watch();
  }
  const watch = () => (poll = setTimeout(() => get("api/generations").then(show, watch), POLL_MS));

  show(await get("api/generations"));
  const note = h("p.quiet", "Lift is over the engine's order, on past searches that training held out.");
  return [card("Generations", note, list, h("div.actions", train)), folded];
}

const lift = ({ mean, low, high }) => `${signed(mean, 3)} (${signed(low, 3)} to ${signed(high, 3)})`;
