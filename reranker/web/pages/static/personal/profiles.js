// The editor for task profiles.

import { call, get, userPath } from "../common/api.js";
import { address, button, card, field, fill, h, select } from "../common/dom.js";
import { facts } from "../common/hits.js";
import { act, confirmed, load, notice } from "../common/states.js";
import { capitalised, spaced } from "../common/words.js";

const BLANK = { name: "", description: "", wanted: {} };

export function page({ user, metadata, opted_out }) {
  document.title = "Task profiles";
  if (!user) return notice("You are not signed in", "Task profiles belong to a person.");
  const [list, editor] = [h("div"), h("div")];
  const path = (name) => userPath(user, "profiles", name);

  function refresh() {
    fill(editor, card("New profile", form(BLANK, metadata, create)));
    return showList();
  }

  function showList() {
    return load(list, async () => {
      const { profiles } = await get(userPath(user, "profiles"));
      return profiles.length ? profiles.map(saved) : h("p.quiet", "You have no profiles yet.");
    });
  }

  async function save({ name, ...profile }) {
    await call("PUT", path(name), profile);
    refresh();
    editor.querySelector("input").focus();
    return `Saved “${name}”.${opted_out ? " It is not used while you are opted out." : ""}`;
  }

  async function create(profile) {
    const { profiles } = await get(userPath(user, "profiles")); // Another tab may have added one.
    if (!profiles.some(({ name }) => name === profile.name)) return save(profile);
    throw new Error(`You already have a profile called “${profile.name}”. Choose another name, or edit that one.`);
  }

  async function remove(name) {
    await call("DELETE", path(name));
    showList();
    return `Deleted “${name}”.`;
  }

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
        !opted_out && h("a.button", { href: address("./", { q: description || name, task: name }) }, "Search with it"),
        button("Edit", () => edit(profile)),
        button(
          "Delete",
          confirmed(`Delete the profile “${name}”?`, () => remove(name)),
        ),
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
    opted_out &&
      h("p.warning", "You have opted out, so your profiles are not used. ", h("a", { href: "data" }, "My data")),
    refresh(),
    editor,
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
    const text = { name: name.value.trim(), description: description.value };
    act(() => save({ ...text, default: isDefault.checked, wanted: Object.fromEntries(wanted) }));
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
