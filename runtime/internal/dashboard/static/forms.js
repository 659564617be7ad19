// Sends every form once, and keeps what was typed in it until it is saved.
{
  const main = document.getElementById("main");
  const managedForms = () => [...document.querySelectorAll("form[data-managed]")];
  const forms = managedForms();

  // A form's fields hide its own properties (one is named "action"), so forms are read by attribute.
  const all = (form, selector) => [...form.querySelectorAll(selector)];
  const token = 'input[name=_form]';
  const precondition = '[type=hidden]:is([name=version], [name^=expected_])';
  const isToggle = (field) => field.type === "checkbox" || field.type === "radio";
  const isPrivate = (field) => field.matches("[type=password], [type=file], [autocomplete=off]");
  const visibleFields = (form) => all(form, ":is(input, textarea, select)[name]:not([type=hidden])");
  // Typed text belongs with the version that it was typed over, and with the token that it may have been sent under.
  const companions = (form) => all(form, `${precondition}, ${token}`);

  const idOf = (field) => (isToggle(field) ? `${field.name}=${field.value}` : field.name);
  const read = (field) => {
    if (isToggle(field)) return field.checked;
    return field.options ? [...field.selectedOptions].map((option) => option.value).join("\n") : field.value;
  };
  const write = (field, value) => {
    if (isToggle(field)) field.checked = value;
    else if (field.options) for (const option of field.options) option.selected = value.split("\n").includes(option.value);
    else field.value = value;
  };

  // The same form has the same key on every load of its page.
  const keyOf = (form) => {
    const subject = all(form, `[type=hidden]:not(${precondition}, ${token})`).map((field) => [field.name, field.value]);
    return JSON.stringify([form.getAttribute("action"), subject]);
  };

  const shown = new Map(forms.flatMap((form) => [...visibleFields(form), ...companions(form)]).map((field) => [field, read(field)]));
  const typedFields = (form) => visibleFields(form).filter((field) => field.hasAttribute("data-typed") || read(field) !== shown.get(field));

  const element = (name, properties, ...children) => {
    const made = Object.assign(document.createElement(name), properties);
    made.append(...children);
    return made;
  };

  // Drafts. They last as long as the tab, belong to one person, and hold no secret and no file.

  const owner = document.body.dataset.owner;
  const draftKey = (form) => `${owner} ${keyOf(form)}`;
  const finished = new Set(); // forms that were saved or discarded
  const offered = new Set(); // forms whose draft waits for a press of Restore
  let sending = false;

  // Reports false if the browser refuses storage, or has no room left.
  const withStorage = (use) => {
    try {
      use(sessionStorage);
      return true;
    } catch {
      return false;
    }
  };

  const keepDraft = (form) => {
    const fields = finished.has(form) ? [] : typedFields(form).filter((field) => !isPrivate(field));
    if (!fields.length && offered.has(form)) return true;
    const values = Object.fromEntries([...fields, ...companions(form)].map((field) => [idOf(field), read(field)]));
    const stored = withStorage((drafts) => {
      drafts.removeItem(draftKey(form));
      if (fields.length) drafts.setItem(draftKey(form), JSON.stringify({ values, interrupted: sending }));
    });
    return stored || !fields.length;
  };
  const keepDrafts = () => forms.map(keepDraft).every(Boolean);

  const finish = (form) => {
    finished.add(form);
    offered.delete(form);
  };

  // A draft comes back by itself if the page was left by accident or by sending a form. After
  // a link, the page shows what is stored, and offers the draft.
  const offerDraft = (form, { values, interrupted }) => {
    const drafted = (field) => Object.hasOwn(values, idOf(field));
    const changed = visibleFields(form).filter((field) => drafted(field) && values[idOf(field)] !== read(field));
    if (!changed.length) return;
    const fields = [...changed, ...companions(form).filter(drafted)];
    const bar = element("p", { className: "notice draft" });
    const button = (textContent, onclick) => element("button", { type: "button", className: "small", textContent, onclick });
    const discard = () => {
      if (!offered.delete(form)) for (const field of fields) write(field, shown.get(field));
      bar.remove();
    };
    const restore = () => {
      offered.delete(form);
      for (const field of fields) write(field, values[idOf(field)]);
      bar.replaceChildren("This is what you typed earlier. It is not saved yet.", button("Discard", discard));
    };
    form.prepend(bar);
    for (let folded = form; (folded = folded.parentElement?.closest("details")); ) folded.open = true;
    if (interrupted || performance.getEntriesByType("navigation")[0]?.type !== "navigate") return restore();
    offered.add(form);
    bar.append("You typed something here earlier, and did not save it.", button("Restore", restore), button("Discard", discard));
  };

  if (owner) {
    withStorage((drafts) => {
      for (const key of Object.keys(drafts)) if (!key.startsWith(`${owner} `)) drafts.removeItem(key);
      for (const form of forms) {
        const draft = drafts.getItem(draftKey(form));
        if (draft && !form.hasAttribute("data-refused")) offerDraft(form, JSON.parse(draft));
      }
    });
  }

  addEventListener("pagehide", keepDrafts);
  addEventListener("beforeunload", (event) => {
    if (!keepDrafts()) event.preventDefault(); // the browser then asks before it leaves
  });
  addEventListener("pageshow", (event) => {
    if (event.persisted && finished.size) location.reload(); // the browser's copy of the page is from before the save
  });
  document.addEventListener("click", (event) => {
    if (!event.target.matches("[data-discard]")) return;
    event.preventDefault(); // the link is a guess from the form's address, for browsers without the script
    finish(event.target.closest("form"));
    location.reload();
  });

  // A form with a script of its own is reset once its text has been taken.
  document.addEventListener("reset", ({ target: form }) => {
    offered.delete(form);
    form.querySelector(".draft")?.remove();
    withStorage((drafts) => drafts.removeItem(draftKey(form)));
  });

  // Sending. The page stays until the answer is in, so a failure loses nothing.

  const warn = (...content) => {
    for (const earlier of main.querySelectorAll(":scope > .notice[role]")) earlier.remove();
    main.prepend(element("p", { className: "notice bad", role: "alert" }, ...content));
    scrollTo(0, 0);
  };

  const privateFields = (form) => typedFields(form).filter(isPrivate);

  // Leaving for the sign-in page would lose whatever a draft cannot hold.
  const signIn = (address) => {
    if (keepDrafts() && !forms.some((form) => privateFields(form).length)) return location.assign(address);
    const link = element("a", { href: address, target: "_blank" }, "Sign in in a new tab");
    warn("Your session has ended, so nothing was done. ", link, ", then send this form again.");
  };

  // Shows the page that answered a form. The server never writes a secret or a file into a page, so they are carried over.
  const showPage = (markup, sent, refused) => {
    finish(sent);
    keepDrafts();
    document.open(); // unlike a change of the body, this runs the page's script afresh
    document.write(markup);
    document.close();
    scrollTo(0, 0);
    for (const form of managedForms()) {
      const before = refused && form.hasAttribute("data-refused") ? sent : forms.find((old) => old !== sent && keyOf(old) === keyOf(form));
      const carried = before ? privateFields(before) : [];
      if (carried.length && before !== sent) carried.push(...all(before, precondition)); // the server has seen to the sent form's
      for (const typed of carried) {
        const field = all(form, "[name]").find(({ name }) => name === typed.name);
        if (field) Object.assign(field, typed.files ? { files: typed.files } : { value: typed.value });
      }
    }
  };

  const send = async (form, button) => {
    const fields = new FormData(form, button);
    const response = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action"), {
      method: "POST",
      body: form.hasAttribute("enctype") ? fields : new URLSearchParams(fields),
      headers: { Accept: "text/html", "X-Requested-With": "fetch" },
    });
    const next = response.headers.get("Location");
    if (next && !response.ok) return signIn(next);
    if (next) {
      finish(form);
      return location.assign(next);
    }
    const markup = await response.text();
    const page = new DOMParser().parseFromString(markup, "text/html");
    // A page without this form would take the typed text away.
    const fits = response.ok || page.querySelector("[data-refused]") || !typedFields(form).length;
    if (page.getElementById("main") && fits) return showPage(markup, form, !response.ok);
    warn(page.querySelector("[role=alert]")?.textContent ?? "The server is not answering. What you typed is still here: send it again in a moment.");
  };

  const explainFailure = async () => {
    // The server does not wait for a large form from someone who is signed out, and that looks like a broken connection.
    const probe = await fetch(location.href, { redirect: "manual" }).catch(() => null);
    if (probe?.type === "opaqueredirect") return signIn(location.href);
    warn("No answer came, so check your connection. What you typed is still here. Sending it again is safe: it is carried out only once.");
  };

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!form.querySelector(token)) return;
    const question = form.getAttribute("data-confirm");
    if (event.defaultPrevented) return (sending = true); // it has a script of its own
    if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
    form.ariaBusy = "true";
    if (!forms.includes(form)) {
      if (form.getAttribute("action")?.endsWith("/sign-out")) {
        forms.forEach(finish);
        withStorage((drafts) => drafts.clear());
      }
      return setTimeout(() => (form.ariaBusy = null), 1000); // the browser sends this one, and may stay on the page
    }
    event.preventDefault();
    sending = true;
    await send(form, event.submitter).catch(explainFailure);
    if (!finished.has(form)) form.ariaBusy = null;
  });

  // A refusal can turn the editor of a new document into that of an existing one. A reload must find its draft there.
  const editor = document.querySelector("[data-refused][data-is-page]");
  if (editor) history.replaceState(null, "", editor.getAttribute("action"));
}
