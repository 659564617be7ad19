// Keeps what was typed in a form until it is saved or discarded. Drafts last as
// long as the tab, belong to one person, and hold no secret and no file.
//
// A draft is stored under the token of the form that it was typed in, and restoring
// it gives a form that token. So one form can have several drafts, and a draft that
// may have been sent already is not carried out again.

const owner = document.body.dataset.owner;
const finished = new Set(); // forms that were saved or discarded

// Reports false if the browser refuses storage, or has no room left.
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
const tokenOf = (form) => form.querySelector(token).value;

// The page's address, however its query is spelled.
const pageAddress = () => JSON.stringify([location.pathname, [...new URLSearchParams(location.search)].sort()]);

// What is typed in a form, or null if nothing is. Of a private field, it holds only the name.
const draftOf = (form) => {
  const typed = typedFields(form);
  if (finished.has(form) || !typed.length) return null;
  const open = typed.filter((field) => !isPrivate(field));
  return {
    token: tokenOf(form),
    form: keyOf(form),
    page: pageAddress(),
    // Typed text belongs with the version that it was typed over.
    values: Object.fromEntries([...open, ...all(form, precondition)].map((field) => [idOf(field), read(field)])),
    texts: open.filter((field) => !isToggle(field) && !field.options && field.value).map((field) => [field.name, labelOf(field)]),
    withheld: typed.filter(isPrivate).map(idOf),
  };
};

// Reports false if some text could not be stored. The marks go into each draft.
const keepDrafts = (marks) => {
  const keep = (form) => {
    const draft = draftOf(form);
    if (draft) return storeDraft({ ...draft, ...marks });
    eraseDraft(tokenOf(form));
    return true;
  };
  return forms.map(keep).every(Boolean);
};

const differsFrom = (form, { values }) =>
  visibleFields(form).some((field) => Object.hasOwn(values, idOf(field)) && values[idOf(field)] !== read(field));

// Erases the draft of a form whose text has been taken, and any other that says the same.
const eraseTaken = (form) => {
  eraseDraft(tokenOf(form));
  for (const draft of storedDrafts()) if (draft.form === keyOf(form) && !differsFrom(form, draft)) eraseDraft(draft.token);
};

const finish = (form) => {
  finished.add(form);
  eraseTaken(form);
};

const smallButton = (textContent, onclick) => element("button", { type: "button", className: "small", textContent, onclick });

const addDraftBar = (form, className, ...content) => {
  const bar = element("p", { className: `notice draft ${className}` }, ...content);
  form.prepend(bar);
  unfold(form);
  return bar;
};

// Takes a restored draft, and anything else that was typed, out of a form. Some fields can be spared.
const revert = (form, spared = []) => {
  form.querySelector(".restored")?.remove();
  for (const field of all(form, "[data-awaited]")) {
    field.required = field.dataset.awaited === "required";
    for (const mark of ["data-awaited", "data-typed"]) field.removeAttribute(mark);
  }
  for (const field of [...visibleFields(form), ...all(form, precondition)]) if (!spared.includes(field)) write(field, shown.get(field));
};

// Keeps a form from being saved without a secret that its draft could not hold.
const awaitAgain = (field) => {
  field.dataset.awaited = field.required ? "required" : "optional";
  field.toggleAttribute("data-typed", true);
  Object.assign(field, { value: "", required: true });
};

// Other text in the form goes on offer, since a mix could pair one's text with the other's version. A mere choice, such as a scope, stays.
const restoreDraft = (form, draft) => {
  const [present, secrets] = [draftOf(form), privateFields(form)];
  eraseDraft(tokenOf(form));
  if (present?.texts.length || form.querySelector(".restored")) {
    if (present) offerDraft(form, present);
    revert(form, secrets);
  }
  form.querySelector(token).value = draft.token;
  for (const field of all(form, "[name]")) if (Object.hasOwn(draft.values, idOf(field))) write(field, draft.values[idOf(field)]);
  const missing = visibleFields(form).filter((field) => draft.withheld.includes(idOf(field)) && !secrets.includes(field));
  missing.forEach(awaitAgain);
  const warning = missing.length ? ` The browser does not keep these, so give them again: ${missing.map(labelOf).join(", ")}.` : "";
  addDraftBar(form, "restored", `This is what you typed earlier. It is not saved yet.${warning}`, smallButton("Discard", () => revert(form)));
};

// The draft stays as it is until one of its buttons is pressed, whatever else happens to the form.
const offerDraft = (form, draft) => {
  storeDraft({ ...draft, offered: true });
  const [name] = draft.texts[0] ?? [];
  const excerpt = name ? `“${draft.values[name].replace(/^(.{40}).+/su, "$1…")}”` : "something";
  const choice = (text, act) => smallButton(text, () => (bar.remove(), act()));
  const bar = addDraftBar(form, "", `You typed ${excerpt} here earlier, and did not save it.`,
    choice("Restore", () => restoreDraft(form, draft)), choice("Discard", () => eraseDraft(draft.token)));
};

// Shows the text of a draft whose form is gone, as when someone has deleted what it was about.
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

// A draft comes back by itself if the page was left by accident or by sending a form. After
// a link, the page shows what is stored, and offers the draft.
const showDrafts = ({ orphans }) => {
  withStorage((storage) => {
    for (const key of Object.keys(storage)) if (!key.startsWith(`${owner}.`)) storage.removeItem(key);
  });
  const byLink = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  for (const draft of storedDrafts()) {
    const form = forms.find((form) => keyOf(form) === draft.form);
    if (!form) {
      if (orphans && draft.page === pageAddress() && draft.texts.length) showOrphan(draft);
      continue;
    }
    const comesBack = !draft.offered && (draft.interrupted || !byLink) && !form.matches("[data-refused], :has(.restored)");
    const differs = differsFrom(form, draft);
    if (comesBack && (differs || draft.withheld.length)) restoreDraft(form, draft);
    else if (differs) offerDraft(form, draft);
    else eraseDraft(draft.token);
  }
};
