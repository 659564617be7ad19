// Keeps a form's input as a draft until it is saved or discarded. Drafts last as long as the tab,
// belong to one user, and never hold a secret or a file.
//
// A draft is stored under its form's token, and restoring the draft restores that token. So a form
// can have several drafts, and the server recognizes a draft that was already submitted.

const owner = document.body.dataset.owner;
const finished = new Set(); // forms that were saved or discarded

// Returns false if the browser's storage is disabled or full.
const withStorage = (use) => {
  try {
    use(sessionStorage);
    return true;
  } catch {
    return false;
  }
};

const storedDrafts = () => {
  let drafts = [];
  withStorage((storage) => (drafts = Object.values(storage).map((draft) => JSON.parse(draft))));
  return drafts;
};
const storeDraft = (draft) => withStorage((storage) => storage.setItem(draft.token, JSON.stringify(draft)));
const eraseDraft = (token) => withStorage((storage) => storage.removeItem(token));
const tokenOf = (form) => form.querySelector(tokenSelector).value;

// Identifies the page, ignoring the order and the encoding of its query parameters.
const pageKey = () => JSON.stringify([location.pathname, [...new URLSearchParams(location.search)].sort()]);

// Returns the form's draft, or null if nothing was edited. Private fields are listed by name only.
const draftOf = (form) => {
  const typed = editedFields(form);
  if (finished.has(form) || !typed.length) return null;
  const storable = typed.filter((field) => !isPrivate(field));
  return {
    token: tokenOf(form),
    form: formKey(form),
    page: pageKey(),
    // Save the versions too, so that restored text cannot overwrite a newer change.
    values: Object.fromEntries([...storable, ...queryAll(form, versionSelector)].map((field) => [idOf(field), readField(field)])),
    texts: storable.filter((field) => !isToggle(field) && !field.options && field.value).map((field) => [field.name, labelOf(field)]),
    withheld: typed.filter(isPrivate).map(idOf),
  };
};

// Stores every form's draft, with the given flags added. Returns false if any could not be stored.
const saveDrafts = (flags) => {
  const save = (form) => {
    const draft = draftOf(form);
    if (draft) return storeDraft({ ...draft, ...flags });
    eraseDraft(tokenOf(form));
    return true;
  };
  return forms.map(save).every(Boolean);
};

const differsFrom = (form, { values }) =>
  visibleFields(form).some((field) => Object.hasOwn(values, idOf(field)) && values[idOf(field)] !== readField(field));

// Erases a submitted form's draft, and any other draft of that form with the same values.
const eraseSubmitted = (form) => {
  eraseDraft(tokenOf(form));
  for (const draft of storedDrafts()) if (draft.form === formKey(form) && !differsFrom(form, draft)) eraseDraft(draft.token);
};

const markFinished = (form) => {
  finished.add(form);
  eraseSubmitted(form);
};

const smallButton = (textContent, onclick) => element("button", { type: "button", className: "small", textContent, onclick });

const addDraftBar = (form, className, ...content) => {
  const bar = element("p", { className: `notice draft ${className}` }, ...content);
  form.prepend(bar);
  reveal(form);
  return bar;
};

// Resets a form to the values that it loaded with, apart from the fields in except.
const revert = (form, except = []) => {
  form.querySelector(".restored")?.remove();
  for (const field of queryAll(form, "[data-awaited]")) {
    field.required = field.dataset.awaited === "required";
    for (const mark of ["data-awaited", "data-typed"]) field.removeAttribute(mark);
  }
  for (const field of [...visibleFields(form), ...queryAll(form, versionSelector)]) if (!except.includes(field)) writeField(field, initial.get(field));
};

// Makes a private field required, so that a restored draft cannot be submitted without its secret.
const requireAgain = (field) => {
  field.dataset.awaited = field.required ? "required" : "optional";
  field.toggleAttribute("data-typed", true);
  Object.assign(field, { value: "", required: true });
};

// Puts a draft into its form. Text already in the form is offered as a separate draft, because merging them could
// pair the text of one with the version of the other. Changed checkboxes and selects alone are not set aside.
const restoreDraft = (form, draft) => {
  const [current, secrets] = [draftOf(form), privateFields(form)];
  eraseDraft(tokenOf(form));
  if (current?.texts.length || form.querySelector(".restored")) {
    if (current) offerDraft(form, current);
    revert(form, secrets);
  }
  form.querySelector(tokenSelector).value = draft.token;
  for (const field of queryAll(form, "[name]")) if (Object.hasOwn(draft.values, idOf(field))) writeField(field, draft.values[idOf(field)]);
  const missing = visibleFields(form).filter((field) => draft.withheld.includes(idOf(field)) && !secrets.includes(field));
  missing.forEach(requireAgain);
  const warning = missing.length ? ` The browser does not keep these, so give them again: ${missing.map(labelOf).join(", ")}.` : "";
  addDraftBar(form, "restored", `This is what you typed earlier. It is not saved yet.${warning}`, smallButton("Discard", () => revert(form)));
};

// Shows Restore and Discard buttons for a draft. The draft is kept until one of them is pressed.
const offerDraft = (form, draft) => {
  storeDraft({ ...draft, offered: true });
  const [name] = draft.texts[0] ?? [];
  const excerpt = name ? `“${draft.values[name].replace(/^(.{40}).+/su, "$1…")}”` : "something";
  const choice = (text, act) => smallButton(text, () => (bar.remove(), act()));
  const bar = addDraftBar(form, "", `You typed ${excerpt} here earlier, and did not save it.`,
    choice("Restore", () => restoreDraft(form, draft)), choice("Discard", () => eraseDraft(draft.token)));
};

// Shows the text of a draft whose form is gone, for example because its object was deleted.
const showOrphan = (draft) => {
  const card = element("section", { className: "card stack" }, element("h2", {}, "You typed this here earlier, and did not save it"),
    element("p", { className: "quiet" }, "The page no longer has its form, so copy what you need."));
  for (const [name, label] of draft.texts) {
    const copy = smallButton("Copy");
    copy.toggleAttribute("data-copy");
    card.append(element("h3", {}, label), element("div", { className: "copy" }, element("pre", { className: "text", tabIndex: 0 }, draft.values[name]), copy));
  }
  card.append(element("div", {}, smallButton("Discard", () => (card.remove(), eraseDraft(draft.token)))));
  document.getElementById("main").append(card);
};

// Restores a draft automatically after a reload, Back, or submitting another form. If the user came
// by a link, the page shows the stored values and offers the draft.
const showDrafts = ({ orphans }) => {
  withStorage((storage) => {
    for (const key of Object.keys(storage)) if (!key.startsWith(`${owner}.`)) storage.removeItem(key);
  });
  const byLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  for (const draft of storedDrafts()) {
    const form = forms.find((form) => formKey(form) === draft.form);
    if (!form) {
      if (orphans && draft.page === pageKey() && draft.texts.length) showOrphan(draft);
      continue;
    }
    const autoRestore = !draft.offered && (draft.interrupted || !byLink) && !form.matches("[data-refused], :has(.restored)");
    const differs = differsFrom(form, draft);
    if (autoRestore && (differs || draft.withheld.length)) restoreDraft(form, draft);
    else if (differs) offerDraft(form, draft);
    else eraseDraft(draft.token);
  }
};
