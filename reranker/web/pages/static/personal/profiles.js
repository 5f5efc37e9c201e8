// The editor for task profiles.

import { call, get, userPath } from "../common/api.js";
import { address, button, card, field, fill, h, select } from "../common/dom.js";
import { facts } from "../common/hits.js";
import { load, notice, statusLine } from "../common/states.js";
import { capitalised, spaced } from "../common/words.js";

const BLANK = { name: "", description: "", wanted: {} };

export function page({ user, metadata }) {
  document.title = "Task profiles";
  if (!user) return notice("You are not signed in", "Task profiles belong to a person.");
  const [list, editor] = [h("div"), h("div")];
  const [status, run] = statusLine();
  const path = (name) => userPath(user, "profiles", name);

  function refresh() {
    fill(editor, card("New profile", form(BLANK, metadata, save)));
    return load(list, async () => {
      const { profiles } = await get(userPath(user, "profiles"));
      return profiles.length ? profiles.map(saved) : h("p.quiet", "You have no profiles yet.");
    });
  }

  function change(method, name, body, done) {
    return run(async () => {
      await call(method, path(name), body);
      refresh();
      editor.querySelector("input").focus();
      return `${done} “${name}”.`;
    });
  }

  const save = ({ name, ...profile }) => change("PUT", name, profile, "Saved");

  function edit(profile) {
    fill(editor, card(`Edit “${profile.name}”`, form({ ...BLANK, ...profile }, metadata, save, refresh)));
    editor.querySelector("textarea").focus();
  }

  function saved(profile) {
    const { name, description, wanted = {} } = profile;
    return card(
      name,
      description && h("p", description),
      facts(
        profile.default && "Default",
        Object.entries(wanted).map(([key, value]) => `${label(key)}: ${value}`),
      ),
      h(
        "div.actions",
        h("a.button", { href: address("./", { q: description || name, task: name }) }, "Search with it"),
        button("Edit", () => edit(profile)),
        button("Delete", () => change("DELETE", name, undefined, "Deleted")),
      ),
    );
  }

  return h(
    "div.narrow",
    h("h1", "Task profiles"),
    h(
      "p.quiet",
      "Say what you are working on. Choose a profile as your task when you search; the default applies otherwise.",
    ),
    refresh(),
    editor,
    status,
  );
}

const label = (name) => capitalised(spaced(name));

function form(profile, metadata, save, cancel) {
  const name = h("input", { value: profile.name, required: true, readonly: Boolean(cancel), maxlength: 100 });
  // The name is part of a path.
  Object.assign(name, { pattern: "[^\\/]*[^\\/. ][^\\/]*", title: "A name, without a slash" });
  const description = h("textarea", { rows: 3, maxlength: 4096 }, profile.description);
  const isDefault = h("input", { type: "checkbox", checked: profile.default });
  const controls = Object.entries(metadata).map(([key, kind]) => [key, control(kind, profile.wanted[key])]);
  const onsubmit = (event) => {
    event.preventDefault();
    const given = controls.filter(([, { value }]) => value.trim());
    const wanted = given.map(([key, { type, value }]) => [key, type === "number" ? Number(value) : value.trim()]);
    save({
      name: name.value.trim(),
      description: description.value,
      default: isDefault.checked,
      wanted: Object.fromEntries(wanted),
    });
  };
  return h(
    "form.stacked",
    { onsubmit },
    field("Name", name),
    field("What it is about", description),
    h(
      "fieldset",
      h("legend", "Prefer documents with"),
      h(
        "div.grid",
        controls.map(([key, each]) => field(label(key), each)),
      ),
    ),
    h("label.tick", isDefault, "Make this my default"),
    h("div.actions", h("button.primary", "Save profile"), cancel && button("Cancel", cancel)),
  );
}

function control(kind, value) {
  if (Array.isArray(kind)) return select({}, [["", "Any"], ...kind.map((level) => [level, level])], value);
  return h("input", { type: kind === "category" ? "text" : kind, step: "any", value, maxlength: 512 });
}
