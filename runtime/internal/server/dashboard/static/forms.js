// Sends every form once. The page stays until the answer is in, so a failure loses nothing.
{
  const main = document.getElementById("main");
  let interrupted = false; // a form was sent, so whatever else was typed has not been left on purpose

  const { carrySecrets } = window; // left by showAnswer, if this page is such an answer
  delete window.carrySecrets;
  carrySecrets?.();
  if (owner) showDrafts({ orphans: !carrySecrets }); // the answer to a form may be another page at the same address

  addEventListener("pagehide", () => keepDrafts({ interrupted }));
  addEventListener("beforeunload", (event) => {
    if (!keepDrafts({ interrupted })) event.preventDefault(); // the browser then asks before it leaves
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

  // A form with a script of its own is reset once its text has been taken. What is typed next is a new draft.
  document.addEventListener("reset", ({ target: form }) => {
    if (!forms.includes(form)) return;
    eraseTaken(form);
    form.querySelector(".restored")?.remove();
    form.querySelector(token).value = `${owner}.${crypto.getRandomValues(new Uint32Array(4)).join("-")}`;
  });

  const warn = (...content) => {
    for (const earlier of main.querySelectorAll(":scope > .notice[role]")) earlier.remove();
    main.prepend(element("p", { className: "notice bad", role: "alert" }, ...content));
    scrollTo(0, 0);
  };

  // Leaving for the sign-in page would lose whatever a draft cannot hold.
  const signIn = (address) => {
    if (keepDrafts({ interrupted }) && !forms.some((form) => privateFields(form).length)) return location.assign(address);
    const link = element("a", { href: address, target: "_blank" }, "Sign in in a new tab");
    warn("Your session has ended, so nothing was done. ", link, ", then send this form again.");
  };

  // Gives null for anything but the page that was asked for.
  const fetchPage = (address) =>
    fetch(address, { redirect: "error", headers: { Accept: "text/html" } })
      .then((response) => (response.ok ? response.text() : null))
      .catch(() => null);

  // Shows another page without leaving this one, so that its secrets and files are still at hand.
  const replacePage = (markup, address) => {
    keepDrafts({ interrupted });
    if (address) history.replaceState(null, "", address);
    document.open(); // unlike a change of the body, this runs the page's script afresh
    document.write(markup);
    document.close();
    scrollTo(0, 0);
  };

  // Shows the page that answered a form. The server never writes a secret or a file into a page, so they are carried over.
  const showAnswer = (markup, sent, { refused, address }) => {
    finish(sent);
    window.carrySecrets = () => {
      for (const form of managedForms()) {
        const before = refused && form.hasAttribute("data-refused") ? sent : forms.find((old) => old !== sent && keyOf(old) === keyOf(form));
        const carried = before ? privateFields(before) : [];
        if (carried.length && before !== sent) carried.push(...all(before, precondition)); // the server has seen to the sent form's
        carry(carried, form);
      }
    };
    replacePage(markup, address);
  };

  // Goes where a form that was carried out leads. If that is this page again, the other forms keep their secrets.
  const goOn = async (sent, address) => {
    finish(sent);
    const to = new URL(address, location.href);
    const stays = to.origin === location.origin && to.pathname === location.pathname;
    const markup = stays && forms.some((form) => form !== sent && privateFields(form).length) && (await fetchPage(to));
    if (markup) showAnswer(markup, sent, { address });
    else location.assign(to);
  };

  const send = async (form, button) => {
    const fields = new FormData(form, button);
    const response = await fetch(button?.getAttribute("formaction") ?? form.getAttribute("action"), {
      method: "POST",
      body: form.hasAttribute("enctype") ? fields : new URLSearchParams(fields),
      headers: { Accept: "text/html", "X-Requested-With": "fetch" },
    });
    const next = response.headers.get("Location");
    if (next) return response.ok ? goOn(form, next) : signIn(next);
    const markup = await response.text();
    const page = new DOMParser().parseFromString(markup, "text/html");
    // A page without this form would take the typed text away.
    const fits = response.ok || page.querySelector("[data-refused]") || !typedFields(form).length;
    if (page.getElementById("main") && fits) return showAnswer(markup, form, { refused: !response.ok });
    warn(page.querySelector("[role=alert]")?.textContent ?? "The server is not answering. What you typed is still here: send it again in a moment.");
  };

  const explainFailure = async (message) => {
    // The server does not wait for a large form from someone who is signed out, and that looks like a broken connection.
    const probe = await fetch(location.href, { redirect: "manual" }).catch(() => null);
    if (probe?.type === "opaqueredirect") return signIn(location.href);
    warn(message);
  };

  document.addEventListener("submit", async (event) => {
    const form = event.target;
    if (!form.querySelector(token)) return;
    const question = form.getAttribute("data-confirm");
    if (event.defaultPrevented) return (interrupted = true); // it has a script of its own
    if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
    form.ariaBusy = "true";
    if (!forms.includes(form)) {
      if (form.getAttribute("action")?.endsWith("/sign-out")) {
        forms.forEach(finish);
        withStorage((storage) => storage.clear());
      }
      return setTimeout(() => (form.ariaBusy = null), 1000); // the browser sends this one, and may stay on the page
    }
    event.preventDefault();
    interrupted = true;
    await send(form, event.submitter).catch(() =>
      explainFailure("No answer came, so check your connection. What you typed is still here. Sending it again is safe: it is carried out only once."),
    );
    if (!finished.has(form)) form.ariaBusy = null;
  });

  // A choice that the whole page depends on opens its page at once, and the forms come along as they are.
  document.addEventListener("change", async ({ target: choice }) => {
    if (!choice.matches("[data-opens]")) return;
    const chosen = choice.value;
    const address = `${choice.form.getAttribute("action")}?${new URLSearchParams(new FormData(choice.form))}`;
    for (const form of forms) form.inert = true; // nothing may be sent under the old choice
    const markup = await fetchPage(address);
    if (choice.value !== chosen) return; // a later choice is on its way
    if (!markup) {
      for (const form of forms) form.inert = false;
      choice.form.reset();
      return explainFailure("That could not be opened, so the page is as it was. Try again in a moment.");
    }
    replacePage(markup, address);
    const pathOf = (form) => form.getAttribute("action").split("?")[0];
    for (const old of forms) {
      const form = managedForms().find((form) => pathOf(form) === pathOf(old));
      if (!form) continue;
      carry(visibleFields(old), form);
      if (old.closest("details")?.open) unfold(form);
      eraseDraft(tokenOf(old));
    }
    document.querySelector("[data-opens]")?.focus();
  });

  // A refusal can turn the editor of a new document into that of an existing one. A reload must find its draft there.
  const editor = document.querySelector("[data-refused][data-is-page]");
  if (editor) history.replaceState(null, "", editor.getAttribute("action"));
}
